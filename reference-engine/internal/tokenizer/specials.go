package tokenizer

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// Specials are the texts of the tokens that are matched whole.
type Specials struct {
	Control, Added []string
	// Stops end a reply.
	Stops []string
	// Named are those that chat templates know by name, such as "bos_token".
	Named map[string]string
}

// Specials returns the tokens that are matched whole.
func (t *Tokenizer) Specials() Specials {
	found := Specials{Named: map[string]string{}}
	for id := range int32(t.Size()) {
		found.add(t.token(id), t.Kind(id), slices.Contains(t.stops, id))
	}
	for name, id := range t.named {
		found.Named[name] = string(t.Bytes(id))
	}
	return found
}

func (s *Specials) add(text string, kind Kind, stops bool) {
	switch kind {
	case Control:
		s.Control = append(s.Control, text)
	case Added:
		s.Added = append(s.Added, text)
	default:
	}
	if stops {
		s.Stops = append(s.Stops, text)
	}
}

// ReadSpecials reads them from a tokenizer of any kind, including those that Load refuses.
func ReadSpecials(source *checkpoint.Checkpoint) (Specials, error) {
	if source.Format() == checkpoint.GGUF {
		return ggufSpecials(source.Metadata())
	}
	return folderSpecials(source.ReadFile)
}

func ggufSpecials(values checkpoint.Metadata) (Specials, error) {
	spellings, _ := values.Strings(ggufPrefix + "tokens")
	types, _ := values.Ints(ggufPrefix + "token_type")
	if len(spellings) == 0 {
		return Specials{}, errors.New(ggufPrefix + "tokens is missing or empty")
	}
	found := Specials{Named: map[string]string{}}
	stops, _ := values.Ints(ggufPrefix + "eos_token_ids")
	for key, name := range map[string]string{"bos": "bos_token", "eos": "eos_token", "unknown": "unk_token", "padding": "pad_token", "eot": "", "eom": ""} {
		id, ok := values.Int(ggufPrefix + key + "_token_id")
		if !ok || id < 0 || id >= int64(len(spellings)) {
			continue
		}
		if name != "" {
			found.Named[name] = spellings[id]
		}
		if name == "" || key == "eos" {
			stops = append(stops, id)
		}
	}
	const unknown, control, userDefined = 2, 3, 4
	kinds := map[int64]Kind{unknown: Control, control: Control, userDefined: Added}
	for id, spelling := range spellings {
		if IsWellKnownEnd(spelling) {
			found.add(spelling, Control, true)
		} else if id < len(types) {
			found.add(spelling, kinds[types[id]], slices.Contains(stops, int64(id)))
		}
	}
	return found, nil
}

func folderSpecials(read readFile) (Specials, error) {
	settings, settingsErr := readSettings(read)
	file, fileErr := readOptional(read, "tokenizer.json")
	generation, generationErr := readOptional(read, "generation_config.json")
	config, configErr := readOptional(read, "config.json")
	if err := cmp.Or(settingsErr, fileErr, generationErr, configErr); err != nil {
		return Specials{}, err
	}
	stops := slices.Concat(listedStops(generation), listedStops(config))

	var tokens []addedToken
	for _, token := range file.Get("added_tokens").Array() {
		tokens = append(tokens, addedToken{ID: int32(token.Get("id").Int()), Content: tokenText(token), Special: token.Get("special").Bool()})
	}
	tokens = append(tokens, settings.added...)
	for _, content := range settings.special {
		if !slices.ContainsFunc(tokens, func(token addedToken) bool { return token.Content == content }) {
			tokens = append(tokens, addedToken{ID: absent, Content: content, Special: true})
		}
	}
	found := Specials{Named: settings.named}
	for _, token := range tokens {
		listed := token.ID != absent && slices.ContainsFunc(stops, func(id gjson.Result) bool { return id.Type == gjson.Number && id.Int() == int64(token.ID) })
		found.add(token.Content, token.kind(), listed || token.Content == settings.named["eos_token"] || token.Special && slices.Contains(turnEnders, token.Content))
	}
	return found, nil
}
