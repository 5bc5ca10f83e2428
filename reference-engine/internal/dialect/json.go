package dialect

import (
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
		default:
			s.Require(key.Str == "type" && value.Str == "function" || key.Str == "id" && allowed)
		}
	}
	s.Require(call.Name != "")
	return call
}

// jsonCallRule has the name first, since that decides the arguments.
func jsonCallRule(tools []Tool, argumentsKey string) grammar.Rule {
	space, key := grammar.Space, grammar.Literal(`"`+argumentsKey+`":`)
	names := make([]grammar.Case, len(tools))
	for i, tool := range tools {
		names[i] = grammar.Case{Text: grammar.Spell(tool.Name) + ",", Then: grammar.Sequence{space, key, space, tool.Arguments}}
	}
	return grammar.Sequence{grammar.Literal("{"), space, grammar.Literal(`"name":`), space, grammar.Switch(names), space, grammar.Literal("}")}
}
