package strictyaml_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

var _ = Describe("Parse", func() {
	DescribeTable("reads",
		func(text, want string) { Expect(asJSON(text)).To(Equal(want)) },
		Entry("keys in order", "z: 1\na: [true, ~, <b>]", `{"z":1,"a":[true,null,"<b>"]}`),
		Entry("numbers as spelled", "[0, 0.0, 1e3, 1.50, 18446744073709551617]", `[0,0.0,1e3,1.50,18446744073709551617]`),
		Entry("numbers that JSON spells otherwise", "[.5, +1, 0x10, 1_000]", `[0.5,1,16,1000]`),
		Entry("what only looks special as text", "[010, no, 2024-01-02, 1:30]", `["010","no","2024-01-02","1:30"]`),
		Entry("a byte order mark and CRLF", "\ufeffa: |\r\n  b\r\n  c\r\n", `{"a":"b\nc\n"}`),
		Entry("UTF-16, little-endian", "\xff\xfea\x00:\x00 \x00\xe9\x00", `{"a":"é"}`),
		Entry("UTF-16, big-endian", "\xfe\xff\x00a\x00:\x00 \x00\xe9", `{"a":"é"}`),
		Entry("JSON with tabs and every escape", "{\n\t\"a\":\"\\/ \\\\/ \\ud83d\\ude00 \\u0022\"\n}", `{"a":"/ \\/ 😀 \""}`),
		Entry("documents, less the empty ones", "---\na: 1\n---\n# none\n---\nb: 2\n", "{\"a\":1}\n{\"b\":2}"),
		Entry("aliases", "[&x {a: 1}, *x]", `[{"a":1},{"a":1}]`),
		Entry("merged keys in place, own keys winning", "[&x {a: 1, b: 2}, {<<: [*x, {a: 9, c: 3}], b: 4}]",
			`[{"a":1,"b":2},{"a":1,"c":3,"b":4}]`),
	)

	DescribeTable("places",
		func(text, want string) { Expect(headline(parse(text))).To(Equal("f.yaml:" + want)) },
		Entry("a duplicate key", "a: 1\nb: 2\na: 3\n", `3:1: duplicate key "a", first given on line 1`),
		Entry("a decimal comma", "{a: 0,05}", "1:5: write a number with a decimal point and no comma"),
		Entry("Latin-1", "a: caf\xe9\n", "1:7: this is not UTF-8 text; save the file as UTF-8"),
		Entry("a mistake after lone CRs", "a: 1\ra: 2\r", `2:1: duplicate key "a", first given on line 1`),
		Entry("a mistake after a line separator", "a: \"b\u2028c\"\na: 2\n", `2:1: duplicate key "a", first given on line 1`),
		Entry("a mistake after a JSON escape", `{"a":"\/","a":2}`, `1:11: duplicate key "a", first given on line 1`),
		Entry("an alias in its anchor", "a: &x [*x]", "1:8: alias *x is inside its own anchor"),
		Entry("a merge of a scalar", "<<: 1", "1:5: the value of << must be a mapping, not 1"),
		Entry("a variable with no quotes", "a: {{b}}", "1:5: a key must be text, not a mapping; quote text that starts with {{"),
		Entry("a list as a key", "[a]: 1", "1:1: a key must be text, not a list"),
		Entry("a tag", "a: !include b", "1:4: the tag !include is not supported"),
		Entry("infinity", "a: .inf", "1:4: .inf has no JSON form"),
	)

	It("names a no-break space that may be behind a syntax error", func() {
		Expect(headline(parse("a: 1\nb:\u00a02\nc: 3\n"))).To(And(HavePrefix("f.yaml:2:1:"), ContainSubstring("line 2 has a no-break space")))
	})

	It("draws the caret under wide characters and escapes", func() {
		_, err := parse("{北京\u202e: 1, a: 1, a: 2}")
		Expect(err).To(MatchError(`f.yaml:1:16: duplicate key "a", first given on line 1
    {北京\u202e: 1, a: 1, a: 2}
                          ^`))
	})

	bomb := "a0: &a0 [x, x, x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	nested := func(levels int, inner string) string {
		return strings.Repeat("[", levels) + inner + strings.Repeat("]", levels)
	}
	wide := "&x {"
	for i := range 1000 {
		wide += fmt.Sprintf("k%d: 1, ", i)
	}
	DescribeTable("names the limit on",
		func(text, want string) { Expect(headline(parse(text))).To(ContainSubstring(want)) },
		Entry("size", strings.Repeat("#", strictyaml.MaxFileBytes+1), "f.yaml: over the file size limit of 4 MiB"),
		Entry("aliases", bomb, "over the alias expansion limit of 16 MiB"),
		Entry("nesting", nested(101, ""), "1:101: over the nesting limit of 100 levels"),
		Entry("nesting that the library refuses", nested(10_001, ""), "over the nesting limit of 100 levels"),
		Entry("nesting by aliases", "- &x "+nested(60, "")+"\n- "+nested(60, "*x"), "over the nesting limit of 100 levels"),
		Entry("merges, across documents", wide+"}\n"+strings.Repeat("---\n<<: *x\n", 600), "over the limit of 500000 values in a file"),
	)

	DescribeTable("gives the library's line for",
		func(text, want string) {
			Expect(headline(parse(text))).To(And(HavePrefix("f.yaml:"+want), HaveSuffix("(here or further down)")))
		},
		Entry("a tab", "a:\n  b: 1\n\tc: 2\n", "2:1: YAML is indented with spaces, not tabs"),
		Entry("an open quote on the first line", "a: 'b\nc: d\n", "1:1: a quote is never closed"),
		Entry("an open quote after closed ones", "a: 1\nb: [\"c\", \"it's]\nd: 2\n", "2:1: a quote is never closed"),
		Entry("an open bracket", "a: 1\nb: [c, d\n", `2:1: expected "," or "]"`),
		Entry("a question mark in braces", "a: {b: Why?}\n", `1:1: expected "," or "}"; inside braces, quote text that holds "?" or "["`),
		Entry("bad indentation", "a:\n    b: [1]\n  c: 2\n", "1:1: expected a key in line with those above"),
		Entry("a colon in text", "a: 1\nb: note: this\n", "2:1: unexpected colon"),
		Entry("a backslash", `a: "C:\d"`, "1:1: unknown escape"),
		Entry("a Markdown fence", "```yaml\na: 1\n", "1:1: text starts with a tab or a character that YAML reserves"),
	)
})

