package dialect

import (
	"math/big"
	"regexp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

const kimiCall, kimiArguments, kimiCallEnd = "<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>"

var (
	kimiSection = Block{"<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"}
	kimiID      = regexp.MustCompile(`^(?:functions\.)?(.+):\d+$`)
	kimiCount   = grammar.Number(true, []grammar.Bound{{Value: new(big.Rat)}}, nil)
)

// KimiK2 has <|tool_call_begin|>functions.name:0<|tool_call_argument_begin|>{...}<|tool_call_end|> for each call of a
// section. The name is inside the id, which the client must send back.
var KimiK2 = &Dialect{
	Name:     "Kimi K2",
	Think:    thinkTags,
	Openings: []string{kimiSection.Open},
	Section:  kimiSection,
	Tags:     []string{kimiSection.Open, kimiSection.Close, kimiCall, kimiArguments, kimiCallEnd},
	Read: func(s *Scanner) []Call {
		s.Expect(kimiCall)
		id := kimiID.FindStringSubmatch(s.name())
		if s.Require(id != nil); s.Found != Present {
			return nil
		}
		s.Expect(kimiArguments)
		arguments := s.Object()
		s.Expect(kimiCallEnd)
		return []Call{{ID: id[0], Name: id[1], Arguments: arguments}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		rest := byName(tools, func(arguments *schema.Value) grammar.Rule {
			return grammar.Sequence{grammar.Literal(":"), kimiCount, enclosing(kimiArguments, kimiCallEnd)(arguments)}
		})
		return kimiSection.around(grammar.Sequence{grammar.Literal(kimiCall + "functions."), rest}, several)
	},
}

const k3Open, k3Close, k3TagEnd = "<|open|>", "<|close|>", "<|sep|>"

func k3Element(name string) Block { return Block{k3Open + name + k3TagEnd, k3Close + name + k3TagEnd} }

const k3Call, k3Index = k3Open + `call tool="`, `" index="`

var k3Arguments = parameters{
	key: Block{k3Open + `argument key="`, `" `}, value: Block{Close: k3Element("argument").Close},
	end: []string{k3Element("call").Close}, gap: grammar.Sequence{}, escaped: true,
	label: func(kind schema.Type) string { return `type="` + string(kind) + `"` + k3TagEnd },
}

// KimiK3 writes a turn as elements, with three tokens for XML's brackets: think, response, and then tools.
//
//	<|open|>call tool="name" index="1"<|sep|><|open|>argument key="key" type="string"<|sep|>value<|close|>argument<|sep|><|close|>call<|sep|>
var KimiK3 = &Dialect{
	Name:     "Kimi K3",
	Think:    k3Element("think"),
	Frames:   []string{k3Element("response").Open, k3Element("response").Close, k3Element("message").Close},
	Ends:     []string{"<|end_of_msg|>"},
	Openings: []string{k3Element("tools").Open},
	Section:  k3Element("tools"),
	Tags:     []string{k3Open + "tools", k3Open + "call", k3Open + "argument"},
	Read: func(s *Scanner) []Call {
		s.Expect(k3Call)
		name := s.name()
		s.Expect(k3Index)
		s.name()
		if s.Expect(`"` + k3TagEnd); !s.Accept(k3Open + `json type="object"` + k3TagEnd) {
			return k3Arguments.read(s, name)
		}
		arguments := s.Object()
		s.Expect(k3Element("json").Close, k3Element("call").Close)
		return []Call{{Name: name, Arguments: arguments}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		rest := byName(tools, func(arguments *schema.Value) grammar.Rule {
			return grammar.Sequence{grammar.Literal(k3Index), kimiCount, k3Arguments.after(`"` + k3TagEnd)(arguments)}
		})
		return k3Element("tools").around(grammar.Sequence{grammar.Literal(k3Call), rest}, several)
	},
}
