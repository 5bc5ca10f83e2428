package dialect

import (
	"cmp"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

const (
	mistralOpen, mistralID, mistralArguments = "[TOOL_CALLS]", "[CALL_ID]", "[ARGS]"
	mistralIDLength                          = 9
)

var mistralThink = Block{"[THINK]", "[/THINK]"}

// Mistral is [TOOL_CALLS]name[ARGS]{...} for each call. Mistral Small 3.2 may put [CALL_ID] and an id after the name.
var Mistral = &Dialect{
	Name:     "Mistral",
	Think:    mistralThink,
	Open:     mistralOpen,
	Tags:     []string{mistralOpen, mistralID, mistralArguments},
	IDLength: mistralIDLength,
	Read: func(s *Scanner) []Call {
		s.Expect(mistralOpen)
		name := strings.TrimSpace(s.Until("[", "\n"))
		s.Require(name != "")
		if s.Accept(mistralID) {
			s.Until("[", "\n")
		}
		s.Expect(mistralArguments)
		return []Call{{Name: name, Arguments: s.Object()}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		names := make([]grammar.Case, len(tools))
		for i, tool := range tools {
			names[i] = grammar.Case{Text: tool.Name + mistralArguments, Then: grammar.Sequence{grammar.Space, tool.Arguments}}
		}
		return repeated(grammar.Sequence{grammar.Literal(mistralOpen), grammar.Switch(names)}, grammar.Space, several)
	},
}

// MistralList is the older [TOOL_CALLS][{"name": ..., "arguments": {...}}, ...], of Mistral 7B and Nemo.
var MistralList = &Dialect{
	Name:     "Mistral's list",
	Think:    mistralThink,
	Open:     mistralOpen,
	Tags:     []string{mistralOpen},
	IDLength: mistralIDLength,
	Read: func(s *Scanner) (calls []Call) {
		s.Expect(mistralOpen)
		s.Expect("[")
		for more := true; more; more = s.Accept(",") {
			call := s.jsonCall("id")
			calls = append(calls, Call{Name: call.Name, Arguments: cmp.Or(call.Arguments, "{}")})
		}
		s.Expect("]")
		return calls
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		space := grammar.Space
		calls := repeated(jsonCallRule(tools, "arguments"), grammar.Sequence{grammar.Literal(","), space}, several)
		return grammar.Sequence{grammar.Literal(mistralOpen), space, grammar.Literal("["), space, calls, space, grammar.Literal("]")}
	},
}
