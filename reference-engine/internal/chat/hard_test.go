package chat_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// sample is an argument, as JSON, and its schema.
type sample struct{ schema, value string }

const definitions = `"$defs": {"pair": {"type": "object", "properties": {"x": {"type": "integer"}, "tag": {"type": "string"}}},
	"code": {"type": "string"}, "tree": {"type": "object", "properties": {"id": {"$ref": "#/$defs/code"},
	"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}}`

func quoted(text string) string { return string(must(json.Marshal(text))) }

var hardTexts = []string{
	"", " ", "\n", "\n\n", "\t", "    return x", "one\ntwo\n", "\nfirst", "a\r\nb\r\n", "trailing  ",
	"package main\n\nimport \"fmt\"\n\nfunc main() {\n\tif a < b && c > d {\n\t\tfmt.Printf(\"%q\\n\", `x`)\n\t}\n}\n",
	"--- a/f.py\n+++ b/f.py\n@@ -1,2 +1,2 @@\n def f():\n-    return 'a'\n+    return \"b\"\n\\ No newline at end of file",
	`grep -rn "a\|b" . | sed 's/\\/\//g' > out 2>&1 && echo "${HOME}" $(date) <<EOF`,
	`"`, `"quoted"`, `'single'`, `\`, `C:\new\table\`, `\u0041\n`, "```json\n{}\n```",
	`<p class="a">fish &amp; chips &lt;</p>`, "<![CDATA[x]]>", "<item>a</item>", "{{ x }} {% y %}", "a,b:c}", "]",
	"a </parameter> b </arg_value> c </invoke> d </function>", "</tool_call>", "<tool_call>", "<think>a</think>", `a<|"|>b`, "[TOOL_CALLS]",
	"你好 مرحبا שלום привет नमस्ते 🦄 👩‍💻 e\u0301 \u00a0\u2028\ufeff", "\x00\x1b\x7f",
	"00420", "123", "1.10", "-0", "1e5", "true", "True", "null", "None", "[]", "{}", `{"a": [1, 2]}`, `{"a":1}`, "['a']", `["unfinished`,
}

var hardValues = []sample{
	{`{"type": "integer"}`, `0`}, {`{"type": "integer"}`, `-9007199254740993`}, {`{"type": "number"}`, `-0.00125`},
	{`{"type": "number"}`, `1e-07`}, {`{"type": "number"}`, `2.0`}, {`{"type": "boolean"}`, `false`}, {`{"type": "null"}`, `null`},
	{`{"type": "array"}`, `[]`}, {`{"type": "object"}`, `{}`}, {`{"type": "array", "items": {"type": "string"}}`, `["", " 1", "2", "it's \"a\"\n"]`},
	{`{"type": "array", "items": {"type": "array", "items": {"type": ["integer", "null"]}}}`, `[[], [1, null], [2]]`},
	{`{"type": "array", "items": {"type": "string"}}`, `["</arg_value></tool_call>", "</parameter></invoke>"]`},
	{`{"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}]}`, `["1", 1]`},
	{`{"type": "object", "additionalProperties": {"type": "string"}}`, `{"Content-Type": "1", "xml:lang": "é", "my key": "", "$ref": "#", "/users/{id}": "True"}`},
	{`{"type": "object", "properties": {"item": {"type": "boolean"}}}`, `{"item": true}`},
	{`{"$ref": "#/$defs/pair"}`, `{"x": 1, "tag": "7"}`}, {`{"$ref": "#/$defs/code"}`, `"7"`},
	{`{"allOf": [{"$ref": "#/$defs/pair"}], "description": "A pair."}`, `{"x": 1, "tag": "a}b"}`},
	{`{"anyOf": [{"$ref": "#/$defs/pair"}, {"type": "null"}], "default": null}`, `{"tag": "]"}`},
	{`{"anyOf": [{"$ref": "#/$defs/pair"}, {"type": "null"}]}`, `null`},
	{`{"$ref": "#/$defs/tree"}`, `{"id": "1", "children": [{"id": "2", "children": [{"id": "3", "children": []}]}]}`},
	{`{"anyOf": [{"type": "string"}, {"type": "null"}]}`, `"123"`}, {`{"anyOf": [{"type": "integer"}, {"type": "null"}]}`, `123`},
	{`{"type": ["string", "null"]}`, `null`}, {`{"type": ["string", "null"]}`, `"null"`}, {`{"type": ["string", "null"]}`, `"None"`},
	{`{"type": ["string", "integer"]}`, `"1.5"`}, {`{"type": ["string", "number"]}`, `"1.10"`}, {`{"type": ["string", "boolean"]}`, `"true"`},
	{`{"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}`, `"[1, 2]"`},
	{`{"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}`, `["a"]`},
	{`{"enum": ["1", "2"]}`, `"1"`}, {`{"enum": ["auto", 1]}`, `1`}, {`{"const": "true"}`, `"true"`}, {`{"const": {"a": "1"}}`, `{"a": "1"}`},
	{`{"anyOf": [{"properties": {"k": {"const": "a"}, "v": {"type": "integer"}}}, {"properties": {"k": {"const": "b"}, "v": {"type": "string"}}}]}`, `{"k": "b", "v": "1"}`},
	{`{}`, `"word"`}, {`{}`, `12`}, {`{}`, `" 12"`}, {`{}`, `{"a": [true, 1.5, {"b": "c"}]}`}, {`{}`, `"{\"a\":1}"`}, {`true`, `true`},
}

var hardNames = []string{
	"f", "get_weather", "Get-Weather-2", "3d", "-", "mcp__files__read_file", "files.read", "files/read", "files:read", "functions", "functions.f", "function",
	strings.Repeat("n", 64),
}

func hardSamples() (all []sample) {
	for _, text := range hardTexts {
		all = append(all, sample{`{"type": "string"}`, quoted(text)})
	}
	return append(all, hardValues...)
}

// drawSample nests hard samples at random.
func drawSample(random *rand.Rand, depth int) sample {
	kind := random.IntN(6)
	if depth == 0 {
		kind = random.IntN(2)
	}
	switch kind {
	case 0:
		return sample{`{"type": "string"}`, quoted(hardTexts[random.IntN(len(hardTexts))] + " " + hardTexts[random.IntN(len(hardTexts))])}
	case 1:
		all := hardSamples()
		return all[random.IntN(len(all))]
	case 2:
		item := drawSample(random, depth-1)
		return sample{`{"type": "array", "items": ` + item.schema + `}`, `[` + item.value + `, ` + item.value + `]`}
	case 3:
		taken := drawSample(random, depth-1)
		return sample{`{"anyOf": [` + drawSample(random, depth-1).schema + `, ` + taken.schema + `]}`, taken.value}
	}
	return together([]sample{drawSample(random, depth-1), drawSample(random, depth-1)}, "")
}

// together makes an object of samples. More keywords begin with a comma.
func together(samples []sample, more string) sample {
	var properties, members, keys []string
	for i, s := range samples {
		key := fmt.Sprintf(`"k%d"`, i)
		properties, members, keys = append(properties, key+": "+s.schema), append(members, key+": "+s.value), append(keys, key)
	}
	join := func(texts []string) string { return strings.Join(texts, ", ") }
	return sample{`{"type": "object", "properties": {` + join(properties) + `}, "required": [` + join(keys) + `]` + more + `}`, `{` + join(members) + `}`}
}

func validate(parameters, arguments string) error {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("tool.json", decoded(parameters)); err != nil {
		return err
	}
	return compiler.MustCompile("tool.json").Validate(decoded(arguments))
}
