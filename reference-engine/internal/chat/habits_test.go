package chat_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("A template gets an assistant's message in the form that it expects",
	func(ctx SpecContext, message, fields, want string) {
		template := withTemplate("gpt2", `{% for m in messages if m.role == "assistant" %}`+message+`{% endfor %}`)
		Expect(template.Render(ctx, []byte(`{"messages": [{"role": "assistant", `+fields+
			`"tool_calls": [{"function": {"name": "f", "arguments": "{\"a\":1.50}"}}]}]}`))).To(Equal(want))
	},
	Entry("arguments as an object", `{% for c in m.tool_calls %}{{ c.function.arguments | tojson }}{% endfor %}`, "", `{"a": 1.5}`),
	Entry("arguments as text", `{% for c in m.tool_calls %}{{ ">" + c.function.arguments }}{% endfor %}`, "", `>{"a":1.50}`),
	Entry("no content beside calls", `{{ m.tool_calls[0].function.arguments if m.content is none }}`, `"content": "",`, `{'a': 1.5}`),
	Entry("reasoning as a part", `{% if m.content is not string %}{% for p in m.content %}[{{ p[p.type] }}]{% endfor %}{% endif %}`,
		`"reasoning_content": "So", "content": "Yes",`, "[So][Yes]"),
	Entry("no parts if it would only print them", `{{ m.content }}`, `"reasoning_content": "So", "content": "Yes",`, "Yes"),
	Entry("reasoning in place of text, if it refuses both",
		`{{ raise_exception("no") if m.content and m.thinking and m.tool_calls }}{{ m.thinking }}{{ m.content }}{{ m.tool_calls[0].function.arguments if m.tool_calls }}`,
		`"reasoning_content": "So", "content": "Yes",`, "So{'a': 1.5}"),
)

var _ = Specify("A template that takes arguments as text gets an object as JSON", func(ctx SpecContext) {
	template := withTemplate("gpt2", `{% for m in messages %}{% for c in m.tool_calls %}{{ ">" + c.function.arguments }}{% endfor %}{% endfor %}`)
	Expect(template.Render(ctx, []byte(`{"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": {"a":"é"}}}]}]}`))).To(Equal(`>{"a": "é"}`))
})

var _ = DescribeTable("A developer's message", func(ctx SpecContext, source, want string) {
	Expect(withTemplate("gpt2", source).Render(ctx, []byte(`{"messages": [{"role": "developer", "content": "Be brief."}]}`))).To(Equal(want))
},
	Entry("keeps its role in a template that writes it", `{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}`, "developer: Be brief."),
	Entry("is a system message to one that would skip it", `{% for m in messages if m.role in ["system", "user"] %}{{ m.role }}: {{ m.content }}{% endfor %}`, "system: Be brief."),
	Entry("or refuse it", `{% for m in messages %}{{ raise_exception("no") if m.role == "developer" }}{{ m.role }}: {{ m.content }}{% endfor %}`, "system: Be brief."),
)

var _ = Specify("A refusal is text, and a null result an empty one", func(ctx SpecContext) {
	template := withTemplate("gpt2", `{% for m in messages %}[{{ m.content }}]{% endfor %}`)
	Expect(template.Render(ctx, []byte(`{"messages": [{"role": "assistant", "content": [{"type": "refusal", "refusal": "No."}]}, {"role": "tool", "content": null}]}`))).To(Equal("[No.][]"))
})
