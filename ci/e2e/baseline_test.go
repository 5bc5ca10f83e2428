package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

var _ = Specify("a baseline of llama.cpp, with questions that today's tasks would not ask, passes it and fails a wrong RoPE base", func(ctx context.Context) {
	folder := exportedCanary(ctx)
	baseline, dated := filepath.Join(folder, "base.jsonl"), filepath.Join(folder, "dated.jinja")
	serve := func(flags ...string) string {
		server := servers.Llama{Program: testassets.Need("llama/bin/llama-server"), Weights: filepath.Join(folder, "canary.gguf"), Threads: 1, Flags: flags}
		return started(server.Start(ctx)).URL()
	}
	edit := func(pattern, with string) {
		GinkgoHelper()
		Expect(read(baseline)).To(MatchRegexp(pattern))
		Expect(os.WriteFile(baseline, regexp.MustCompile(pattern).ReplaceAll([]byte(read(baseline)), []byte(with)), 0o600)).To(Succeed())
	}
	compare := func(url string) outcome { return run(ctx, url, "--filter", "fidelity/short", "--reference", baseline) }

	healthy := serve()
	run(ctx, healthy, "--filter", "fidelity/short", "--seed", "5", "--save-baseline", baseline)
	edit(`"seed":5`, `"seed":1`)
	edit(`"digest":"\w+"`, `"digest":"other"`)
	again := compare(healthy)
	again.expectPass()
	Expect(again.Stdout).NotTo(ContainSubstring("not in the baseline"))

	template := `{% set year = strftime_now("%Y") %}` + gjson.Get(read(folder, "tokenizer_config.json"), "chat_template").Str
	Expect(os.WriteFile(dated, []byte(template), 0o600)).To(Succeed())
	broken := serve("--rope-freq-base", "10000", "--jinja", "--chat-template-file", dated)
	edit(`"day_ends":"\d+`, `"day_ends":"2996`)
	compare(broken).expectFailure("fidelity", "stray")

	By("doubting the same replies on another day, as the template reads the clock")
	edit(`"day_ends":"\d+`, `"day_ends":"2001`)
	later := compare(broken)
	Expect(later.Code).To(Equal(3))
	Expect(later.Stdout).To(ContainSubstring("the chat template prints the date"))
})
