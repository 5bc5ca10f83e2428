package main

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("The chat format", func() {
	// No table has this family, and the engine cannot run its tokenizer.
	const (
		tokenizer = `{"model":{"type":"Unigram"},"added_tokens":[{"id":1,"content":"<over>","special":true},{"id":2,"content":"<says>","special":true}]}`
		template  = `{% for m in messages %}<says>{{ m.role }}
{% if m.reasoning_content %}<muse>{{ m.reasoning_content }}</muse>{% endif %}{{ m.content }}<over>{% endfor %}`
	)
	var dir string
	in := func(name string) string { return filepath.Join(dir, name) }
	BeforeEach(func() {
		dir = GinkgoT().TempDir()
		Expect(os.Mkdir(in("model"), 0o700)).To(Succeed())
		writeFile(in("model/tokenizer.json"), tokenizer)
		writeFile(in("model/chat_template.jinja"), template)
		writeFile(in("sum.yaml"), "format: 1\nname: sum\nsteps:\n  - request: {temperature: 0, messages: [{role: user, content: 2+3}]}\n"+
			"    answer: \"5\"\nchecks: [known-answer, files-or-engine]\n")
	})
	run := func(ctx context.Context, reply string, more ...string) transcript {
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return reply }})
		Expect(os.RemoveAll(in("run"))).To(Succeed())
		return inferdiff(ctx, append([]string{"run", server.URL, "--scenarios", in("sum.yaml"), "--filter", "sum", "--out", in("run")}, more...)...)
	}
	stored := func() gjson.Result {
		data, err := os.ReadFile(in("run/run.json"))
		Expect(err).NotTo(HaveOccurred())
		return gjson.GetBytes(data, "targets.0.chat_format")
	}

	It("comes from a folder without weights, and judge needs that folder no more", func(ctx context.Context) {
		Expect(run(ctx, "5<over>").Code).To(BeZero())
		Expect(run(ctx, "<muse>It is 4 or 5.</muse>5", "--files", in("model")).Code).To(BeZero())
		Expect(run(ctx, "<muse>It is 4 or 5.</muse>4", "--files", in("model")).Code).NotTo(BeZero())
		Expect(run(ctx, "5<over>", "--files", in("model")).Code).To(Equal(exitFail))
		Expect(stored().Get("[end_of_turn,roles,tools,system]").Raw).To(MatchJSON(`[["<over>"], ["assistant", "system", "tool", "user"], false, true]`))

		Expect(os.RemoveAll(in("model"))).To(Succeed())
		Expect(inferdiff(ctx, "judge", in("run"))).To(And(HaveField("Code", exitFail), HaveField("Stdout", ContainSubstring(`the marker "<over>"`))))
	})

	It("keeps the markers of a template that cannot be rendered", func(ctx context.Context) {
		writeFile(in("model/chat_template.jinja"), "{% include 'other' %}")
		Expect(run(ctx, "5", "--files", in("model"))).To(And(HaveField("Code", 0), HaveField("Stderr", ContainSubstring("but not whether it has tools"))))
		Expect(stored().Get("tools").Exists()).To(BeFalse())
		Expect(run(ctx, "5<over>", "--files", in("model")).Code).To(Equal(exitFail))
	})

	It("is an error where it is all that --files could give", func(ctx context.Context) {
		writeFile(in("model/tokenizer.json"), "{")
		Expect(run(ctx, "5", "--files", in("model"))).To(And(HaveField("Code", exitBadInput), HaveField("Stderr", ContainSubstring("tokenizer.json"))))
	})

	It("is the same from the reference engine, a folder and a GGUF file", func(ctx context.Context) {
		Expect(inferdiff(ctx, "canary", "export", in("canary")).Code).To(BeZero())
		run(ctx, "5", "--weights", canary.Name)
		fromEngine := stored()
		Expect(fromEngine.Get("[tools,calls.0.open]").Raw).To(MatchJSON(`[true, "<tool_call>"]`))
		for _, files := range []string{"canary", "canary/canary.gguf"} {
			run(ctx, "5", "--files", in(files))
			Expect(stored().Raw).To(MatchJSON(fromEngine.Raw), files)
		}
	})
})
