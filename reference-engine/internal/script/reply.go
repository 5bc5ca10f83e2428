package script

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// Encode returns the tokens of a reply, in whose text markers are tokens. They spell it exactly.
func (p *Puppet) Encode(tokens Tokenizer, text string) ([]int32, error) {
	ids, err := tokens.Encode(text, tokenizer.EncodeOptions{Continues: true})
	if err != nil {
		return nil, err
	}
	var reply []int32
	for _, id := range ids {
		pieces := []int32{id}
		if int(id) >= p.Sayable { // A word would be read as part of a script.
			if pieces, err = Spell(tokens, string(tokens.Bytes(id))); err != nil {
				return nil, err
			}
		}
		reply = append(reply, pieces...)
	}
	rest := []byte(text)
	for _, id := range reply {
		var spelled bool
		if rest, spelled = bytes.CutPrefix(rest, tokens.Bytes(id)); !spelled {
			break
		}
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("the tokenizer cannot spell the reply from byte %d on: %.20q", len(text)-len(rest), rest)
	}
	return reply, nil
}

// Spell returns one token for each character of an ASCII text.
func Spell(tokens Tokenizer, text string) ([]int32, error) {
	ids := make([]int32, len(text))
	for i := range len(text) {
		one, err := tokens.Encode(text[i:i+1], tokenizer.EncodeOptions{Continues: true})
		if err != nil || len(one) != 1 {
			return nil, fmt.Errorf("the tokenizer has no token for %q", text[i])
		}
		ids[i] = one[0]
	}
	return ids, nil
}

// Letters returns the text of a script that counts: written for a suffix of 0, it loses one letter for each token of the
// real suffix. It has no period, so a reply that was cut short is not its tail.
func Letters(count int) string {
	random := rand.NewPCG(1, 1)
	letters := make([]byte, count)
	for i := range letters {
		letters[i] = 'a' + byte(random.Uint64()%26)
	}
	return string(letters)
}
