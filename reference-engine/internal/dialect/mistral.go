package dialect

import (
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

const (
	mistralOpen, mistralID, mistralArguments = "[TOOL_CALLS]", "[CALL_ID]", "[ARGS]"
	mistralIDLength                          = 9
)

var (
	mistralThink     = Block{"[THINK]", "[/THINK]"}
	mistralIDPattern = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)
	mistralIDRule    = grammar.Sequence(slices.Repeat([]grammar.Rule{grammar.AnyOf("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz")}, mistralIDLength))
)

// Mistral is [TOOL_CALLS]name[ARGS]{...} for each call. Mistral Small 3.2 may put [CALL_ID] and an id after the name.
var Mistral = &Dialect{
	Name:     "Mistral",
	Think:    mistralThink,
	Openings: []string{mistralOpen},
	Tags:     []string{mistralOpen, mistralID, mistralArguments},
	IDLength: mistralIDLength,
	Read: func(s *Scanner) []Call {
		s.Expect(mistralOpen)
		name := strings.TrimSpace(s.Until("[", "\n"))
		s.Require(name != "")
		var id string
		if s.Accept(mistralID) {
			id = mistralIDPattern.FindString(s.Until("[", "\n"))
		}
		s.Expect(mistralArguments)
		return []Call{{ID: id, Name: name, Arguments: s.Object()}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		rest := byName(tools, func(arguments *schema.Value) grammar.Rule {
			id := grammar.Optional(grammar.Sequence{grammar.Literal(mistralID), mistralIDRule})
			return grammar.Sequence{id, grammar.Literal(mistralArguments), grammar.Space, arguments}
		})
		return repeated(grammar.Sequence{grammar.Literal(mistralOpen), rest}, grammar.Space, several)
	},
}

// MistralList is the older [TOOL_CALLS][{"name": ..., "arguments": {...}}, ...], of Mistral 7B and Nemo.
var MistralList = &Dialect{
	Name:     "Mistral's list",
	Think:    mistralThink,
	Openings: []string{mistralOpen},
	Tags:     []string{mistralOpen},
	IDLength: mistralIDLength,
	Read: func(s *Scanner) []Call {
		calls := s.jsonCalls(mistralOpen, "id")
		for i := range calls {
			calls[i].ID = mistralIDPattern.FindString(calls[i].ID)
		}
		return calls
	},
	Grammar: jsonCallsRule(mistralOpen, grammar.Optional(grammar.Sequence{
		grammar.Literal(","), grammar.Space, grammar.Literal(`"id":`), grammar.Space, grammar.Literal(`"`), mistralIDRule, grammar.Literal(`"`),
	})),
}
