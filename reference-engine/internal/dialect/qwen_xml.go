package dialect

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

// Qwen XML is that of Qwen3-Coder, Qwen3.5 and later, and Nemotron 3:
//
//	<tool_call>
//	<function=name>
//	<parameter=key>
//	value
//	</parameter>
//	</function>
//	</tool_call>
//
// Its templates differ in how they write a value that is no string, and so in which texts can only be strings.
var (
	QwenXML              = qwenXML(asJSON)
	QwenXMLPythonScalars = qwenXML(asPythonScalars)
	QwenXMLPython        = qwenXML(asPython)
)

func qwenXML(values spelling) *Dialect {
	const function = "<function="
	arguments := parameters{
		key: Block{"<parameter=", ">"}, value: Block{Close: "</parameter>"}, padding: "\n",
		end: []string{"</function>", hermesClose}, gap: grammar.Literal("\n"), spelling: values,
	}
	return &Dialect{
		Name:     "Qwen XML",
		Think:    thinkTags,
		Openings: []string{hermesOpen},
		Tags:     []string{hermesOpen, hermesClose, function, "</function>", arguments.key.Open, arguments.value.Close},
		Read: func(s *Scanner) []Call {
			s.Expect(hermesOpen, function)
			name := s.name()
			s.Expect(">")
			return arguments.read(s, name)
		},
		Grammar: func(tools []Tool, several bool) grammar.Rule {
			call := grammar.Sequence{grammar.Literal(hermesOpen + "\n" + function), byName(tools, arguments.after(">"))}
			return repeated(call, grammar.Space, several)
		},
	}
}
