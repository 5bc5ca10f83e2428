package dialect

import (
	"strconv"

	"github.com/inferdiff/inferdiff/reference-engine/internal/grammar"
	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
)

const deepSeekCall, deepSeekSeparator, deepSeekCallEnd = "<｜tool▁call▁begin｜>", "<｜tool▁sep｜>", "<｜tool▁call▁end｜>"

var (
	deepSeekSection = Block{"<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"}
	deepSeekTags    = []string{deepSeekSection.Open, deepSeekSection.Close, deepSeekCall, deepSeekSeparator, deepSeekCallEnd}
	deepSeekStarts  = []string{"<｜Assistant｜>", "<｜tool▁output▁end｜>"}
)

// DeepSeekV3 is also R1's. Each call of a section is <｜tool▁call▁begin｜>function<｜tool▁sep｜>name, a fenced block of JSON,
// and <｜tool▁call▁end｜>.
var DeepSeekV3 = &Dialect{
	Name:     "DeepSeek V3",
	Think:    thinkTags,
	Starts:   deepSeekStarts,
	Openings: []string{deepSeekSection.Open},
	Section:  deepSeekSection,
	Tags:     deepSeekTags,
	Read: func(s *Scanner) []Call {
		s.Expect(deepSeekCall, "function", deepSeekSeparator)
		name := s.name()
		s.Expect("```json")
		arguments := s.Object()
		s.Expect("```", deepSeekCallEnd)
		return []Call{{Name: name, Arguments: arguments}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		rest := byName(tools, enclosing("\n```json\n", "\n```"+deepSeekCallEnd))
		return deepSeekSection.around(grammar.Sequence{grammar.Literal(deepSeekCall + "function" + deepSeekSeparator), rest}, several)
	},
}

// DeepSeekV31 has <｜tool▁call▁begin｜>name<｜tool▁sep｜>{...}<｜tool▁call▁end｜> in the same section.
var DeepSeekV31 = &Dialect{
	Name:     "DeepSeek V3.1",
	Think:    thinkTags,
	Starts:   deepSeekStarts,
	Openings: []string{deepSeekSection.Open},
	Section:  deepSeekSection,
	Tags:     deepSeekTags,
	Read: func(s *Scanner) []Call {
		s.Expect(deepSeekCall)
		name := s.name()
		s.Expect(deepSeekSeparator)
		arguments := s.Object()
		s.Expect(deepSeekCallEnd)
		return []Call{{Name: name, Arguments: arguments}}
	},
	Grammar: func(tools []Tool, several bool) grammar.Rule {
		rest := byName(tools, enclosing(deepSeekSeparator, deepSeekCallEnd))
		return deepSeekSection.around(grammar.Sequence{grammar.Literal(deepSeekCall), rest}, several)
	},
}

// Later versions write DSML, which says whether a value is a string or JSON. They differ in the names of its elements.
//
//	<｜DSML｜function_calls>
//	<｜DSML｜invoke name="name">
//	<｜DSML｜parameter name="key" string="true">value</｜DSML｜parameter>
//	</｜DSML｜invoke>
//	</｜DSML｜function_calls>
var (
	DeepSeekV32 = dsml("DeepSeek V3.2", "", "function_calls")
	DeepSeekV4  = dsml("DeepSeek V4", "", "tool_calls")
	DeepSeekV41 = dsml("DeepSeek V4.1", " ", "calls")
)

func dsml(name, space, sectionName string) *Dialect {
	const marker = "｜DSML｜"
	open, end := "<"+marker+space, "</"+marker+space
	section, invoke := Block{open + sectionName + ">", end + sectionName + ">"}, open+`invoke name="`
	arguments := parameters{
		key: Block{open + `parameter name="`, `" `}, value: Block{Close: end + "parameter>"},
		end: []string{end + "invoke>"}, gap: grammar.Sequence{grammar.Literal("\n"), newline},
		label: func(kind schema.Type) string { return `string="` + strconv.FormatBool(kind == schema.String) + `">` },
	}
	return &Dialect{
		Name:     name,
		Think:    thinkTags,
		Starts:   deepSeekStarts,
		Openings: []string{section.Open},
		Section:  section,
		Tags:     []string{marker},
		Read: func(s *Scanner) []Call {
			s.Expect(invoke)
			name := s.name()
			s.Expect(`">`)
			return arguments.read(s, name)
		},
		Grammar: func(tools []Tool, several bool) grammar.Rule {
			return section.around(grammar.Sequence{grammar.Literal(invoke), byName(tools, arguments.after(`">`))}, several)
		},
	}
}
