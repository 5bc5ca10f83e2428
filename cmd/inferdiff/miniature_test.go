package main

import (
	"bytes"
	"context"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("miniature", func() {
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
	succeed := func(ctx context.Context, args ...string) string {
		GinkgoHelper()
		code, output := command(ctx, args...)
		Expect(code).To(Equal(exitPass), output)
		return output
	}

	It("writes a sound folder, says how to serve it, and overwrites nothing", func(ctx context.Context) {
		output := succeed(ctx, "miniature", "canary", "my model")
		Expect(output).To(ContainSubstring("llama-server --model '" + here + "/my model/miniature.gguf' --jinja"))
		Expect(succeed(ctx, "miniature", "canary", "my model")).To(Equal(output))
		succeed(ctx, "weights", "my model")
		succeed(ctx, "weights", "my model/miniature.gguf")

		code, output := command(ctx, "miniature", "canary", "my model", "--seed", "1")
		Expect([]any{code, output}).To(HaveExactElements(exitBadInput, ContainSubstring("is in the way")))
		code, output = command(ctx, "miniature", "my model/miniature.gguf", "other")
		Expect([]any{code, output}).To(HaveExactElements(exitBadInput, ContainSubstring("name the model's hub id or its folder")))
	})

	It("says that the MTP head is left out, and asks servers for no more context than the model has", func(ctx context.Context) {
		Expect(os.CopyFS("model", canary.Hybrid())).To(Succeed())
		config, err := os.ReadFile("model/config.json")
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile("model/config.json", bytes.ReplaceAll(config, []byte("10240"), []byte("2048")), 0o600)).To(Succeed())
		Expect(succeed(ctx, "miniature", "model", "mini")).To(And(ContainSubstring("no MTP head"), ContainSubstring("--max-model-len 2048\n")))
	})

	It("is known to run, which skips what needs a skill, and fails other weights", func(ctx context.Context) {
		succeed(ctx, "miniature", "canary", "mini")
		succeed(ctx, "miniature", "canary", "other", "--seed", "1")
		server, err := engine.Start(ctx, engine.Options{Weights: "mini", Threads: 1})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		run := []string{"run", server.URL(), "--threads", "1", "--device", "cpu", "--filter", "*/short", "--weights"}
		Expect(succeed(ctx, append(run, "mini/miniature.gguf")...)).To(ContainSubstring("a miniature has none"))
		code, output := command(ctx, append(run, "other")...)
		Expect([]any{code, output}).To(HaveExactElements(exitFail, ContainSubstring("stray from the reference")))
	})

	DescribeTable("refuses", func(ctx context.Context, config, message string) {
		Expect(os.WriteFile("config.json", []byte(config), 0o600)).To(Succeed())
		code, output := command(ctx, "miniature", ".", "out")
		Expect([]any{code, output}).To(HaveExactElements(exitBadInput, ContainSubstring(message)))
		Expect("out").NotTo(BeAnExistingFile())
	},
		Entry("settings that are cut short", `{"model_type"`, "config.json: "),
		Entry("no settings", `null`, "model_type is missing"),
		Entry("an unknown architecture", `{"model_type": "mamba"}`, `architecture "mamba" is not supported`),
		Entry("no tokenizer", `{"model_type": "llama", "vocab_size": 9, "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}`, "tokenizer.json"),
	)
})
