package parse

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
)

// Format is the markup that a model writes. The zero value has none, so all text is content.
type Format struct {
	Dialect   *dialect.Dialect
	Calls     bool // the answer may have calls
	Reasoning bool // a reply may open with a think block
}

// Tags returns the markup that a parser must be shown, even if the vocabulary makes control tokens of it or its parts.
func (f Format) Tags() []string {
	if f.Dialect == nil {
		return nil
	}
	tags := slices.Clone(f.Dialect.Frames)
	if f.Reasoning {
		tags = append(tags, f.Dialect.Think.Open, f.Dialect.Think.Close)
	}
	if f.Calls {
		tags = append(tags, f.Dialect.Tags...)
	}
	return tags
}

// Options describe one reply.
type Options struct {
	Format
	Opening    string            // the end of the prompt, where the turn and its think block may have begun
	SingleCall bool              // the reply ends with its first call
	Schemas    map[string]string // of each tool's parameters
}

// Thought says where a reply begins, as to its think block.
type Thought int

// The values of Thought.
const (
	NoThought Thought = iota // the model has no block, or the prompt has closed it
	MayThink
	Thinking // the prompt has opened it
)

// turn returns the part of the assistant's turn that is in the prompt.
func (o Options) turn() string {
	text := o.Opening
	for _, start := range o.Dialect.Starts {
		if i := strings.LastIndex(text, start); i >= 0 {
			text = text[i+len(start):]
		}
	}
	return text
}

// Thought returns where the reply begins.
func (o Options) Thought() Thought {
	if !o.Reasoning {
		return NoThought
	}
	switch opened, closed := strings.LastIndex(o.turn(), o.Dialect.Think.Open), strings.LastIndex(o.turn(), o.Dialect.Think.Close); {
	case closed > opened:
		return NoThought
	case opened > closed:
		return Thinking
	}
	return MayThink
}
