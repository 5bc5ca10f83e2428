package dialect

import (
	"regexp"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

const gemmaOpen, gemmaClose, gemmaQuote = "<|tool_call>", "<tool_call|>", `<|"|>`

// Gemma4 is <|tool_call>call:name{key:<|"|>text<|"|>,other:[1,true]}<tool_call|>. Older templates write null as None.
// The results of calls are part of the model's turn, so it stops at the marker of the first.
//
// Nothing is escaped. A string ends at the first quote that a comma or a bracket follows, and a key at the first colon
// that a value follows.
var Gemma4 = &Dialect{
	Name:     "Gemma 4",
	Think:    Block{"<|channel>thought", "<channel|>"},
	Ends:     []string{"<turn|>", "<|tool_response>"},
	Openings: []string{gemmaOpen},
	Tags:     []string{gemmaOpen, gemmaClose, gemmaQuote},
	Read: func(s *Scanner) []Call {
		s.Expect(gemmaOpen, "call:")
		name := s.name()
		s.Expect("{")
		arguments := gemmaObject(s)
		s.Expect(gemmaClose)
		return []Call{{Name: name, Arguments: arguments}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		return repeated(grammar.Sequence{grammar.Literal(gemmaOpen + "call:"), byName(tools, gemmaRule), grammar.Literal(gemmaClose)}, grammar.Space, several)
	},
}

// gemmaList reads from after an opening bracket.
func gemmaList(s *Scanner, closer string, item func() string) (items []string) {
	if s.Accept(closer) {
		return nil
	}
	for more := s.Found == Present; more; more = s.Accept(",") {
		items = append(items, item())
	}
	s.Expect(closer)
	return items
}

func gemmaObject(s *Scanner) string {
	return jsonObject(gemmaList(s, "}", func() string { return jsonMember(gemmaKey(s), gemmaValue(s)) }))
}

func gemmaValue(s *Scanner) string {
	switch {
	case s.Accept("{"):
		return gemmaObject(s)
	case s.Accept("["):
		return jsonArray(gemmaList(s, "]", func() string { return gemmaValue(s) }))
	case s.Accept(gemmaQuote):
		return grammar.Spell(s.enclosed(gemmaQuote, func(_ string, after *Scanner) {
			after.Require(after.Accept(",") || after.Accept("}") || after.Accept("]"))
		}))
	}
	value, ok := literal(s.run(",}]<"))
	s.Require(ok)
	return value
}

func gemmaKey(s *Scanner) string {
	if s.Accept(gemmaQuote) {
		key := s.key(gemmaQuote)
		s.Expect(":")
		return key
	}
	key := strings.TrimLeft(s.enclosed(":", func(_ string, after *Scanner) {
		if !after.Accept(gemmaQuote) && !after.Accept("{") && !after.Accept("[") {
			gemmaValue(after)
		}
	}), Whitespace)
	s.Require(gemmaWrittenKey(key) == key)
	return key
}

// gemmaKeyPattern keeps a member with a broken value from passing for a part of the next key.
var gemmaKeyPattern = regexp.MustCompile(`^([^\s}:][^\n:]*)?(:[^\n,{}\[\]<]*)*$`)

func gemmaWrittenKey(name string) string {
	if !gemmaKeyPattern.MatchString(name) || strings.Contains(name, "<|") || strings.Contains(name, "|>") {
		return ""
	}
	return name
}

func gemmaRule(value *schema.Value) grammar.Rule {
	comma, quote := grammar.Literal(","), grammar.Literal(gemmaQuote)
	return anyForm(value, func(form schema.Form) grammar.Rule {
		switch form.Type {
		case schema.String:
			return grammar.Sequence{quote, rawString(form, gemmaQuote), quote}
		case schema.Array:
			item := func(index int) grammar.Rule { return gemmaRule(form.Item(index)) }
			return grammar.Sequence{grammar.Literal("["), grammar.Items{Item: item, Separator: comma, Min: form.Min, Max: form.Max}, grammar.Literal("]")}
		case schema.Object:
			members := grammar.Members{Separator: comma, BeforeKey: grammar.Sequence{}, AfterKey: func(_ string, value grammar.Rule) grammar.Rule {
				return grammar.Sequence{grammar.Literal(":"), value}
			}}
			return grammar.Sequence{grammar.Literal("{"), withMembers(members, form, gemmaWrittenKey, gemmaRule), grammar.Literal("}")}
		case schema.Null:
			return asPython.rule(form)
		default:
			return form.JSON
		}
	})
}
