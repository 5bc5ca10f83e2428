package reduce_test

import (
	"context"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/runner"
)

// reducedOn shrinks one request on a mock that answers 200 to anything, and returns what is left of it.
func reducedOn(ctx context.Context, say func(question string) string, step, check string) gjson.Result {
	GinkgoHelper()
	r, err := reduced(ctx, runner.Target{URL: mockserver.Start(mockserver.Script{Say: say, Streams: true}).URL}, written("name: one\nchecks: ["+check+"]\nsteps:\n  - "+step))
	Expect(err).NotTo(HaveOccurred())
	return gjson.ParseBytes(casesOf("", []string{saved(r)[0]})[0].Round(1, 0, nil)[0].Body)
}

var _ = DescribeTable("On a server that takes anything and always degenerates, a request stays valid:", func(ctx context.Context, request, path, want string) {
	request = strings.NewReplacer(
		"HI", "{role: user, content: Hi}",
		"TOOLS", "[{type: function, function: {name: spare}}, {type: function, function: {name: wanted, parameters: {properties: {a: {}, b: {}}, required: [a, b]}}}]",
		"CALL", `{role: assistant, tool_calls: [{id: c1, type: function, function: {name: wanted, arguments: "{}"}}]}`,
	).Replace(request)
	left := reducedOn(ctx, func(string) string { return strings.Repeat("!", 100) }, "request: {temperature: 0, "+request+"}", "no-degeneration")
	Expect(left.Get(path).Raw).To(MatchJSON(want))
},
	Entry("a choice goes with the last tool", "messages: [HI], tools: TOOLS, tool_choice: required, parallel_tool_calls: false", "@keys", `["temperature","messages"]`),
	Entry("a named tool goes only with the choice", "messages: [HI], tools: TOOLS, tool_choice: {type: function, function: {name: wanted}}", "@keys", `["temperature","messages"]`),
	Entry("a dependent field goes with its master", "messages: [HI], logprobs: true, top_logprobs: 2, stream: true, stream_options: {include_usage: true}", "@keys", `["temperature","messages"]`),
	Entry("a question is left, and not its answer", "messages: [{role: system, content: Be brief.}, HI, {role: assistant, content: A}, HI]", "messages.#.role", `["user"]`),
	Entry("a call goes with its result", "tools: TOOLS, messages: [HI, CALL, {role: tool, tool_call_id: c1, content: A}]", "[messages.#.role,tools]", `[["user"]]`),
)

var _ = Describe("A reduced request", func() {
	const wall = "!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!"

	It("keeps the call, the question and the whole tool behind a result that matters", func(ctx context.Context) {
		left := reducedOn(ctx, func(question string) string {
			return map[bool]string{true: wall, false: "Fine."}[strings.Contains(question, "trigger")]
		}, `request: {temperature: 0,
      tools: [{type: function, function: {name: spare}}, {type: function, function: {name: f, parameters: {properties: {a: {}}, required: [a]}}}],
      messages: [{role: system, content: Be brief.}, {role: user, content: Hi}, {role: assistant, tool_calls: [{id: c1, function: {name: f, arguments: "{}"}}]},
        {role: tool, tool_call_id: c1, content: trigger}]}`, "no-degeneration")
		Expect(left.Get("[messages.#.role,tools.#.function]").Raw).To(MatchJSON(`[["user","assistant","tool"],[{"name":"f","parameters":{"properties":{"a":{}},"required":["a"]}}]]`))
	})

	It("fails in the same way, and not just the same check", func(ctx context.Context) {
		left := reducedOn(ctx, func(question string) string {
			return map[bool]string{true: "A<|im_end|>", false: "A<|eot_id|>"}[strings.Contains(question, "Two")]
		}, "request: {temperature: 0, messages: [{role: user, content: One. Two. Three.}]}", "no-leak")
		Expect(left.Get("messages.0.content").Str).To(Equal("Two. "))
	})

	It("drops an answer that its check does not need, rather than keep one that the prompt no longer leads to", func(ctx context.Context) {
		r, err := reduced(ctx, runner.Target{URL: mockserver.Start(mockserver.Script{Say: func(string) string { return "Paris<|im_end|>" }}).URL}, written(`name: one
steps: [{answer: Paris, request: {temperature: 0, messages: [{role: user, content: "Think of France. What is its capital?"}]}}]
checks: [no-leak]`))
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(saved(r)[0])).NotTo(Or(ContainSubstring("answer"), ContainSubstring("France")))
	})
})
