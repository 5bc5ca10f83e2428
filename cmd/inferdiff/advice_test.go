package main

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = Describe("Advice", func() {
	var dir string
	in := func(name string) string { return filepath.Join(dir, name) }
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		Expect(os.Mkdir(in("model"), 0o700)).To(Succeed())
		writeFile(in("model/config.json"), `{"model_type":"unheard_of","architectures":["UnheardOfForCausalLM"]}`)
		writeFile(in("model/tokenizer.json"), `{"model":{"type":"Unigram"},"added_tokens":[{"id":1,"content":"<over>","special":true}]}`)
		writeFile(in("model/chat_template.jinja"), `{% for m in messages %}{{ m.content }}<over>{% endfor %}`)
		writeFile(in("sum.yaml"), "format: 1\nname: sum\nsteps:\n  - request: {temperature: 0, messages: [{role: user, content: 2+3}]}\n"+
			"    answer: \"5\"\nchecks: [known-answer, fidelity, fits-distribution, whole-prompt, files-or-engine]\n")
	})
	serve := func() string { return mockserver.Start(mockserver.Script{Say: func(string) string { return "5" }}).URL }
	run := func(ctx context.Context, more ...string) transcript {
		Expect(os.RemoveAll(in("run"))).To(Succeed())
		return inferdiff(ctx, append([]string{"run", serve(), "--scenarios", in("sum.yaml"), "--filter", "sum", "--out", in("run")}, more...)...)
	}
	// said has the skips that the terminal leaves out, too.
	said := func(ctx context.Context, more ...string) string {
		shown := run(ctx, more...)
		results, err := os.ReadFile(in("run/results.json"))
		Expect(err).NotTo(HaveOccurred(), shown.Stderr)
		return shown.Stdout + string(results)
	}

	It("names the ways on when the engine refuses a model, and not when its name is mistyped", func(ctx context.Context) {
		writeFile(in("model/model.safetensors"), "\x38\x00\x00\x00\x00\x00\x00\x00"+`{"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}  1111`)
		Expect(run(ctx, "--weights", in("model"))).To(And(HaveField("Code", exitBadInput), HaveField("Stderr", And(
			MatchRegexp("(?i)unheard"), ContainSubstring("--reference"), ContainSubstring("baseline"), ContainSubstring("--files")))))
		Expect(run(ctx, "--weights", in("model"), "--files", in("model")).Stderr).To(And(ContainSubstring("--reference"), Not(ContainSubstring("--files"))))
		Expect(run(ctx, "--weights", in("mistyped"))).To(And(HaveField("Code", exitBadInput), HaveField("Stderr", Not(ContainSubstring("--reference")))))
	})

	It("asks for no flag that was given, nor for --weights after another", func(ctx context.Context) {
		Expect(said(ctx)).To(ContainSubstring("pass --weights"))
		Expect(said(ctx, "--files", in("model"))).To(And(ContainSubstring("pass --reference"), Not(MatchRegexp("--weights|pass --files"))))
		Expect(said(ctx, "--reference", serve())).To(And(ContainSubstring("pass --files"), Not(MatchRegexp("--weights|pass --reference"))))
	})
})
