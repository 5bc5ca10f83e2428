package tokenizer

import (
	"fmt"
	"strings"
)

const (
	maxTokens     = 1 << 21
	maxTokenBytes = 1 << 10
)

// vocabulary holds every token's bytes end to end, which costs five bytes a token on top of them.
type vocabulary struct {
	text   string
	bounds []uint32 // token i is text[bounds[i]:bounds[i+1]]
	kinds  []Kind
}

// newVocabulary takes tokens as files spell them: Normal ones in the byte alphabet or SentencePiece's, others as they are.
func newVocabulary(spellings []string, kinds []Kind, sentencePiece bool) (vocabulary, error) {
	if len(spellings) > maxTokens {
		return vocabulary{}, fmt.Errorf("%d tokens exceed the vocabulary limit of %d", len(spellings), maxTokens)
	}
	decode := newAlphabet().decode
	if sentencePiece {
		decode = pieceDecoder()
	}
	bounds := make([]uint32, 1, len(spellings)+1)
	var text []byte
	for id, spelling := range spellings {
		if len(spelling) > maxTokenBytes {
			return vocabulary{}, fmt.Errorf("token %d has %d bytes, over the token length limit of %d", id, len(spelling), maxTokenBytes)
		}
		switch kind := kinds[id]; {
		case kind == Normal, kind == Added && sentencePiece: // Gemma 3 adds its runs of spaces.
			text = decode(text, spelling)
		case kind != Unused:
			text = append(text, spelling...)
		}
		bounds = append(bounds, uint32(len(text)))
	}
	return vocabulary{text: string(text), bounds: bounds, kinds: kinds}, nil
}

// Size returns the number of ids. A model may have more logits than this.
func (v *vocabulary) Size() int { return len(v.kinds) }

// Bytes returns the text that a token stands for, which may be part of a character. It is empty
// for an Unused token and nil for an id out of range.
func (v *vocabulary) Bytes(id int32) []byte {
	if !v.has(int64(id)) {
		return nil
	}
	return []byte(v.token(id))
}

// Kind returns a token's kind. An id out of range is Unused.
func (v *vocabulary) Kind(id int32) Kind {
	if !v.has(int64(id)) {
		return Unused
	}
	return v.kinds[id]
}

func (v *vocabulary) has(id int64) bool { return id >= 0 && id < int64(len(v.kinds)) }

func (v *vocabulary) token(id int32) string { return v.text[v.bounds[id]:v.bounds[id+1]] }

// alphabet is GPT-2's spelling of bytes as printable characters: a visible Latin-1 character stands
// for itself, and the other 68 bytes take the code points from U+0100 up.
type alphabet struct {
	letters [256]rune
	bytes   map[rune]byte
}

func newAlphabet() *alphabet {
	a := &alphabet{bytes: make(map[rune]byte, 256)}
	spare := rune(256)
	for b := range 256 {
		letter := rune(b)
		if b <= ' ' || b >= 0x7F && b <= 0xA0 || b == 0xAD {
			letter = spare
			spare++
		}
		a.letters[b], a.bytes[letter] = letter, byte(b)
	}
	return a
}

func (a *alphabet) spells(spelling string) bool {
	return !strings.ContainsFunc(spelling, func(letter rune) bool {
		_, ok := a.bytes[letter]
		return !ok
	})
}

// decode appends the bytes that spelling stands for. A spelling with a character from outside the
// alphabet stands for itself.
func (a *alphabet) decode(out []byte, spelling string) []byte {
	if !a.spells(spelling) {
		return append(out, spelling...)
	}
	for _, letter := range spelling {
		out = append(out, a.bytes[letter])
	}
	return out
}
