package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("canary export", func() {
	var folder string
	BeforeEach(func() { folder = filepath.Join(GinkgoT().TempDir(), "my model") })

	export := func(ctx context.Context) (code int, output string) {
		var out strings.Builder
		code = execute(ctx, []string{"canary", "export", folder}, &out, &out)
		return code, out.String()
	}

	It("lists what it wrote and how to serve it, and can be run again", func(ctx context.Context) {
		code, output := export(ctx)
		Expect(code).To(Equal(exitPass), output)
		for _, name := range []string{"Modelfile", "canary.gguf", "model.safetensors", "tokenizer.json", "draft/draft.gguf", "draft/config.json",
			"hybrid/hybrid.gguf", "hybrid/without-mtp.gguf", "hybrid/Modelfile", "hybrid/model.safetensors"} {
			Expect(output).To(ContainSubstring("  " + name + " "))
			Expect(filepath.Join(folder, name)).To(BeARegularFile())
		}
		Expect(output).To(ContainSubstring("llama-server --model '" + folder + "/canary.gguf'"))
		Expect(output).To(ContainSubstring("ollama create canary --file '" + folder + "/Modelfile'"))
		Expect(filepath.Glob(filepath.Join(folder, ".*"))).To(BeEmpty())

		Expect(os.Remove(filepath.Join(folder, "canary.gguf"))).To(Succeed())
		code, again := export(ctx)
		Expect([]any{code, again}).To(Equal([]any{exitPass, output}))
		Expect(filepath.Join(folder, "canary.gguf")).To(BeARegularFile())
	})

	It("says what to do about another version's export, and leaves it whole", func(ctx context.Context) {
		Expect(os.Mkdir(folder, 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(folder, "canary.gguf"), []byte("GGUF of old"), 0o600)).To(Succeed())
		code, output := export(ctx)
		Expect([]any{code, output}).To(HaveExactElements(exitBadInput, MatchRegexp("another version's canary .* load the new files into your server")))
		Expect(os.ReadDir(folder)).To(HaveLen(1))
	})

	DescribeTable("writes nothing if something else is in the way", func(ctx context.Context, name string) {
		Expect(os.Mkdir(folder, 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(folder, name), []byte("mine"), 0o600)).To(Succeed())
		code, output := export(ctx)
		Expect(code).To(Equal(exitBadInput))
		Expect(output).To(And(ContainSubstring(filepath.Join(folder, name)), ContainSubstring("is in the way")))
		Expect(os.ReadDir(folder)).To(HaveLen(1))
		Expect(os.ReadFile(filepath.Join(folder, name))).To(BeEquivalentTo("mine"))
	}, Entry("of a file", "tokenizer.json"), Entry("of a folder", "draft"))
})
