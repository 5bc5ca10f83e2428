package chat_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
)

const (
	hello          = `{"messages": [{"role": "user", "content": "Hi"}]}`
	helloWithTools = `{"messages": [{"role": "user", "content": "Hi"}], "tools": [{"function": {"name": "f"}}]}`
)

func asset(path string) func() *chat.Template {
	return func() *chat.Template { return must(load(testassets.Need(path))) }
}

var _ = DescribeTable("Render gives transformers' prompt, or fails where it raises",
	func(ctx SpecContext, name string, loadTemplate func() *chat.Template) {
		var expected struct { // from tools/expected/templates.py
			Requests map[string]json.RawMessage
			Prompts  map[string]map[string]*string
		}
		reader := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/expected.json.gz")))))
		Expect(json.NewDecoder(reader).Decode(&expected)).To(Succeed())
		Expect(expected.Prompts[name]).NotTo(BeEmpty())

		template := loadTemplate()
		for request, prompt := range expected.Prompts[name] {
			if prompt == nil {
				Expect(template.Render(ctx, expected.Requests[request])).Error().To(MatchError(ContainSubstring("refuses")), request)
			} else {
				Expect(template.Render(ctx, expected.Requests[request])).To(Equal(*prompt), request)
			}
		}
	},
	Entry("for SmolLM2's folder", "smollm2", asset("models/SmolLM2-135M-Instruct")),
	Entry("for SmolLM2's GGUF file", "smollm2", asset("models/SmolLM2-135M-Instruct-Q8_0.gguf")),
	Entry("for ChatML turns", "turns", turnsTemplate),
	Entry("for headers", "headers", headersTemplate),
)

var _ = Describe("Render", func() {
	It("passes on the request's other inputs, and today's date", func(ctx SpecContext) {
		template := withTemplate("gpt2", `{{ documents }} {{ reasoning_effort }} {{ bos_token is defined }} {{ strftime_now("%Y") }}`)
		before := time.Now()
		prompt := must(template.Render(ctx, []byte(`{"seed": 18446744073709551615, "documents": [1], "reasoning_effort": "low", `+hello[1:])))
		Expect(prompt).To(BeElementOf("[1] low False "+strconv.Itoa(before.Year()), "[1] low False "+strconv.Itoa(time.Now().Year())))
	})

	It("cannot continue a message that the template leaves out", func(ctx SpecContext) {
		Expect(withTemplate("gpt2", "fixed").Render(ctx, []byte(`{"continue_final_message": true, `+hello[1:]))).
			Error().To(MatchError(ContainSubstring("does not write the last message")))
	})

	expectRefusal := func(ctx SpecContext, body, message string) {
		Expect(withTemplate("gpt2", "fixed").Render(ctx, []byte(body))).Error().To(MatchError(HavePrefix(message)))
	}

	DescribeTable("refuses a malformed request", expectRefusal,
		EntryDescription("%s%.0s"),
		Entry(nil, `{"messages": `, "cannot read the request as JSON"),
		Entry(nil, `[]`, "the request must be a JSON object"),
		Entry(nil, `{}`, "messages must be a list"),
		Entry(nil, `{"messages": []}`, "messages must be a list"),
		Entry(nil, `{"tools": [1e999], `+hello[1:], "tools: the number 1e999"),
		Entry(nil, `{"tools": {}, `+hello[1:], "tools must be a list"),
		Entry(nil, `{"tools": [{"name": "f"}], `+hello[1:], "tools[0].function.name"),
		Entry(nil, `{"add_generation_prompt": 1, `+hello[1:], "add_generation_prompt must be true or false"),
		Entry(nil, `{"add_generation_prompt": true, "continue_final_message": true, `+hello[1:], "continue_final_message and"),
		Entry(nil, `{"chat_template_kwargs": [], `+hello[1:], "chat_template_kwargs must be an object"),
		Entry(nil, `{"chat_template_kwargs": {"messages": 1}, `+hello[1:], "chat_template_kwargs cannot set messages"),
	)

	const calling = `{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": `
	DescribeTable("names the message that is wrong",
		func(ctx SpecContext, second, message string) {
			expectRefusal(ctx, `{"messages": [{"role": "user", "content": ""}, `+second+`]}`, "messages[1]"+message)
		},
		EntryDescription("%s%.0s"),
		Entry(nil, `"Hi"`, " must be an object"),
		Entry(nil, `{"content": "Hi"}`, ".role must be one of"),
		Entry(nil, `{"role": "User", "content": "Hi"}`, ".role must be one of"),
		Entry(nil, `{"role": "user", "content": null}`, ".content must be a string"),
		Entry(nil, `{"role": "user", "content": ["Hi"]}`, ".content[0].type must be"),
		Entry(nil, `{"role": "user", "content": [{"type": "image_url"}]}`, `.content[0] has type "image_url"`),
		Entry(nil, `{"role": "user", "content": [{"type": "text"}]}`, ".content[0].text must be"),
		Entry(nil, `{"role": "assistant", "reasoning": 1}`, ".reasoning must be a string"),
		Entry(nil, `{"role": "assistant", "tool_calls": {}}`, ".tool_calls must be a list"),
		Entry(nil, `{"role": "assistant", "tool_calls": [1]}`, ".tool_calls[0].function.name"),
		Entry(nil, calling+`"{oops"}}]}`, ".tool_calls[0].function.arguments cannot be read as JSON"),
		Entry(nil, calling+`"[1]"}}]}`, ".tool_calls[0].function.arguments must hold a JSON object"),
	)
})

