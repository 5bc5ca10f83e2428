package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

const miniMaxInvoke, miniMaxInvokeEnd, miniMaxEnd = `<invoke name="`, "</invoke>", "[e~["

var m1Section = Block{"<tool_calls>", "</tool_calls>"}

// MiniMaxM1 has a line {"name": ..., "arguments": {...}} for each call of a section.
var MiniMaxM1 = &Dialect{
	Name:     "MiniMax M1",
	Think:    thinkTags,
	Openings: []string{m1Section.Open},
	Section:  m1Section,
	Tags:     []string{m1Section.Open, m1Section.Close},
	Read: func(s *Scanner) []Call {
		call := s.jsonCall()
		return []Call{{Name: call.Name, Arguments: cmp.Or(call.Arguments, "{}")}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		return m1Section.around(jsonCallRule(tools, "arguments"), several)
	},
}

var (
	m2Section   = Block{"<minimax:tool_call>", "</minimax:tool_call>"}
	m2Arguments = parameters{
		key: Block{`<parameter name="`, `">`}, value: Block{Close: "</parameter>"},
		end: []string{miniMaxInvokeEnd}, gap: grammar.Literal("\n"), spelling: asJSON,
	}
)

// MiniMaxM2 has <invoke name="name"><parameter name="key">value</parameter></invoke> for each call of a section.
var MiniMaxM2 = &Dialect{
	Name:     "MiniMax M2",
	Think:    thinkTags,
	Ends:     []string{miniMaxEnd},
	Openings: []string{m2Section.Open},
	Section:  m2Section,
	Tags:     []string{m2Section.Open, m2Section.Close, miniMaxInvoke},
	Read: func(s *Scanner) []Call {
		s.Expect(miniMaxInvoke)
		name := s.name()
		s.Expect(`">`)
		return m2Arguments.read(s, name)
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		call := grammar.Sequence{grammar.Literal(miniMaxInvoke), byName(tools, m2Arguments.after(`">`))}
		return grammar.Sequence{newline, m2Section.around(call, several)}
	},
}

// m3Mark stands before every tag.
const m3Mark = "]<]minimax[>["

var (
	m3Section  = Block{m3Mark + hermesOpen, m3Mark + hermesClose}
	m3Spelling = newSpelling(`{{ v | tojson if v is number }}`, false)
)

// MiniMaxM3 writes every value as an element, <key>value</key>, and an array's as <item>. It leaves out a member that is null.
//
// Only the schema tells an empty string, array or object, or an item that is null, from one another, and the first of
// those that fits wins. So does an array over an object whose one key is "item".
var MiniMaxM3 = &Dialect{
	Name:         "MiniMax M3",
	Think:        Block{"<mm:think>", "</mm:think>"},
	SkipsThought: true,
	Ends:         []string{miniMaxEnd},
	Openings:     []string{m3Section.Open},
	Section:      m3Section,
	Tags:         []string{m3Mark, hermesOpen, hermesClose},
	Read: func(s *Scanner) []Call {
		s.Expect(m3Mark + miniMaxInvoke)
		name := s.name()
		s.Expect(`">`)
		call := element{children: m3Children(s, "invoke")}
		if s.Found != Present {
			return nil
		}
		return []Call{{Name: name, Arguments: fitting(s.expected(name), schema.Object, call.object)}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		rest := byName(tools, func(arguments *schema.Value) grammar.Rule {
			return grammar.Sequence{grammar.Literal(`">`), m3Rule(arguments), grammar.Literal(m3Mark + miniMaxInvokeEnd)}
		})
		return m3Section.around(grammar.Sequence{grammar.Literal(m3Mark + miniMaxInvoke), rest}, several)
	},
}

// element has text or children.
type element struct {
	key, text string
	children  []element
}

// m3Children reads elements, and the closing tag of their parent.
func m3Children(s *Scanner, parent string) (children []element) {
	for s.Found == Present && !s.Accept(m3Mark+"</"+parent+">") {
		s.Expect(m3Mark + "<")
		child := element{key: s.key(">")}
		child.text = s.Until(m3Mark)
		child.children = m3Children(s, child.key)
		s.Require(child.children == nil || strings.Trim(child.text, Whitespace) == "")
		children = append(children, child)
	}
	return children
}

func (e element) value(want schema.Expected) string {
	if e.children == nil {
		if e.text == "" {
			for _, empty := range []string{`""`, "[]", e.object(want), "null"} {
				if want.Fits(empty) {
					return empty
				}
			}
		}
		return m3Spelling.read(e.text, want)
	}
	mayBeObject := want.Allows(schema.Object)
	if !slices.ContainsFunc(e.children, func(child element) bool { return child.key != "item" }) && (want.Allows(schema.Array) || !mayBeObject) {
		if array := fitting(want, schema.Array, e.array); !mayBeObject || len(e.children) > 1 || want.Fits(array) {
			return array
		}
	}
	return fitting(want, schema.Object, e.object)
}

func (e element) array(want schema.Expected) string {
	items := make([]string, len(e.children))
	for i, child := range e.children {
		items[i] = child.value(want.Item(i))
	}
	return jsonArray(items)
}

// object puts back a member that is required and may be null.
func (e element) object(want schema.Expected) string {
	var members []string
	for _, child := range e.children {
		members = append(members, jsonMember(child.key, child.value(want.Member(child.key))))
	}
	for _, key := range want.Required() {
		if !slices.ContainsFunc(e.children, func(child element) bool { return child.key == key }) && want.Member(key).Fits("null") {
			members = append(members, jsonMember(key, "null"))
		}
	}
	return jsonObject(members)
}

func m3Rule(value *schema.Value) grammar.Rule {
	afterKey := func(key string, value grammar.Rule) grammar.Rule {
		return grammar.Sequence{grammar.Literal(">"), value, grammar.Literal(m3Mark + "</" + key + ">")}
	}
	anyText := slices.ContainsFunc(value.Forms, isAnyText)
	return anyForm(value, func(form schema.Form) grammar.Rule {
		switch {
		case form.Type == schema.String:
			return rawString(form, m3Mark)
		case form.Type == schema.Array:
			return grammar.Items{Separator: grammar.Sequence{}, Min: form.Min, Max: form.Max, Item: func(index int) grammar.Rule {
				return grammar.Sequence{grammar.Literal(m3Mark + "<item"), afterKey("item", grammar.Lazy(func() grammar.Rule { return m3Rule(form.Item(index)) }))}
			}}
		case form.Type == schema.Object:
			members := grammar.Members{Separator: grammar.Sequence{}, BeforeKey: grammar.Literal(m3Mark + "<"), AfterKey: afterKey}
			return withMembers(members, form, m3WrittenKey, m3Rule)
		case anyText:
			return grammar.Choice{}
		}
		return form.JSON
	})
}

func m3WrittenKey(name string) string {
	if strings.HasPrefix(name, "/") {
		return ""
	}
	return bareKey(name, ">")
}
