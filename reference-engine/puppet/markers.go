package puppet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

var (
	// controlPattern matches <|im_end|>, <turn|>, <|turn>, <｜User｜>, [INST] and [/TOOL_RESULTS].
	controlPattern = regexp.MustCompile(`<[|｜][\w▁"/:.-]+[|｜]?>|<\w+\|>|\[/?[A-Z][A-Z_]{2,}\]`)
	jinjaComment   = regexp.MustCompile(`(?s)\{#.*?#\}`)
)

// addMarkers fits a tokenizer to a template that is not its own, and returns the markers that it lacked.
func (f family) addMarkers(tokens *tokenizer.Portable, template string) (added []string) {
	add := func(kind tokenizer.Kind, markers ...string) {
		for _, marker := range markers {
			if _, present := tokens.Whole(marker); !present {
				tokens.Set(marker, kind)
				added = append(added, marker)
			}
		}
	}
	template = jinjaComment.ReplaceAllString(template, "")
	if strings.Contains(template, "bos_token") {
		tokens.Named["bos_token"] = cmp.Or(f.bos, tokens.Named["bos_token"], "<s>")
		add(tokenizer.Control, tokens.Named["bos_token"])
	}
	tokens.AddBOS = false // The template writes one if it wants one.
	if len(f.ends) > 0 {
		tokens.Named["eos_token"] = f.ends[0]
	}
	add(tokenizer.Control, slices.Concat(f.ends, f.control)...)
	add(tokenizer.Added, f.visible...)
	for _, tag := range commonTags {
		// A prompt may open a block that only the model closes.
		if strings.Contains(template, strings.TrimLeft(tag, "</")) {
			add(tokenizer.Added, tag)
		} else if id, present := tokens.Whole(tag); present {
			// mlx-lm, for one, would take the vocabulary's word for it.
			tokens.Spellings[id], tokens.Kinds[id] = tokenizer.Filler(int(id)), tokenizer.Normal
		}
	}
	add(tokenizer.Control, controlPattern.FindAllString(template, -1)...)
	return added
}

// keepVisible makes up for what servers do only for the family's architecture.
func (f family) keepVisible(tokens *tokenizer.Portable) {
	for _, marker := range f.visible {
		if id, present := tokens.Whole(marker); present && f.keptByModelType {
			tokens.Kinds[id] = tokenizer.Added
			tokens.Stops = slices.DeleteFunc(tokens.Stops, func(stop int32) bool { return stop == id })
		}
	}
}

const (
	sampleTools = `"tools":[{"type":"function","function":{"name":"sample","description":"A sample.",` +
		`"parameters":{"type":"object","properties":{"key":{"type":"string","description":"A key."}},"required":["key"]}}}]`
	sampleQuestion = `{"role":"user","content":"sample_question"}`
	sampleAnswer   = `{"role":"assistant","content":"sample_answer"}`
	sampleCall     = `{"role":"assistant","tool_calls":[{"id":"123456789","type":"function","function":{"name":"sample","arguments":"{\"key\":\"sample_value\"}"}}]}`
	sampleResult   = `{"role":"tool","tool_call_id":"123456789","name":"sample","content":"Done."}`
)

func renderSample(ctx context.Context, template *chat.Template, messages ...string) (string, error) {
	return template.Render(ctx, []byte(`{"add_generation_prompt":false,`+sampleTools+`,"messages":[`+strings.Join(messages, ",")+`]}`))
}

// checkCalls makes sure that the template can show how a call is said.
func checkCalls(ctx context.Context, template *chat.Template) error {
	prompt, err := renderSample(ctx, template, sampleQuestion, sampleCall, sampleResult)
	if err == nil && !strings.Contains(prompt, "sample_value") {
		err = errors.New("it leaves out a message's tool_calls")
	}
	if err != nil {
		return fmt.Errorf("the chat template cannot write a tool call (%w), so it does not show what the model would say; "+
			"name one that writes the same format with --template", err)
	}
	return nil
}

// findSuffix returns what the template writes between a question and the reply.
func findSuffix(ctx context.Context, template *chat.Template) string {
	prompt, _ := template.Render(ctx, []byte(`{`+sampleTools+`,"messages":[`+sampleQuestion+`]}`)) // Any suffix can be measured.
	_, suffix, _ := strings.Cut(prompt, "sample_question")
	return suffix
}

var (
	tagPattern = regexp.MustCompile(`<[^<>\s]+>`)
	// nextTurn matches from where a question's turn is plainly open.
	nextTurn = regexp.MustCompile(`(?is)(start|begin|user|sample_question).*`)
)

// findEnds returns the markers that end a turn, the usual one first. Unless the family has its own, that is the stop
// token that the template writes after an answer, or else the last tag there that says "end", or the first.
func (f family) findEnds(ctx context.Context, tokens *tokenizer.Portable, template *chat.Template) ([]string, error) {
	ends := slices.DeleteFunc(slices.Clone(f.ends), func(marker string) bool {
		_, present := tokens.Whole(marker)
		return !present
	})
	if len(ends) > 0 {
		return ends, nil
	}
	prompt, err := renderSample(ctx, template, sampleQuestion, sampleAnswer, sampleQuestion)
	if err != nil {
		return nil, err
	}
	_, after, _ := strings.Cut(prompt, "sample_answer")
	after = nextTurn.ReplaceAllString(after, "")
	for _, id := range tokens.Stops {
		if strings.Contains(after, tokens.Spellings[id]) {
			return []string{tokens.Spellings[id]}, nil
		}
	}
	tags := tagPattern.FindAllString(after, -1)
	if len(tags) == 0 {
		return nil, fmt.Errorf("the chat template ends a turn with %.80q, which has no stop token and no tag", after)
	}
	for _, tag := range slices.Backward(tags) {
		if strings.Contains(strings.ToLower(tag), "end") {
			return []string{tag}, nil
		}
	}
	return tags[:1], nil
}
