package dialect_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
)

// The specs of package chat read back what real templates write. These have what models write besides.

func calling(reasoning, content string, arguments ...string) parse.Delta {
	want := parse.Delta{Reasoning: reasoning, Content: content}
	for i, text := range arguments {
		want.Calls = append(want.Calls, parse.Call{Index: i, Name: "f", Arguments: text})
	}
	return want
}

const (
	analysis = "<|channel|>analysis<|message|>"
	next     = "<|end|><|start|>assistant"
	kimiF    = "<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{}<|tool_call_end|>"
	m2F      = "<minimax:tool_call>\n<invoke name=\"f\">\n</invoke>"
	m3       = "]<]minimax[>["
)

var _ = DescribeTable("A dialect reads",
	func(d *dialect.Dialect, text string, want parse.Delta) { Expect(read(d, nil, text)).To(Equal(want)) },
	Entry("a recipient after the channel, and a preamble", dialect.Harmony,
		analysis+"So"+next+"<|channel|>commentary<|message|>Wait."+next+`<|channel|>commentary to=functions.f <|constrain|>json<|message|>{"a":1}`,
		calling("So", "Wait.", `{"a":1}`)),
	Entry("a second analysis", dialect.Harmony, analysis+"A "+next+analysis+"B"+next+"<|channel|>final<|message|>\n C", calling("A B", "\n C")),
	Entry("no marker of a header that is cut", dialect.Harmony, analysis+"So"+next+"<|channel|>fin", calling("So", "")),
	Entry("no marker of an end that is cut", dialect.Harmony, analysis+"So<|end|><|start|>", calling("So", "")),
	Entry("no marker of a thought that is cut", dialect.Gemma4, "<|channel>", calling("", "")),
	Entry("spaces and quoted keys", dialect.Gemma4, `<|tool_call>call:f{ <|"|>a<|"|>: 1, b: [ None ] }<tool_call|>`, calling("", "", `{"a": 1, "b": [null]}`)),
	Entry("values without their newlines", dialect.QwenXML, "<tool_call><function=f><parameter=a> x</parameter></function></tool_call>", calling("", "", `{"a": " x"}`)),
	Entry("a list", dialect.Granite3, `<|tool_call|>[{"arguments": {"a":1}, "name": "f"}, {"name": "f"}]`, calling("", "", `{"a":1}`, `{}`)),
	Entry("a list after Granite 3.1's plain tag", dialect.Granite3, `<tool_call>[{"arguments": {"a":1}, "name": "f"}]`, calling("", "", `{"a":1}`)),
	Entry("a response after reasoning", dialect.Granite3, "<think>So</think><response>Yes</response>", calling("So", "Yes")),
	Entry("a response tag elsewhere as text", dialect.Granite3, "<response>Yes</response>", calling("", "<response>Yes</response>")),
	Entry("a call in a section that is never closed", dialect.MiniMaxM2, m2F+"\n</minimax:", calling("", "", `{}`)),
	Entry("a broken call after a sound one as text", dialect.MiniMaxM2, m2F+"\n<invoke>x", calling("", "<invoke>x", `{}`)),
	Entry("a thought that is skipped", dialect.MiniMaxM3, "</mm:think>Yes", calling("", "Yes")),
	Entry("arguments as one object", dialect.KimiK3,
		`<|open|>tools<|sep|><|open|>call tool="f" index="1"<|sep|><|open|>json type="object"<|sep|>{"a":1}<|close|>json<|sep|><|close|>call<|sep|>`, calling("", "", `{"a":1}`)),
	Entry("an id, but not twice", dialect.KimiK2, "<|tool_calls_section_begin|>"+kimiF+kimiF,
		parse.Delta{Calls: []parse.Call{{ID: "functions.f:0", Name: "f", Arguments: `{}`}, {Index: 1, Name: "f", Arguments: `{}`}}}),
)

