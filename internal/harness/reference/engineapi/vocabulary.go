package engineapi

import (
	"bytes"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

var replacementCharacter = []byte("\uFFFD")

// vocabulary maps between the reference's token ids and their bytes.
type vocabulary struct {
	tokens  [][]byte
	ids     map[string]int32
	control map[int32]bool
}

func newVocabulary(tokens [][]byte, control []int32) *vocabulary {
	v := &vocabulary{tokens: tokens, ids: make(map[string]int32, len(tokens)), control: map[int32]bool{}}
	for id, token := range tokens {
		if len(token) > 0 {
			v.ids[string(token)] = int32(id)
		}
	}
	for _, id := range control {
		v.control[id] = true
	}
	return v
}

func (v *vocabulary) has(id int32) bool { return id >= 0 && int(id) < len(v.tokens) }

func (v *vocabulary) token(id int32) history.Token {
	if !v.has(id) {
		return history.Token{ID: id}
	}
	return history.Token{ID: id, Bytes: v.tokens[id]}
}

// spell returns the tokens' text with the control tokens, and without them as a server should show it.
func (v *vocabulary) spell(tokens []emitted) (all, shown string) {
	var with, without []byte
	for _, token := range tokens {
		if with = append(with, v.tokens[token.id]...); !v.control[token.id] {
			without = append(without, v.tokens[token.id]...)
		}
	}
	return string(with), string(without)
}

// identify finds the token that a server means. Without an id, a replacement character may stand
// for any part of a character, so it identifies nothing.
func (v *vocabulary) identify(candidate wire.Candidate, trustIDs bool) (int32, bool) {
	if trustIDs && candidate.HasID {
		return candidate.ID, v.has(candidate.ID)
	}
	id, known := v.ids[string(candidate.Bytes)]
	return id, known && !bytes.Contains(candidate.Bytes, replacementCharacter)
}

// cover splits bytes that are no whole text into the longest tokens that they start with, or returns nil.
func (v *vocabulary) cover(rest []byte) []int32 {
	var ids []int32
	for len(rest) > 0 {
		size := len(rest)
		for ; size > 0; size-- {
			if id, known := v.ids[string(rest[:size])]; known {
				ids = append(ids, id)
				break
			}
		}
		if size == 0 {
			return nil
		}
		rest = rest[size:]
	}
	return ids
}
