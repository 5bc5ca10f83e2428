// Package dialect holds the ways in which models write tool calls and reasoning. Each has a file, with its tags, its
// parser and its grammar, and a line in All.
package dialect

import (
	"regexp"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

// All lists the dialects. A model has the first whose parser gets a call back from its template.
var All = []*Dialect{Hermes, Llama3, Mistral, MistralList}

// Names lists them for a message.
func Names() string {
	names := make([]string, len(All))
	for i, d := range All {
		names[i] = d.Name
	}
	return strings.Join(names, ", ")
}

// Dialect is the markup of a reply: a think block, and then an answer with calls in it.
type Dialect struct {
	Name  string
	Think Block
	// AnswerHeader may stand before the answer, as the name of its channel does. It is not content.
	AnswerHeader string

	// Open begins calls anywhere in the answer. Without it they are looked for only at its start, and begin with one
	// of Openings, whitespace aside.
	Open     string
	Openings []string
	// Tags are those of calls, Open included. The parser sees them even as control tokens. Each begins with < or [.
	Tags []string
	// Read takes one or more calls from the start of the text. They count only if the scanner ends up Present.
	Read func(s *Scanner) []Call
	// Grammar matches one call of one of the tools, or several calls, in a way that Read accepts.
	Grammar func(tools []Tool, several bool) grammar.Rule

	// Instruction finds the dialect in a prompt, for a template that asks for calls and never writes one itself.
	Instruction *regexp.Regexp
	// IDLength is set if templates take back only ids of so many letters and digits.
	IDLength int
}

// Block is a pair of tags.
type Block struct{ Open, Close string }

// Call is a finished tool call.
type Call struct {
	Index     int // among the reply's calls
	Name      string
	Arguments string // a JSON object, byte for byte as the model wrote it if it writes JSON
}

// Tool is a function that may be called.
type Tool struct {
	Name      string
	Schema    string       // of its parameters, for a dialect that does not write them as JSON
	Arguments grammar.Rule // the same as a JSON object
}

// repeated matches one call, or if several is set, any number more with a separator before each.
func repeated(call, separator grammar.Rule, several bool) grammar.Rule {
	if !several {
		return call
	}
	return grammar.Sequence{call, grammar.Repeated{Rule: grammar.Sequence{separator, call}}}
}
