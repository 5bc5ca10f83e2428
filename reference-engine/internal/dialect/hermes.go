package dialect

import (
	"cmp"
	"regexp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

const hermesOpen, hermesClose = "<tool_call>", "</tool_call>"

// Hermes is <tool_call>{"name": ..., "arguments": {...}}</tool_call>, as Qwen3, Granite 4 and SmolLM3 write too.
var Hermes = &Dialect{
	Name:        "Hermes",
	Think:       thinkTags,
	Openings:    []string{hermesOpen},
	Tags:        []string{hermesOpen, hermesClose},
	Instruction: regexp.MustCompile(hermesOpen + `\s*\{"name": [^\n]*"arguments"`),
	Read: func(s *Scanner) []Call {
		s.Expect(hermesOpen)
		call := s.jsonCall()
		s.Expect(hermesClose)
		return []Call{{Name: call.Name, Arguments: cmp.Or(call.Arguments, "{}")}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		space := grammar.Space
		call := grammar.Sequence{grammar.Literal(hermesOpen), space, jsonCallRule(tools, "arguments"), space, grammar.Literal(hermesClose)}
		return repeated(call, space, several)
	},
}
