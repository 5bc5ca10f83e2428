package convert

import (
	"errors"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// tokenTypes are GGUF's numbers for the kinds of token.
var tokenTypes = map[tokenizer.Kind]int32{tokenizer.Normal: 1, tokenizer.Control: 3, tokenizer.Added: 4, tokenizer.Unused: 5}

const (
	byteToken       = 6
	tokenizerPrefix = "tokenizer.ggml."
)

// addTokenizer lists a token for each of the model's rows, as llama.cpp demands.
func addTokenizer(w *writer, tokens *tokenizer.Portable, rows int) error {
	if len(tokens.Spellings) > rows {
		return fmt.Errorf("the tokenizer has %d tokens, but the model has rows for only %d", len(tokens.Spellings), rows)
	}
	var spellings []string
	var types []int32
	for id := range rows {
		switch {
		case id >= len(tokens.Spellings):
			spellings, types = append(spellings, tokenizer.Filler(id)), append(types, tokenTypes[tokenizer.Unused])
		case tokens.IsByte(id):
			spellings, types = append(spellings, tokens.Spellings[id]), append(types, byteToken)
		default:
			spellings, types = append(spellings, tokens.Spellings[id]), append(types, tokenTypes[tokens.Kinds[id]])
		}
	}
	if tokens.SentencePiece() {
		w.text(tokenizerPrefix+"model", "llama")
		w.flag(tokenizerPrefix+"add_space_prefix", tokens.SpacePrefix)
	} else {
		w.text(tokenizerPrefix+"model", "gpt2")
		w.text(tokenizerPrefix+"pre", tokens.PreTokenizer)
	}
	w.texts(tokenizerPrefix+"tokens", spellings)
	w.integers(tokenizerPrefix+"token_type", types)
	if tokens.SentencePiece() {
		w.numbers(tokenizerPrefix+"scores", tokens.Scores(rows))
	} else {
		w.texts(tokenizerPrefix+"merges", tokens.Merges)
	}
	return addSpecials(w, tokens)
}

func addSpecials(w *writer, tokens *tokenizer.Portable) error {
	eos, named := tokens.NamedID("eos_token")
	if !named {
		return errors.New("tokenizer_config.json names no eos_token")
	}
	w.integer(tokenizerPrefix+"eos_token_id", int(eos))
	w.integers(tokenizerPrefix+"eos_token_ids", slices.Sorted(slices.Values(tokens.Stops)))
	// Only Ollama reads that list. llama.cpp knows some ends by their text, and has two places for others.
	places := []string{"eot_token_id", "eom_token_id"}
	for _, id := range tokens.Stops {
		if id != eos && !tokenizer.IsWellKnownEnd(tokens.Spellings[id]) && len(places) > 0 {
			w.integer(tokenizerPrefix+places[0], int(id))
			places = places[1:]
		}
	}

	// Without a BOS token llama.cpp would take token 11 for one. Qwen's own files give the padding token.
	bos := eos
	if pad, named := tokens.NamedID("pad_token"); named {
		w.integer(tokenizerPrefix+"padding_token_id", int(pad))
		bos = pad
	}
	if id, named := tokens.NamedID("bos_token"); named {
		bos = id
	}
	w.integer(tokenizerPrefix+"bos_token_id", int(bos))
	w.flag(tokenizerPrefix+"add_bos_token", tokens.AddBOS)
	return nil
}
