package dialect

import "github.com/inferdiff/inferdiff/reference-engine/internal/grammar"

const pythonTag = "<|python_tag|>"

// Llama3 is {"name": ..., "parameters": {...}} at the start of the answer. A semicolon may separate two calls.
var Llama3 = &Dialect{
	Name:       "Llama 3",
	Think:      thinkTags,
	Openings:   []string{`{"name"`, `{"type":"function"`, pythonTag},
	CallsFirst: true,
	Read: func(s *Scanner) []Call {
		if s.AfterCall {
			s.Accept(";")
		}
		s.Accept(pythonTag)
		call := s.jsonCall("parameters")
		// Without tags, an object that has only a name is more likely an answer than a call.
		s.Require(call.Arguments != "")
		return []Call{call}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		separator := grammar.Sequence{grammar.Optional(grammar.Literal(";")), grammar.Space}
		return repeated(jsonCallRule(tools, "parameters"), separator, several)
	},
}
