package dialect

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

var glmArguments = parameters{
	key: Block{"<arg_key>", "</arg_key>"}, value: Block{"<arg_value>", "</arg_value>"},
	end: []string{hermesClose}, gap: newline, spelling: asJSON,
}

// GLM is <tool_call>name<arg_key>key</arg_key><arg_value>value</arg_value></tool_call>. Before 4.7 there are newlines
// between the tags. A turn has no end of its own: the model writes the marker of the next role.
var GLM = &Dialect{
	Name:     "GLM",
	Think:    thinkTags,
	Ends:     []string{"<|user|>", "<|observation|>"},
	Openings: []string{hermesOpen},
	Tags:     []string{hermesOpen, hermesClose, glmArguments.key.Open, glmArguments.key.Close, glmArguments.value.Open, glmArguments.value.Close},
	Read: func(s *Scanner) []Call {
		s.Expect(hermesOpen)
		return glmArguments.read(s, s.name())
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		return repeated(grammar.Sequence{grammar.Literal(hermesOpen), byName(tools, glmArguments.after(""))}, grammar.Space, several)
	},
}
