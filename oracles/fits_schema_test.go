package oracles_test

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("fits-schema", func() {
	const check = "fits-schema"
	schema := object{"type": "object", "properties": object{"a": object{"type": "integer"}, "b": object{}}, "required": []string{"a"}}
	strict := object{"response_format": object{"type": "json_schema", "json_schema": object{"schema": schema}}}
	replying := func(texts ...string) func() story {
		return told(times(len(texts), func(i int) turn { return turn{content: texts[i], request: strict} })...)
	}
	sound := replying("\n{ \"b\": 1,\n \"a\": 2 } ")
	twins("takes any spacing and order, but nothing around the JSON", check, sound, replying(`.{"a": 2}`), "not JSON")
	twins("validates", check, sound, replying(`{"a": "2"}`), "breaks its schema")
	twins("wants it in the content", check, sound, told(turn{reasoning: `{"a": 2}`, request: strict}), "in the reasoning")
	cut := func(text string) func() story {
		return told(slices.Concat(sound().turns, []turn{{content: text, finish: "length", request: strict}})...)
	}
	twins("lets the cap cut JSON, but not prose", check, cut(`{"a": `), cut("Sure, here"), "not JSON")
	loose := func(text string) func() story {
		return told(turn{content: text, request: object{"response_format": object{"type": "json_object"}}})
	}
	twins("takes any keys for json_object, but only an object", check, loose(`{"x": []}`), loose("[]"), "not a JSON object")

	asJSON := turn{content: "{}", request: object{"response_format": object{"type": "json_object"}}}
	cutJSON := func(text string) func() story {
		return told(asJSON, asJSON.but(func(t *turn) { t.content, t.finish = text, "length" }))
	}
	for _, text := range []string{`{{"a": 1`, "the answer is", `{"a": 1} and so`} {
		twins("content at the cap that no ending makes JSON: "+text, "fits-schema", cutJSON("{\"a\": \"b\uFFFD"), cutJSON(text), "not JSON")
	}

	nested := object{"type": "object", "additionalProperties": false, "required": []string{"colour", "place"}, "properties": object{
		"colour": object{"enum": []any{"teal", 12}}, "place": object{"type": "array", "minItems": 2, "maxItems": 2, "items": object{"anyOf": []object{{"required": []string{"x"}}}}},
	}}
	padded := func(text string, format object) func() story {
		return told(turn{content: text, finish: "length", request: object{"response_format": format}})
	}
	bySchema := object{"type": "json_schema", "json_schema": object{"schema": nested}}
	for _, texts := range [][2]string{
		{`{"colour":` + strings.Repeat("\n", 40), `{"title":` + strings.Repeat("\n", 40)},
		{`{"colour": 1`, `{"colour": 1,`},
		{`{"colour": "re`, `{"colour": "red"`},
		{`{"place": [{"y": 1`, `{"place": [{"y": 1}`},
		{`{"place": [{"x": 1}, `, `{"place": [{"x": 1}]`},
	} {
		twins("goes by what was written before the cap: "+strings.TrimSpace(texts[0]), check, padded(texts[0], bySchema), padded(texts[1], bySchema), "breaks its schema")
	}
	twins("takes an object that nothing else asked for", check, padded("{\n\n", object{"type": "json_object"}), padded("[\n\n", object{"type": "json_object"}), "not a JSON object")
	concludes("is no pass on a brace alone", check, oracles.Inconclusive, "", padded("{\n\n", bySchema))
	braces := func(last string) func() story {
		return told(slices.Concat(slices.Repeat(padded("{\n\n", bySchema)().turns, 3), padded(last, bySchema)().turns)...)
	}
	concludes("leaves a model that never gets past the brace", check, oracles.Skipped, "pads it with white space", braces("{ \t"))
	concludes("does not take an empty reply for such a one", check, oracles.Inconclusive, "", braces("\n\n"))

	concludes("is no pass on a schema that does not compile", "fits-schema", oracles.Inconclusive, "", streaming(asJSON.asking(object{"response_format": object{"type": "json_schema", "json_schema": object{"schema": object{"$ref": "#/nowhere"}}}})))

	second := func(text string) func() story { return told(choices(`{"a": 2}`, text).asking(strict)) }
	twins("validates every choice", check, second(`{"a": 3}`), second("Three."), "not JSON")
})

// choices is a nearly greedy request for as many as there are texts.
func choices(texts ...string) turn {
	return turn{request: object{"n": len(texts), "temperature": 0.01}, reply: object{"choices": times(len(texts), func(i int) object {
		return object{"index": i, "finish_reason": "stop", "message": object{"content": texts[i]}}
	})}}
}
