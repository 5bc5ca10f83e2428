package grammar

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// String matches a JSON string of Min to Max characters. It is valid UTF-8, and its surrogates come in pairs.
type String struct{ Min, Max int }

func (s String) step(b byte, rest *stack, out *State) {
	if b == '"' {
		out.add(rest.push(stringBody(s)))
	}
}

func (String) optional() bool { return false }

// stringBody counts the characters that are still to come.
type stringBody String

func (s stringBody) step(b byte, rest *stack, out *State) {
	if b == '"' && s.Min == 0 {
		out.add(rest)
	}
	if b == '"' || b < ' ' || s.Max == 0 {
		return
	}
	if s.Min = max(0, s.Min-1); s.Max != Unlimited {
		s.Max--
	}
	switch {
	case b == '\\':
		out.add(rest.push(s).push(escape))
	case b < utf8.RuneSelf:
		out.add(rest.push(s))
	case continuation(b) != nil:
		out.add(rest.push(s).push(continuation(b)))
	}
}

func (stringBody) optional() bool { return false }

var (
	hex    = AnyOf("0123456789abcdefABCDEF")
	escape = Choice{AnyOf(`"\/bfnrt`), Sequence{Literal("u"), Choice{
		Sequence{AnyOf("0123456789abcefABCEF"), hex, hex, hex},
		Sequence{AnyOf("dD"), Choice{
			Sequence{span{'0', '7'}, hex, hex},
			Sequence{AnyOf("89abAB"), hex, hex, Literal(`\u`), AnyOf("dD"), AnyOf("cdefCDEF"), hex, hex},
		}},
	}}}
)

// AnyOf matches one of some ASCII characters.
func AnyOf(characters string) Rule {
	cases := make([]Case, len(characters))
	for i := range cases {
		cases[i].Text = characters[i : i+1]
	}
	return Switch(cases)
}

// continuation returns the rest of the character that begins with a byte, or nil if none does.
func continuation(first byte) Rule {
	tail := span{0x80, 0xbf}
	switch {
	case first < 0xc2 || first > 0xf4:
		return nil
	case first < 0xe0:
		return tail
	case first == 0xe0:
		return Sequence{span{0xa0, 0xbf}, tail}
	case first == 0xed:
		return Sequence{span{0x80, 0x9f}, tail}
	case first < 0xf0:
		return Sequence{tail, tail}
	case first == 0xf0:
		return Sequence{span{0x90, 0xbf}, tail, tail}
	case first == 0xf4:
		return Sequence{span{0x80, 0x8f}, tail, tail}
	}
	return Sequence{tail, tail, tail}
}

// Spell writes a decoded JSON value as a model would, with no needless escapes.
func Spell(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // What came from JSON can go back.
	return string(bytes.TrimSpace(text.Bytes()))
}
