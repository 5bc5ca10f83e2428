// Package dialect holds the ways in which models write tool calls and reasoning. Each family has a file, with its tags,
// its parser and its grammar, and a line in All.
package dialect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

// All lists the dialects. A model has the first whose parser gets a call back from its template.
var All = []*Dialect{
	Hermes, Llama3, Mistral, MistralList,
	QwenXML, QwenXMLPythonScalars, QwenXMLPython,
	GLM, Harmony, Gemma4, Granite3,
	DeepSeekV3, DeepSeekV31, DeepSeekV32, DeepSeekV4, DeepSeekV41,
	KimiK2, KimiK3,
	MiniMaxM1, MiniMaxM2, MiniMaxM3,
}

// Names lists them for a message.
func Names() string {
	names := make([]string, len(All))
	for i, d := range All {
		names[i] = d.Name
	}
	return strings.Join(slices.Compact(names), ", ")
}

// Dialect is the markup of a reply: a think block, and then an answer with calls in it.
type Dialect struct {
	Name  string
	Think Block
	// ThinksAgain lets think blocks follow the first, and SkipsThought lets Think.Close alone stand for an empty one.
	ThinksAgain, SkipsThought bool
	// Response may stand around the answer that follows a think block.
	Response Block
	// Frames divide a turn into messages, in this order. They are not content, wherever they stand.
	Frames []string
	// Starts are what a reply follows in a prompt, if that may not be a control token or is one of a frame's.
	Starts []string
	// Ends are the tokens that end a turn, whatever the model's settings list.
	Ends []string

	// Openings are what calls begin with. If CallsFirst is set they count only at the start of the answer, whitespace aside.
	Openings   []string
	CallsFirst bool
	// Section stands around a run of calls, each of which counts as soon as it is complete.
	Section Block
	// Tags are those of calls. The parser sees them even as control tokens, and a reply that may not call has none.
	Tags []string
	// Read takes one or more calls from the start of the text. They count only if the scanner ends up Present.
	Read func(s *Scanner) []Call
	// Grammar matches one call of one of the tools, or several calls, with any Section, in a way that Read accepts.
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
	Index     int    // among the reply's calls
	ID        string // if the model wrote one that its template takes back
	Name      string
	Arguments string // a JSON object, byte for byte as the model wrote it if it writes JSON
}

// Tool is a function that may be called.
type Tool struct {
	Name      string
	Arguments *schema.Value
}

// thinkTags are those of most models that reason.
var thinkTags = Block{"<think>", "</think>"}

// exactly is a Literal that may be empty.
func exactly(text string) grammar.Rule {
	if text == "" {
		return grammar.Sequence{}
	}
	return grammar.Literal(text)
}

// newline is the whitespace that some templates put between two tags.
var newline = grammar.Optional(grammar.Literal("\n"))

// repeated matches one call, or if several is set, any number more with a separator before each.
func repeated(call, separator grammar.Rule, several bool) grammar.Rule {
	if !several {
		return call
	}
	return grammar.Sequence{call, grammar.Repeated{Rule: grammar.Sequence{separator, call}}}
}

// around matches calls in a section.
func (b Block) around(call grammar.Rule, several bool) grammar.Rule {
	return grammar.Sequence{grammar.Literal(b.Open), newline, repeated(call, newline, several), newline, grammar.Literal(b.Close)}
}

// byName matches the name of a tool, without quotes, and then the rest of its call. It leaves out a name that
// Scanner.name could not read.
func byName(tools []Tool, rest func(arguments *schema.Value) grammar.Rule) grammar.Rule {
	var names []grammar.Case
	for _, tool := range tools {
		if !strings.ContainsAny(tool.Name, notInName) {
			names = append(names, grammar.Case{Text: tool.Name, Then: rest(tool.Arguments)})
		}
	}
	return grammar.Switch(names)
}

// enclosing is for byName, in a dialect that writes arguments as JSON between two texts.
func enclosing(before, after string) func(*schema.Value) grammar.Rule {
	return func(arguments *schema.Value) grammar.Rule {
		return grammar.Sequence{grammar.Literal(before), grammar.Space, arguments, grammar.Literal(after)}
	}
}
