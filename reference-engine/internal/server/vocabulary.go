package server

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/reference-engine/internal/constrain"
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// vocabulary covers every id that the model can produce, padding rows with no token included.
type vocabulary struct {
	Tokenizer
	stops []int32
	index func() *constrain.Index
}

func newVocabulary(tokens Tokenizer, size int, d *dialect.Dialect) vocabulary {
	v := vocabulary{Tokenizer: tokens, stops: stopTokens(tokens, d)}
	v.index = sync.OnceValue(func() *constrain.Index {
		return constrain.NewIndex(v, size, func(id int32) bool { return v.Kind(id) != tokenizer.Normal })
	})
	return v
}

// stopTokens corrects the tokenizer's by the dialect, which may be nil. <|end|>, for one, ends a turn of Phi's, but only a
// message within a turn of gpt-oss's.
func stopTokens(tokens Tokenizer, d *dialect.Dialect) []int32 {
	stops := slices.Clone(tokens.StopTokens())
	if d == nil {
		return stops
	}
	for _, end := range d.Ends {
		ids, err := tokens.Encode(end, tokenizer.EncodeOptions{})
		if err == nil && len(ids) == 1 && !slices.Contains(stops, ids[0]) {
			stops = append(stops, ids[0])
		}
	}
	return slices.DeleteFunc(stops, func(id int32) bool {
		return slices.ContainsFunc(d.Frames, func(frame string) bool { return strings.HasPrefix(frame, string(tokens.Bytes(id))) })
	})
}

// StopTokens returns the tokens that end a turn.
func (v vocabulary) StopTokens() []int32 { return v.stops }

// Index is built by the first request that has a constraint.
func (v vocabulary) Index() *constrain.Index { return v.index() }

// Hidden reports whether a token is left out of replies.
func (v vocabulary) Hidden(id int32) bool {
	kind := v.Kind(id)
	return kind == tokenizer.Control || kind == tokenizer.Unused
}

// spell names a token in logprobs. Half a character is written out as OpenAI does, because U+FFFD
// would give many tokens one name.
func (v vocabulary) spell(id int32) string {
	piece := v.Bytes(id)
	if len(piece) == 0 {
		return spellID(id)
	}
	if utf8.Valid(piece) {
		return string(piece)
	}
	var name strings.Builder
	name.WriteString("bytes:")
	for _, b := range piece {
		fmt.Fprintf(&name, `\x%02x`, b)
	}
	return name.String()
}

// spellID names a token by its id, as vLLM does.
func spellID(id int32) string {
	return fmt.Sprintf("token_id:%d", id)
}
