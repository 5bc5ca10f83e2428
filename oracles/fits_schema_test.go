package oracles_test

import (
	"slices"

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

	concludes("is no pass on a schema that does not compile", "fits-schema", oracles.Inconclusive, "", streaming(asJSON.asking(object{"response_format": object{"type": "json_schema", "json_schema": object{"schema": object{"$ref": "#/nowhere"}}}})))
})
