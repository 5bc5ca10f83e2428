// Package schema turns a JSON Schema into a grammar, every text of which is valid under it.
//
// The grammar may leave out valid texts that nobody wants, such as a key that the schema does not mention.
package schema

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

const (
	maxBytes = 256 << 10
	maxDepth = 32
	// maxSteps bounds the work for one request, which anyOf inside allOf makes exponential.
	maxSteps = 1_000_000
)

// ErrUnsupported marks a schema that is sound, but has a keyword that cannot be enforced.
var ErrUnsupported = errors.New("the engine cannot enforce")

// Compiler compiles the schemas of one request, which share a bound on their work. The zero value is ready.
type Compiler struct{ steps int }

// Reply compiles the schema of a reply, and refuses any keyword that it cannot enforce. text must be valid JSON.
func (c *Compiler) Reply(text string) (grammar.Rule, error) {
	value, err := c.compile(text, &reader{})
	return value.rule(), err
}

// Arguments compiles the schema of a tool's arguments, which are an object. It ignores what it cannot enforce.
func (c *Compiler) Arguments(text string) (*Value, error) {
	return c.compile(text, &reader{lenient: true}, &node{limits: only(objectType)})
}

func (c *Compiler) compile(text string, r *reader, also ...*node) (*Value, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it has %d bytes, over the limit of %d KiB", len(text), maxBytes>>10)
	}
	root, err := r.readRoot(gjson.Parse(text))
	if err != nil {
		return nil, err
	}
	b := builder{Compiler: c, values: map[string]*value{}}
	value := b.build(append(also, root))
	switch {
	case !c.spend(0):
		return nil, fmt.Errorf("it is too intricate: combining its parts takes over %d steps", maxSteps)
	case value == nil:
		return nil, errors.New("no value that the engine can write satisfies it")
	}
	return value, nil
}

// spend reports whether the work may go on.
func (c *Compiler) spend(steps int) bool {
	c.steps += steps
	return c.steps <= maxSteps
}