var _ = Describe("Load", func() {
	const namedList = `{"chat_template": [{"name": "rag", "template": "{%"}, {"name": "tool_use", "template": "B"}, {"name": "default", "template": "A"}]}`

	DescribeTable("picks the templates as transformers does",
		func(ctx SpecContext, model files, plain, withTools string) {
			template := must(load(modelFolder("gpt2", model)))
			Expect(template.Render(ctx, []byte(hello))).To(Equal(plain))
			Expect(template.Render(ctx, []byte(helloWithTools))).To(Equal(withTools))
		},
		Entry("a string", files{"tokenizer_config.json": `{"chat_template": "A"}`}, "A", "A"),
		Entry("a named list", files{"tokenizer_config.json": namedList}, "A", "B"),
		Entry("a file first", files{"tokenizer_config.json": namedList, "chat_template.jinja": "C\n"}, "C", "C"),
		Entry("settings with a byte order mark", files{"tokenizer_config.json": "\uFEFF" + namedList}, "A", "B"),
		Entry("a file whose byte order mark stays, as in transformers", files{"chat_template.jinja": "\uFEFFC"}, "\uFEFFC", "\uFEFFC"),
		Entry("two files", files{"chat_template.jinja": "C", "additional_chat_templates/tool_use.jinja": "D"}, "C", "D"),
	)

	It("finds both templates of a GGUF file", func(ctx SpecContext) {
		template := must(load("../tokenizer/testdata/qwen2.gguf"))
		Expect(template.Render(ctx, []byte(hello))).To(Equal("default <|endoftext|>"))
		Expect(template.Render(ctx, []byte(helloWithTools))).To(Equal("tool_use <|endoftext|>"))
	})

	It("recognizes a base model", func() {
		Expect(load(modelFolder("gpt2", files{}))).Error().To(MatchError(chat.ErrNoTemplate))
		Expect(load(modelFolder("gpt2", files{"tokenizer_config.json": `{"chat_template": null}`}))).Error().To(MatchError(chat.ErrNoTemplate))
		Expect(load("../tokenizer/testdata/gpt2.gguf")).Error().To(MatchError(chat.ErrNoTemplate))
	})

	DescribeTable("refuses",
		func(model files, message string) {
			Expect(load(modelFolder("gpt2", model))).Error().To(MatchError(ContainSubstring(message)))
		},
		Entry("a broken template", files{"chat_template.jinja": "\n{% if x %}"}, "chat template: line 2: expected endif"),
		Entry("one in UTF-16", files{"chat_template.jinja": "\xff\xfeC\x00"}, "chat_template.jinja is not UTF-8 text"),
		Entry("a number", files{"tokenizer_config.json": `{"chat_template": 1}`}, "neither a string nor a list"),
		Entry("a list with no default", files{"tokenizer_config.json": `{"chat_template": []}`}, `named "default"`),
	)
})

var _ = Describe("Markers", func() {
	It("has the tokens and paired tags of a ChatML format, but no placeholder or HTML", func() {
		Expect(turnsTemplate().Format()).To(And(
			HaveField("Markers", []string{
				"</result>", "</think>", "</tool_call>", "</toolbox>", "<result>", "<think>", "<tool_call>", "<toolbox>",
				"<|endoftext|>", "<|im_end|>", "<|im_start|>", "<|late|>",
			}),
			HaveField("Roles", []string{"assistant", "system", "user"}),
		))
	})

	It("has the role words as the template writes them", func() {
		format := headersTemplate().Format()
		Expect(format.Roles).To(Equal([]string{"assistant", "ipython", "system", "user"}))
		Expect(format.Markers).To(ContainElements("[TOOLS]", "[/TOOLS]", "<|eot_id|>"))
	})

	It("leaves out added tokens that are words or whitespace, and comments", func() {
		Expect(withTemplate("options", "{# <|note|> #}").Format().Markers).To(Equal([]string{"<both>", "<left>", "<right>", "<|endoftext|>", "<|late|>"}))
	})

	It("finds SmolLM2's", func() {
		format := asset("models/SmolLM2-135M-Instruct-Q8_0.gguf")().Format()
		Expect(format.Markers).To(And(HaveLen(17), ContainElements("<|im_start|>", "<|im_end|>", "<|endoftext|>")))
		Expect(format.Roles).To(Equal([]string{"assistant", "system", "tool", "user"}))
	})
})
