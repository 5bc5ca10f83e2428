package engine_test

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("A constraint on the canary", func() {
	const schema = `{"type": "object", "required": ["name", "tags", "age"], "additionalProperties": false, "properties": {
		"name": {"type": "string", "minLength": 2, "maxLength": 12}, "age": {"type": "integer", "minimum": 18, "maximum": 99},
		"tags": {"type": "array", "items": {"enum": ["red", "é😀", null]}, "minItems": 1, "maxItems": 2}}}`
	formatted := object{"response_format": object{"type": "json_schema", "json_schema": object{"schema": json.RawMessage(schema)}}}
	sampled := object{"temperature": 1, "seed": 1, "n": 2, "max_tokens": 400}

	It("gets valid JSON for questions that ask for none", func() {
		decode := func(text string) any {
			value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
			Expect(err).NotTo(HaveOccurred(), text)
			return value
		}
		compiler := jsonschema.NewCompiler()
		Expect(compiler.AddResource("person.json", decode(schema))).To(Succeed())
		validator, server := compiler.MustCompile("person.json"), healthy()
		for _, question := range []string{weatherQuestion, "What is 2+3?"} {
			for _, settings := range []object{{"max_tokens": 400}, sampled, {"max_tokens": 400, "reasoning_effort": "none"}} {
				for _, choice := range chat(server, question, formatted, settings).Get("choices").Array() {
					Expect(choice.Get("finish_reason").Str).To(Equal("stop"))
					Expect(validator.Validate(decode(choice.Get("message.content").Str))).To(Succeed())
				}
			}
		}
	})

	It("decides whether there is a call, and of which tool", func() {
		server, roomy := healthy(), object{"max_tokens": 200}
		Expect(bits(chat(server, weatherQuestion, weatherTools, object{"tool_choice": "required"}))).To(Equal(bits(chat(server, weatherQuestion, weatherTools))))
		Expect(chat(server, "What is 2+3?", weatherTools, roomy, object{"tool_choice": "required"}).Get("choices.0.finish_reason").Str).To(Equal("tool_calls"))

		named := chat(server, weatherQuestion+" Also, track order 4821.", weatherTools, roomy, object{"tool_choice": object{"type": "function", "function": object{"name": "track_order"}}})
		Expect(named.Get("choices.0.message.tool_calls.#.function.name").Raw).To(Equal(`["track_order"]`))

		none := chat(server, weatherQuestion, weatherTools, object{"tool_choice": "none"})
		Expect(calls(none)).To(BeEmpty())
		Expect(content(none)).NotTo(MatchRegexp(`</?(tool_call|think)>`))
	})

	DescribeTable("gives the same bits with speculation", func(options engine.Options) {
		options.Weights = canary.Name
		plain, speculating := healthy(), start(options)
		penalized := object{"frequency_penalty": 0.5, "repetition_penalty": 1.2, "max_tokens": 60}
		for _, overrides := range [][]object{{formatted, sampled, penalized}, {weatherTools, {"tool_choice": "required"}}} {
			reply := chat(speculating, "What is 2+3?", overrides...)
			Expect(reply.Get("choices.#.logprobs").Raw).To(Equal(chat(plain, "What is 2+3?", overrides...).Get("choices.#.logprobs").Raw))
			Expect(reply.Get(draftCounts).Value()).To(HaveEach(BeNumerically(">", 0)))
		}
	},
		Entry("of chains", engine.Options{NGram: true, Draft: canary.Name}),
		Entry("of trees", engine.Options{Draft: canary.Name, DraftTree: 12}),
	)
})
