package miniature

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// addText adds the model's tokenizer and template.
func (m *Miniature) addText(model *checkpoint.Checkpoint) (*tokenizer.Portable, error) {
	tokens, err := tokenizer.ReadPortable(model)
	if err != nil {
		return nil, err
	}
	for _, change := range tokens.Changes {
		m.Changes = append(m.Changes, "Unlike the model's tokenizer, "+change)
	}
	template, withTools, err := chat.Source(model)
	// Servers drop or refuse a reply in Harmony that names no channel.
	if errors.Is(err, chat.ErrNoTemplate) || strings.Contains(template, "<|channel|>") {
		const end = "<|im_end|>"
		template, withTools, err = chat.Source(checkpoint.TextFS(canary.Name, canary.Model()).Checkpoint)
		tokens.Set("<|im_start|>", tokenizer.Control)
		tokens.Stops = slices.Compact(slices.Insert(tokens.Stops, 0, tokens.Set(end, tokenizer.Control)))
		tokens.Named["eos_token"] = end
		m.Changes = append(m.Changes, "Its template is ChatML, since the model has none that random words fit")
	}
	if err != nil {
		return nil, err
	}
	m.Files["chat_template.jinja"] = []byte(template)
	if withTools != "" {
		m.Files["additional_chat_templates/tool_use.jinja"] = []byte(withTools)
	}
	m.Files["tokenizer_config.json"] = object(tokens.Settings()).json()
	m.Files["generation_config.json"] = object{"eos_token_id": tokens.Stops}.json()
	m.Files["tokenizer.json"], err = tokens.JSON()
	return tokens, err
}

var (
	plainWord = regexp.MustCompile(`^[Ġ▁][a-z]{3,}$`)
	// roles would look like the start of another turn.
	roles = regexp.MustCompile(`^.(user|assistant|system|model|tool|developer|human|think|thought)`)
)

// chooseWords returns the tokens that a miniature says: common words, of which none begins another. Text made of them
// holds no markup, and tells its tokens to a server that does not.
func chooseWords(tokens *tokenizer.Portable) (ids []int, err error) {
	const fewest, most = 16, 1024
	var chosen []string
	for id, spelling := range tokens.Spellings {
		overlaps := func(other string) bool {
			return strings.HasPrefix(other, spelling) || strings.HasPrefix(spelling, other)
		}
		if len(ids) < most && tokens.Kinds[id] == tokenizer.Normal && plainWord.MatchString(spelling) && !roles.MatchString(spelling) &&
			!slices.ContainsFunc(chosen, overlaps) {
			ids, chosen = append(ids, id), append(chosen, spelling)
		}
	}
	if len(ids) < fewest {
		return nil, errors.New("its tokenizer has too few tokens that are a space and a word of small letters")
	}
	return ids, nil
}
