package dialect

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

// parameters is the markup of arguments that are written one by one, each between tags, with strings as they are.
//
// Nothing escapes the closing tag, so a value ends at the first one that the next key or the end of the call follows.
// A string that holds just that is written as two arguments are, and is read as two.
type parameters struct {
	key     Block
	value   Block    // Open may be empty
	padding string   // on both sides of a value
	end     []string // the tags that end the call
	gap     grammar.Rule

	// label follows the key, in a format that says what type a value has. In the others the schema decides, by spelling.
	label    func(schema.Type) string
	spelling spelling
	escaped  bool // keys are as in an XML attribute
}

var (
	allTypes          = []schema.Type{schema.String, schema.Null, schema.Boolean, schema.Number, schema.Array, schema.Object}
	escapeAttribute   = strings.NewReplacer("&", "&amp;", `"`, "&quot;")
	unescapeAttribute = strings.NewReplacer("&amp;", "&", "&quot;", `"`)
)

// argument has no type unless a label gave it one.
type argument struct {
	key, text string
	kind      schema.Type
}

// read takes all of a call that follows its name.
func (p parameters) read(s *Scanner, name string) []Call {
	var arguments []argument
	for s.Accept(p.key.Open) {
		arguments = append(arguments, p.argument(s, name))
	}
	if s.Expect(p.end...); s.Found != Present {
		return nil
	}
	return []Call{{Name: name, Arguments: fitting(s.expected(name), schema.Object, func(want schema.Expected) string {
		members := make([]string, len(arguments))
		for i, a := range arguments {
			switch a.kind {
			case "":
				a.text = p.spelling.read(a.text, want.Member(a.key))
			case schema.String:
				a.text = grammar.Spell(a.text)
			default:
			}
			members[i] = jsonMember(a.key, a.text)
		}
		return jsonObject(members)
	})}}
}

func (p parameters) argument(s *Scanner, name string) (a argument) {
	if a.key = s.key(p.key.Close); p.escaped {
		a.key = unescapeAttribute.Replace(a.key)
	}
	if p.label != nil {
		if i := slices.IndexFunc(allTypes, func(kind schema.Type) bool { return s.Accept(p.label(kind)) }); i >= 0 {
			a.kind = allTypes[i]
		}
		s.Require(a.kind != "")
	}
	if p.value.Open != "" {
		s.Expect(p.value.Open)
	}
	text := s.enclosed(p.value.Close, func(text string, after *Scanner) {
		if !after.Accept(p.key.Open) {
			after.Expect(p.end...)
		}
		if after.Found != Present || a.kind == schema.String {
			return
		}
		if a.kind != "" {
			after.Require(json.Valid([]byte(text)))
		} else if endsInsideJSON(text + p.value.Close) {
			after.Require(s.expected(name).Member(a.key).Fits(grammar.Spell(text)))
		}
	})
	a.text = strings.TrimSuffix(strings.TrimPrefix(text, p.padding), p.padding)
	return a
}

// endsInsideJSON reports whether a text is the beginning of an array or an object.
func endsInsideJSON(text string) bool {
	if text = strings.TrimLeft(text, Whitespace); text[0] != '[' && text[0] != '{' {
		return false
	}
	return errors.Is(json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF)
}

// after is for byName. It matches the rest of a call, beginning with the text that ends its name, if there is one.
func (p parameters) after(nameEnd string) func(*schema.Value) grammar.Rule {
	members := grammar.Members{
		Separator: grammar.Sequence{},
		BeforeKey: grammar.Literal(p.key.Open),
		AfterKey: func(_ string, value grammar.Rule) grammar.Rule {
			return grammar.Sequence{grammar.Literal(p.key.Close), value, grammar.Literal(p.padding + p.value.Close), p.gap}
		},
	}
	return func(arguments *schema.Value) grammar.Rule {
		call := grammar.Sequence{exactly(nameEnd), p.gap, anyForm(arguments, func(form schema.Form) grammar.Rule {
			return withMembers(members, form, p.writtenKey, p.valueRule)
		})}
		for i, tag := range p.end {
			if i > 0 {
				call = append(call, p.gap)
			}
			call = append(call, grammar.Literal(tag))
		}
		return call
	}
}

func (p parameters) writtenKey(name string) string {
	if p.escaped {
		name = escapeAttribute.Replace(name)
	}
	return bareKey(name, p.key.Close)
}

func (p parameters) valueRule(value *schema.Value) grammar.Rule {
	if i := slices.IndexFunc(value.Forms, isAnyText); i >= 0 && p.label == nil {
		value = &schema.Value{Forms: value.Forms[i : i+1]}
	}
	opening := exactly(p.padding)
	if p.value.Open != "" {
		opening = grammar.Sequence{p.gap, grammar.Literal(p.value.Open + p.padding)}
	}
	return anyForm(value, func(form schema.Form) grammar.Rule {
		rule := p.spelling.rule(form)
		if form.Type == schema.String {
			rule = rawString(form, p.value.Close)
		}
		if p.label != nil {
			return grammar.Sequence{grammar.Literal(p.label(form.Type)), opening, rule}
		}
		return grammar.Sequence{opening, rule}
	})
}

// bareKey returns a name if Scanner.key reads it back before a tag, and otherwise "".
func bareKey(name, tag string) string {
	if strings.Contains(name, tag) || strings.Contains(name, "\n") {
		return ""
	}
	return name
}
