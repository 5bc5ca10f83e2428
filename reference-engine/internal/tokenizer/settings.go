package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// settings is what transformers keeps beside tokenizer.json.
type settings struct {
	added   []addedToken      // in order of id
	named   map[string]string // "bos_token" and the like, to their text
	special []string          // the named tokens, then those that are special without a name
	// prependScheme is set for a Llama model with a SentencePiece tokenizer. transformers then uses Metaspace with
	// this scheme, whatever tokenizer.json says.
	prependScheme string
}

func readSettings(read readFile) (settings, error) {
	config, err := readOptional(read, "tokenizer_config.json")
	if err != nil {
		return settings{}, err
	}
	legacy, err := readOptional(read, "special_tokens_map.json")
	if err != nil {
		return settings{}, err
	}

	model, err := readOptional(read, "config.json")
	if err != nil {
		return settings{}, err
	}

	s := settings{named: map[string]string{}}
	switch {
	case model.Get("model_type").Str != "llama" || !strings.HasPrefix(config.Get("tokenizer_class").Str, "LlamaTokenizer"):
	case config.Get("add_prefix_space").Type == gjson.False:
		s.prependScheme = "never"
	case config.Get("legacy").Bool():
		s.prependScheme = "always"
	default:
		s.prependScheme = "first"
	}
	if list := config.Get("added_tokens_decoder"); list.Exists() {
		var byID map[int32]addedToken
		if err := json.Unmarshal([]byte(list.Raw), &byID); err != nil {
			return settings{}, fmt.Errorf("tokenizer_config.json: added_tokens_decoder: %w", err)
		}
		for id, token := range byID {
			token.ID = id
			s.added = append(s.added, token)
		}
		slices.SortFunc(s.added, func(a, b addedToken) int { return cmp.Compare(a.ID, b.ID) })
	}

	setting := func(key string) gjson.Result {
		if value := config.Get(key); value.Exists() {
			return value
		}
		return legacy.Get(key)
	}
	for _, name := range []string{"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"} {
		if content := tokenText(setting(name)); content != "" {
			s.named[name] = content
			s.special = append(s.special, content)
		}
	}
	for _, key := range []string{"additional_special_tokens", "extra_special_tokens"} {
		for _, token := range setting(key).Array() {
			if content := tokenText(token); content != "" {
				s.special = append(s.special, content)
			}
		}
	}
	return s, nil
}

// tokenText reads a token that is spelled as a string or as an object with its flags.
func tokenText(token gjson.Result) string {
	if token.IsObject() {
		return token.Get("content").Str
	}
	return token.Str
}

// readStops adds the eos_token_id, one or a list, of the model's configuration files.
func (t *Tokenizer) readStops(read readFile) error {
	for _, name := range []string{"generation_config.json", "config.json"} {
		config, err := readOptional(read, name)
		if err != nil {
			return err
		}
		var ids []int64
		for _, id := range listedStops(config) {
			if id.Type != gjson.Number {
				return fmt.Errorf("%s: eos_token_id %.80q is not a number", name, id.Raw)
			}
			ids = append(ids, id.Int())
		}
		if err := t.addStops(ids); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// listedStops looks where a multimodal model keeps its settings too.
func listedStops(config gjson.Result) []gjson.Result {
	if own := config.Get("eos_token_id").Array(); len(own) > 0 {
		return own
	}
	return config.Get("text_config.eos_token_id").Array()
}

// readOptional parses a JSON file. A missing one has no keys.
func readOptional(read readFile, name string) (gjson.Result, error) {
	data, err := read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return gjson.Result{}, nil
	}
	if err != nil {
		return gjson.Result{}, err
	}
	if name == "config.json" {
		data = checkpoint.QuoteNonFinite(data)
	}
	if err := checkpoint.ParseJSON(data, &struct{}{}); err != nil {
		return gjson.Result{}, fmt.Errorf("%s: %w", name, err)
	}
	return gjson.ParseBytes(data), nil
}