var _ = Describe("Decode", func() {
	type options struct {
		Count int     `json:"count" range:"1,9"`
		Share float64 `json:"share" range:"0,1"`
		On    bool    `json:"on"`
		Text  string  `json:"text"`
		Side  string  `json:"side" oneof:"left,right"`
	}
	decode := func(text string) (options, error) {
		documents, err := parse(text)
		Expect(err).NotTo(HaveOccurred())
		decoded := options{Count: 5}
		err = documents[0].Decode("the options", &decoded)
		return decoded, err
	}

	It("keeps defaults, and takes a number as the text that was written", func() {
		Expect(decode("{share: .5, on: true, text: 0x10, side: left}")).To(Equal(options{5, 0.5, true, "0x10", "left"}))
	})

	DescribeTable("refuses",
		func(text, want string) { Expect(headline(decode(text))).To(Equal("f.yaml:" + want)) },
		Entry(nil, "cuont: 1", `1:1: unknown key "cuont" in the options; did you mean "count"?`),
		Entry(nil, "x: 1", `1:1: unknown key "x" in the options; expected one of count, share, on, text, side`),
		Entry(nil, "count: 1.5", "1:8: count must be a whole number from 1 to 9, not 1.5"),
		Entry(nil, "share: 2", "1:8: share must be from 0 to 1, not 2"),
		Entry(nil, "on: yes", `1:5: on must be true or false, not the text "yes"`),
		Entry(nil, "text:", "1:6: text must be text, not nothing"),
		Entry(nil, "side: Left", `1:7: unknown value "Left" for side; did you mean "left"?`),
		Entry(nil, "[a]", "1:1: the options must be a mapping, not a list"),
	)
})
