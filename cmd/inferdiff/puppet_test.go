package main

import (
	"context"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
)

var _ = Describe("puppet", func() {
	var here string
	BeforeEach(func() {
		here = GinkgoT().TempDir()
		GinkgoT().Chdir(here)
	})
	command := func(ctx context.Context, args ...string) (code int, output string) {
		var out strings.Builder
		code = execute(ctx, args, &out, &out)
		return code, out.String()
	}

	It("writes a sound folder, says how to serve it, and overwrites nothing", func(ctx context.Context) {
		code, output := command(ctx, "puppet", "canary", "my model")
		Expect(code).To(Equal(exitPass), output)
		Expect(output).To(And(
			ContainSubstring("llama-server --model '"+here+"/my model/puppet.gguf' --jinja"),
			ContainSubstring("vllm serve '"+here+"/my model' --reasoning-parser qwen3 --tool-call-parser hermes"),
			ContainSubstring("Serve it with Ollama:"),
			ContainSubstring("inferdiff run URL --weights '"+here+"/my model'"),
		))
		code, again := command(ctx, "puppet", "canary", "my model")
		Expect([]any{code, again}).To(Equal([]any{exitPass, output}))
		for _, weights := range []string{"my model", "puppet"} {
			code, output = command(ctx, "weights", weights)
			Expect(code).To(Equal(exitPass), output)
		}

		Expect(os.WriteFile("my model/config.json", []byte("mine"), 0o600)).To(Succeed())
		code, output = command(ctx, "puppet", "canary", "my model")
		Expect([]any{code, output}).To(HaveExactElements(exitBadInput, ContainSubstring("is in the way")))
		Expect(os.ReadFile("my model/config.json")).To(BeEquivalentTo("mine"))
	})

	DescribeTable("takes a template", func(ctx context.Context, save func(string) string) {
		const template = "{% for m in messages %}é{{ m.content }}{{ m.tool_calls }}<|over|>{% endfor %}"
		writeFile("saved.jinja", save(template))
		code, output := command(ctx, "puppet", "canary", "out", "--template", "saved.jinja")
		Expect(code).To(Equal(exitPass), output)
		Expect(read("out/chat_template.jinja")).To(Equal(template))
	},
		Entry("with a byte order mark", func(text string) string { return "\uFEFF" + text }),
		Entry("in UTF-16", inUTF16(unicode.LittleEndian)),
	)

	DescribeTable("refuses", func(ctx context.Context, args, message string) {
		for name, content := range map[string]string{
			"plain.jinja": "{% for m in messages %}{{ m.content }}{% endfor %}", "broken.jinja": "{% for", "empty.jinja": "",
			"quoted.jinja":   `"{{ messages }}\n"`,
			"tokenizer.json": `{"pre_tokenizer": {"type": "ByteLevel"}, "model": {"vocab": {"a": 0}, "merges": []}}`,
		} {
			Expect(os.WriteFile(name, []byte(content), 0o600)).To(Succeed())
		}
		code, output := command(ctx, append([]string{"puppet"}, strings.Fields(args)...)...)
		Expect([]any{code, output}).To(HaveExactElements(exitBadInput, ContainSubstring(message)))
		Expect("out").NotTo(BeAnExistingFile())
	},
		Entry("a model with no template", ". out", "no chat template, so name one with --template"),
		Entry("a template with no calls", "canary out --template plain.jinja", "cannot write a tool call"),
		Entry("a malformed template", "canary out --template broken.jinja", "chat template: "),
		Entry("an empty template", "canary out --template empty.jinja", "is empty"),
		Entry("a template that is still a JSON string", "canary out --template quoted.jinja", "is JSON, not Jinja"),
		Entry("a template that is not there", "canary out --template gone.jinja", "gone.jinja"),
		Entry("a model that is not there", "./gone out", "gone"),
	)
})
