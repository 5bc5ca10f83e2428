package dialect

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
)

// jsonCall reads {"name": ..., "arguments": {...}}, whose members may also have the other keys given. It refuses any
// further member, since that would be lost. Arguments that are left out are "".
func (s *Scanner) jsonCall(otherKeys ...string) (call Call) {
	for key, value := range gjson.Parse(s.Object()).ForEach {
		allowed := slices.Contains(otherKeys, key.Str)
		switch {
		case key.Str == "name" && value.Str != "" && call.Name == "":
			call.Name = value.Str
		case (key.Str == "arguments" || key.Str == "parameters" && allowed) && value.IsObject() && call.Arguments == "":
			call.Arguments = value.Raw
		case key.Str == "id" && allowed:
			call.ID = value.Str
		default:
			s.Require(key.Str == "type" && value.Str == "function")
		}
	}
	s.Require(call.Name != "")
	return call
}

// jsonCalls reads a tag and a list of calls.
func (s *Scanner) jsonCalls(tag string, otherKeys ...string) (calls []Call) {
	s.Expect(tag, "[")
	for more := true; more; more = s.Accept(",") {
		call := s.jsonCall(otherKeys...)
		call.Arguments = cmp.Or(call.Arguments, "{}")
		calls = append(calls, call)
	}
	s.Expect("]")
	return calls
}

func jsonCallsRule(tag string, more ...grammar.Rule) func([]Tool, bool) grammar.Rule {
	return func(tools []Tool, several bool) grammar.Rule {
		space := grammar.Space
		calls := repeated(jsonCallRule(tools, "arguments", more...), grammar.Sequence{grammar.Literal(","), space}, several)
		return grammar.Sequence{grammar.Literal(tag), space, grammar.Literal("["), space, calls, space, grammar.Literal("]")}
	}
}

// jsonCallRule has the name first, since that decides the arguments. More may follow those.
func jsonCallRule(tools []Tool, argumentsKey string, more ...grammar.Rule) grammar.Rule {
	space, key := grammar.Space, grammar.Literal(`"`+argumentsKey+`":`)
	names := make([]grammar.Case, len(tools))
	for i, tool := range tools {
		names[i] = grammar.Case{Text: grammar.Spell(tool.Name) + ",", Then: grammar.Sequence{space, key, space, tool.Arguments}}
	}
	return grammar.Sequence{grammar.Literal("{"), space, grammar.Literal(`"name":`), space, grammar.Switch(names), grammar.Sequence(more), space, grammar.Literal("}")}
}