var _ = DescribeTable("A dialect leaves as content",
	func(d *dialect.Dialect, text string) { Expect(read(d, nil, text)).To(Equal(calling("", text))) },
	Entry("a built-in tool's call", dialect.Harmony, "<|channel|>analysis to=python code<|message|>1+1"),
	Entry("broken JSON", dialect.Harmony, ` to=functions.f<|channel|>commentary json<|message|>{"a":}`),
	Entry("a function that is not closed", dialect.QwenXML, "<tool_call>\n<function=f>\n<parameter=a>\n1\n</parameter>\n</tool_call>"),
	Entry("text between parameters", dialect.QwenXML, "<tool_call>\n<function=f>\nx<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>"),
	Entry("prose between its tags", dialect.GLM, "Put it between <tool_call> and </tool_call>."),
	Entry("another dialect's call", dialect.GLM, `<tool_call>{"name":"f"}</tool_call>`),
	Entry("a key without a value", dialect.GLM, "<tool_call>f<arg_key>a</arg_key></tool_call>"),
	Entry("a string without quotes", dialect.Gemma4, "<|tool_call>call:f{a:word,b:1}<tool_call|>"),
	Entry("an id without its count", dialect.KimiK2, "<|tool_calls_section_begin|><|tool_call_begin|>f<|tool_call_argument_begin|>{}<|tool_call_end|>"),
	Entry("an empty section", dialect.DeepSeekV31, "<｜tool▁calls▁begin｜><｜tool▁calls▁end｜>"),
	Entry("a value that is not the JSON that it claims to be", dialect.DeepSeekV4,
		`<｜DSML｜tool_calls><｜DSML｜invoke name="f"><｜DSML｜parameter name="a" string="false">x</｜DSML｜parameter></｜DSML｜invoke>`),
	Entry("text beside elements", dialect.MiniMaxM3, m3+"<tool_call>"+m3+`<invoke name="f">`+m3+"<a>x"+m3+"<b>"+m3+"</b>"+m3+"</a>"+m3+"</invoke>"),
)

var _ = DescribeTable("A value without quotes",
	func(d *dialect.Dialect, property, text, want string) {
		reply := "<tool_call>\n<function=f>\n<parameter=a>\n" + text + "\n</parameter>\n</function>\n</tool_call>"
		if d == dialect.MiniMaxM3 {
			reply = m3 + "<tool_call>" + m3 + `<invoke name="f">` + m3 + "<a>" + text + m3 + "</a>" + m3 + "</invoke>"
		}
		Expect(read(d, map[string]string{"f": `{"properties": {"a": ` + property + `}}`}, reply)).To(Equal(calling("", "", `{"a": `+want+`}`)))
	},
	Entry("is null if it could be either", dialect.QwenXML, `{"type": ["string", "null"]}`, "null", `null`),
	Entry("is a string if the template writes null otherwise", dialect.QwenXMLPythonScalars, `{"type": ["string", "null"]}`, "null", `"null"`),
	Entry("is a number if it could be either", dialect.QwenXML, `{}`, "12", `12`),
	Entry("is a string if the number would be written otherwise", dialect.QwenXML, `{}`, "1.10", `"1.10"`),
	Entry("has any spelling if no string fits", dialect.QwenXML, `{"type": "array"}`, ` ['it\'s None', True] `, `["it's None", true]`),
	Entry("is an object if only its keywords say so", dialect.QwenXML, `{"properties": {}}`, `{"b":1}`, `{"b":1}`),
	Entry("stays a string that is too long", dialect.QwenXML, `{"type": "string", "maxLength": 1}`, "12", `"12"`),
	Entry("comes back if it fits in no way", dialect.QwenXML, `{"type": "integer"}`, "many", `"many"`),
	Entry("has its type beside a faulty keyword", dialect.QwenXML, `{"required": true, "exclusiveMinimum": true, "$ref": "#/no", "type": "string"}`, "12", `"12"`),
	Entry("survives a schema that goes round in a circle", dialect.QwenXML, `{"$ref": "#/properties/a"}`, "12", `12`),
	Entry("is an empty string before an empty array", dialect.MiniMaxM3, `{"type": ["array", "string"]}`, "", `""`),
	Entry("is an array before an object", dialect.MiniMaxM3, `{}`, m3+"<item>1"+m3+"</item>", `[1]`),
	Entry("gets back a null that is required", dialect.MiniMaxM3, `{"required": ["b"]}`, "", `{"b": null}`),
)
