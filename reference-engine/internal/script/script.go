// Package script writes the text that tells a puppet what to say.
//
// A token's id is two digits, and a script is two rows of words: the high digits of the reply's tokens, and then the low
// ones. The words are tokens added to the vocabulary, so no other text has them and every server splits them alike. Each
// stands for a digit and for the length of its row, from which the network knows how many tokens later to read it.
package script

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// Version changes with the words, the rows or the network.
const Version = 1

// Setting is the object in config.json that marks a puppet. In GGUF it is the prefix of the same keys.
const Setting = "inferdiff_puppet"

// Rows are the lengths that a script's rows may have.
var Rows = [...]int{64, 256, 1024, 4608}

// MaxBase is the most values that a digit has.
const MaxBase = 1000

// Puppet is what it takes to script one.
type Puppet struct {
	Version int `json:"version"`
	// End is the token with which it ends a turn where a script does not.
	End int32 `json:"end_token"`
	// Sayable is the number of tokens that it can say. The script's words have the ids after those.
	Sayable int `json:"sayable_tokens"`
	// Capacity is the most tokens that a reply and the suffix may have together.
	Capacity int `json:"capacity"`
}

// New describes the puppet of a vocabulary of so many tokens.
func New(sayable int, end int32) *Puppet {
	return &Puppet{Version: Version, End: end, Sayable: sayable, Capacity: Rows[len(Rows)-1] - 1}
}

// Base is the number of values of a digit.
func (p *Puppet) Base() int { return int(math.Ceil(math.Sqrt(float64(p.Sayable)))) }

// Word spells a digit in the rows of length Rows[row].
func Word(row, digit int) string { return fmt.Sprintf("~%c%03d~", 'A'+row, digit) }

// Words returns them all, in the order of their ids.
func (p *Puppet) Words() (words []string) {
	for row := range Rows {
		for digit := range p.Base() {
			words = append(words, Word(row, digit))
		}
	}
	return words
}

// Settings are the keys that Recognize reads.
func (p *Puppet) Settings() map[string]int {
	return map[string]int{"version": p.Version, "end_token": int(p.End)}
}

// Tokenizer is the part of tokenizer.Tokenizer that scripts need.
type Tokenizer interface {
	Encode(text string, options tokenizer.EncodeOptions) ([]int32, error)
	Bytes(id int32) []byte
}

// Recognize returns nil for a model that is no puppet.
func Recognize(source *checkpoint.Checkpoint, tokens Tokenizer) (*Puppet, error) {
	config, err := source.ReadFile("config.json")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	setting := func(key string) (int64, bool) {
		if value := gjson.GetBytes(config, Setting+"."+key); value.Exists() {
			return value.Int(), true
		}
		return source.Metadata().Int(Setting + "." + key)
	}
	switch version, marked := setting("version"); {
	case !marked:
		return nil, nil
	case version != Version:
		return nil, fmt.Errorf("the puppet has version %d, and this inferdiff scripts version %d: make it again with inferdiff puppet", version, Version)
	}
	end, named := setting("end_token")
	first, err := tokens.Encode(Word(0, 0), tokenizer.EncodeOptions{})
	if err != nil || len(first) != 1 || !named || end < 0 || end >= int64(first[0]) {
		return nil, errors.New("the puppet's tokenizer or its settings have been changed: make it again with inferdiff puppet")
	}
	return New(int(first[0]), int32(end)), nil
}

// Write returns the shortest script for a reply, whose ids are below Sayable. The suffix is the number of tokens between
// the script and the reply. A puppet that gets n more than that leaves out the reply's first n.
func (p *Puppet) Write(reply []int32, suffix int) (string, error) {
	if len(reply)+suffix > p.Capacity {
		return "", fmt.Errorf("the reply has %d tokens, but after a suffix of %d a script holds only %d", len(reply), suffix, max(0, p.Capacity-suffix))
	}
	row := 0
	for len(reply)+suffix >= Rows[row] { // End must fit too.
		row++
	}
	at := func(i int) int {
		if i < len(reply) {
			return int(reply[i])
		}
		return int(p.End)
	}
	var text strings.Builder
	base := p.Base()
	for i := range Rows[row] {
		text.WriteString(Word(row, at(i)/base))
	}
	// The suffix stands in for the end of the second row.
	for i := range Rows[row] - suffix {
		text.WriteString(Word(row, at(i)%base))
	}
	return text.String(), nil
}
