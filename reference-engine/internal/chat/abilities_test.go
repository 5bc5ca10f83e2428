package chat_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// calling is a template that begins with a preamble, writes each call as given, and opens a reply with opening.
func calling(preamble, call, opening string) string {
	return preamble + `{% for m in messages %}[{{ m.role }}]{{ m.content }}{% for c in m.tool_calls %}` + call +
		`{% endfor %}[end]{% endfor %}[assistant]` + opening
}

var _ = Describe("Abilities", func() {
	const (
		listing = `{{ tools | tojson }} Write <tool_call>{"name": "example", "arguments": {}}</tool_call>.`
		tagged  = `<tool_call>{{ c.function | tojson }}</tool_call>`
		named   = `[TOOL_CALLS]{{ c.function.name }}[ARGS]{{ c.function.arguments | tojson }}`
		bare    = `{"name": "{{ c.function.name }}", "parameters": {{ c.function.arguments | tojson }} }`
	)

	DescribeTable("follow from what the template writes",
		func(source string, showsTools bool, calls, think string) {
			found := withTemplate("gpt2", source).Abilities()
			Expect([]bool{found.ShowsTools, found.Calls, found.Reasoning}).To(Equal([]bool{showsTools, calls != "", think != ""}))
			Expect(calls == "" || found.Dialect.Name == calls).To(BeTrue(), "%+v", found.Dialect)
			Expect(think == "" || found.Dialect.Think.Open == think).To(BeTrue(), "%+v", found.Dialect)
		},
		Entry("tagged calls", calling(listing, tagged, ""), true, "Hermes", ""),
		Entry("tagged calls, and a reply that opens with a think block", calling(listing, tagged, "<think>"), true, "Hermes", "<think>"),
		Entry("bare calls", calling(listing, bare, ""), true, "Llama 3", ""),
		Entry("named calls", calling(listing+"[/THINK]", named, ""), true, "Mistral", "[THINK]"),
		Entry("named calls, with the think block of others", calling(listing+"</think>", named, ""), true, "Mistral", "<think>"),
		Entry("a list of calls", calling(listing, `[TOOL_CALLS][{{ c.function | tojson }}]`, ""), true, "Mistral's list", ""),
		Entry("calls whose name is only in their id", calling(listing, `<|tool_calls_section_begin|><|tool_call_begin|>{{ c.id }}`+
			`<|tool_call_argument_begin|>{{ c.function.arguments | tojson }}<|tool_call_end|>`, ""), true, "Kimi K2", ""),
		Entry("a dialect's tags, with values that it would misread", calling(listing, `<tool_call>{{ c.function.name }}{% for k, v in c.function.arguments.items() %}`+
			`<arg_key>{{ k }}</arg_key><arg_value>{{ v | tojson }}</arg_value>{% endfor %}</tool_call>`, ""), true, "", ""),
		Entry("no calls, but how to write them", calling(listing, "", ""), true, "Hermes", ""),
		Entry("no calls, nor how to write them", calling(`{{ tools | tojson }}`, "", ""), true, "", ""),
		Entry("other calls in the same tags", calling(listing, `<tool_call><function={{ c.function.name }}></tool_call>`, ""), true, "", ""),
		Entry("calls, but no tools", calling("", tagged, ""), false, "Hermes", ""),
		Entry("a refusal of tools", calling(`{{ raise_exception("no") if tools }}`, tagged, ""), false, "", ""),
		Entry("a think tag only in a comment", "{# <think> #}", false, "", ""),
	)

	It("are none for SmolLM2", func() {
		Expect(asset("models/SmolLM2-135M-Instruct")().Abilities()).To(BeZero())
	})
})

var _ = DescribeTable("reasoning_effort sets enable_thinking",
	func(ctx SpecContext, fields, want string) {
		template := withTemplate("gpt2", `{{ reasoning_effort }}/{{ enable_thinking }}`)
		Expect(template.Render(ctx, []byte(`{`+fields+`, `+hello[1:]))).To(Equal(want))
	},
	Entry(nil, `"reasoning_effort": null`, "/"),
	Entry(nil, `"reasoning_effort": "none"`, "none/False"),
	Entry(nil, `"reasoning_effort": "low"`, "low/True"),
	Entry(nil, `"reasoning_effort": "high", "chat_template_kwargs": {"enable_thinking": false}`, "high/False"),
)
