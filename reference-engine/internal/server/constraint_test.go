package server_test

import (
	"encoding/json"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/dialect"
	"github.com/inferdiff/inferdiff/reference-engine/internal/parse"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

func formatted(schema string) object {
	return object{"response_format": object{"type": "json_schema", "json_schema": object{"schema": json.RawMessage(schema)}}}
}

func naming(name string) object { return object{"type": "function", "function": object{"name": name}} }

var twoTools = object{"tools": json.RawMessage(`[
	{"function": {"name": "f", "parameters": {"properties": {"a": {"const": " 007", "format": "mine"}}, "required": ["a"]}}},
	{"function": {"name": "g"}}]`)}

var _ = Describe("A response_format, streamed or not,", func() {
	pair := formatted(`{"const":[1,"a"]}`)

	DescribeTable("is met by a model that resists it",
		func(route, script string, overrides object, reasoning, text, finish string) {
			got := saying(script, able(dialect.Hermes)).complete(route, pair, overrides)
			Expect([]string{got.Reasoning, got.Text, got.Finish}).To(Equal([]string{reasoning, text, finish}))
		},
		Entry("in chat", chatRoute, "[Hello<end>", nil, "", `[1,"a"]`, "stop"),
		Entry("on the plain route", textRoute, "[Hello<end>", nil, "", `[1,"a"]`, "stop"),
		Entry("after reasoning", chatRoute, "<think>no</think>\n\n[<end>", nil, "no", `[1,"a"]`, "stop"),
		Entry("up to a cap", chatRoute, "[", object{"max_tokens": 3}, "", `[1,`, "length"),
		Entry("up to a stop string", chatRoute, "[", object{"stop": `"a`}, "", `[1,`, "stop"),
		Entry("with nothing after it under ignore_eos", chatRoute, "[", object{"ignore_eos": true, "max_tokens": 20}, "", `[1,"a"]`, "length"),
	)

	It("changes no bit of a reply that meets it anyway", func() {
		toy, logged := saying(`{"b": [1.5, "é"], "a": {}}<end>`), object{"logprobs": true}
		Expect(toy.complete(chatRoute, logged, object{"response_format": object{"type": "json_object"}})).To(Equal(toy.complete(chatRoute, logged)))
	})

	It("leaves the model free to call a tool instead", func() {
		Expect(saying(callG+"<end>", able(dialect.Hermes)).complete(chatRoute, pair, twoTools).Calls).To(Equal([][2]string{parsedG}))
		Expect(saying("[", able(dialect.Hermes)).complete(chatRoute, pair, twoTools).Text).To(Equal(`[1,"a"]`))
	})

	It("can be lifted through the plan", func() {
		toy := saying("Hello<end>", func(config *server.Config) {
			config.Revise = func(plan *server.Plan) { plan.Constraint.JSON = nil }
		})
		Expect(toy.complete(chatRoute, pair).Text).To(Equal("Hello"))
	})
})

var _ = Describe("A tool_choice, streamed or not,", func() {
	DescribeTable("gets the calls that it forces",
		func(style *dialect.Dialect, script string, choice any, calls ...[2]string) {
			got := saying(script, able(style)).complete(chatRoute, twoTools, object{"tool_choice": choice})
			Expect([]any{got.Text, got.Finish, got.Calls}).To(Equal([]any{"", "tool_calls", calls}))
		},
		Entry("as many as the model likes", dialect.Hermes, callF+"\n"+callG+"<end>", "required", parsedF, parsedG),
		Entry("only one if it is named", dialect.Hermes, callF+callF, naming("f"), parsedF),
		Entry("of the named tool", dialect.Hermes, `<tool_call>{"name":"f","arguments":{}}`+"<", naming("g"), parsedG),
		Entry("with the arguments of its schema", dialect.Hermes, `<tool_call>{"name":"f","arguments":{"b": "wxyz"}}</tool_call><end>`, "required", parsedF),
		Entry("in Mistral's", dialect.Mistral, `[TOOL_CALLS]g[ARGS]{}[TOOL_CALLS]g[ARGS]{}<end>`, "required", parsedG, parsedG),
		Entry("in Mistral's list", dialect.MistralList, `[TOOL_CALLS] [{"name":"g","arguments":{}}, {"name":"g","arguments":{}}]<end>`, "required", parsedG, parsedG),
		Entry("in Llama 3's style", dialect.Llama3, `{"name":"g","parameters":{}};{"name":"g","parameters":{}}<end>`, "required", parsedG, parsedG),
	)

	DescribeTable("of none gets no call and no markup", func(style *dialect.Dialect, script, markup string) {
		got := saying(script+"<end>", able(style)).complete(chatRoute, twoTools, object{"tool_choice": "none"})
		Expect(got).To(And(HaveField("Calls", BeEmpty()), HaveField("Finish", "stop"), HaveField("Text", And(HavePrefix(script[:3]), Not(ContainSubstring(markup))))))
	},
		Entry("in Hermes' style", dialect.Hermes, "a<b"+callG, "tool_call>"),
		Entry("in Mistral's", dialect.Mistral, "a[b[TOOL_CALLS]g[ARGS]{}", "[TOOL_CALLS]"),
		Entry("in Llama 3's", dialect.Llama3, `{ "name":"g","parameters":{}}`, `"name"`),
	)
})

var _ = DescribeTable("A model that writes noise finishes only with valid JSON", func(style *dialect.Dialect, choice, path string) {
	const schema = `{"type": "object", "required": ["a", "b"], "properties": {
		"a": {"type": "string", "maxLength": 4}, "b": {"type": "array", "items": {"$ref": "#/$defs/item"}, "maxItems": 2}},
		"$defs": {"item": {"anyOf": [{"type": "integer", "minimum": -5, "maximum": 300}, {"enum": ["Hello", null]}]}}}`
	decode := func(text string) any {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		Expect(err).NotTo(HaveOccurred(), text)
		return value
	}
	compiler := jsonschema.NewCompiler()
	Expect(compiler.AddResource("noise.json", decode(schema))).To(Succeed())
	validator := compiler.MustCompile("noise.json")

	// Noise writes much whitespace, and would never close a think block.
	toy := saying("", func(config *server.Config) {
		config.Info.ContextLength = 400
		config.Template = toyTemplate{abilities: chat.Abilities{Format: parse.Format{Dialect: style, Calls: true}, ShowsTools: true}}
	})
	finished := toy.post(chatRoute, request(chatRoute, formatted(schema), object{
		"temperature": 1, "top_p": 0.9, "seed": 1, "n": 8,
		"tool_choice": choice, "parallel_tool_calls": false,
		"tools": []object{{"function": object{"name": "f", "parameters": json.RawMessage(schema)}}},
	})).get(`choices.#(finish_reason!="length")#.message.` + path).Array()
	Expect(finished).To(HaveLen(8))
	for _, text := range finished {
		Expect(validator.Validate(decode(text.Str))).To(Succeed())
	}
},
	Entry("as content", dialect.Hermes, "none", "content"),
	Entry("in a Hermes call", dialect.Hermes, "required", "tool_calls.0.function.arguments"),
	Entry("in a Mistral call", dialect.Mistral, "required", "tool_calls.0.function.arguments"),
	Entry("in Mistral's list", dialect.MistralList, "required", "tool_calls.0.function.arguments"),
	Entry("in a Llama 3 call", dialect.Llama3, "required", "tool_calls.0.function.arguments"),
)

var _ = DescribeTable("A constraint that cannot be met is refused",
	func(overrides object, code, param, message string) {
		r := saying("", able(dialect.Hermes)).send(http.MethodPost, chatRoute, request(chatRoute, twoTools, overrides))
		expectError(r, http.StatusBadRequest, code, message)
		Expect(r.get("error.param").Str).To(Equal(param))
	},
	Entry("for a keyword", formatted(`{"pattern":"a"}`), "unsupported_parameter", "response_format.json_schema.schema", `the keyword "pattern"`),
	Entry("for no schema", object{"response_format": object{"type": "json_schema"}}, "missing_parameter", "response_format.json_schema.schema", "is required"),
	Entry("for llama.cpp's schema", object{"response_format": object{"type": "json_object", "schema": false}}, "invalid_value", "response_format.schema", "no value"),
	Entry("for no tools", object{"tools": nil, "tool_choice": "required"}, "invalid_value", "tool_choice", "has no tools"),
	Entry("for an unknown tool", object{"tool_choice": naming("h")}, "invalid_value", "tool_choice.function.name", `one of the tools, not "h"`),
	Entry("for a nameless tool", object{"tools": []object{{}}, "tool_choice": "required"}, "missing_parameter", "tools[0].function.name", "is required"),
	Entry("for arguments that are no object", object{"tool_choice": "required", "tools": json.RawMessage(`[{"function":{"name":"f","parameters":{"type":"string"}}}]`)},
		"invalid_value", "tools[0].function.parameters", "no value"),
)
