package e2e_test

import (
	"context"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// graniteModelfile writes a Modelfile with the sentences that the model's own chat template sets.
func graniteModelfile(weights string) string {
	GinkgoHelper()
	modelfile := strings.ReplaceAll(read("testdata/granite.Modelfile"), "${weights}", weights)
	template := read(testassets.Need("models/granite-4.0-350m"), "chat_template.jinja")
	for _, set := range regexp.MustCompile(`set (\w+) = '(.*)'`).FindAllStringSubmatch(template, -1) {
		modelfile = strings.ReplaceAll(modelfile, "${"+set[1]+"}", strings.NewReplacer(`\n`, "\n", `\"`, `"`).Replace(set[2]))
	}
	Expect(modelfile).NotTo(ContainSubstring("${"))
	return write(GinkgoT().TempDir(), "Modelfile", modelfile)
}

var _ = Describe("Granite", Label("nightly"), slow, func() {
	var weights string
	BeforeEach(func() { weights = testassets.Need("models/granite-4.0-350m-Q8_0.gguf") })

	// Its template adds about 150 tokens to a prompt with tools.
	passes := func(ctx context.Context, url string, cases []string, flags ...string) {
		GinkgoHelper()
		o := run(ctx, url, slices.Concat(only(cases), []string{"--max-prompt-tokens", "1024"}, flags)...)
		o.expectPass()
		Expect(o.cases("pass")).To(ConsistOf(cases))
	}
	toolCases := []string{"tool-leakage/short", "tool-loss/tokens=400/tools=2"}

	It("passes fidelity and the tool cases on llama.cpp, and those with no reference too", func(ctx context.Context) {
		url := llama(ctx, weights)
		passes(ctx, url, append([]string{"fidelity/short", "tool-leakage/two-calls"}, toolCases...), "--weights", weights)
		passes(ctx, url, toolCases)
	})

	It("passes them on Ollama, given a template that matches its own", func(ctx context.Context) {
		server := servers.Ollama{Program: testassets.Need("ollama/bin/ollama"), Modelfile: graniteModelfile(weights), ContextLength: 2048, Threads: threads}
		passes(ctx, started(server.Start(ctx)).URL(), append([]string{"fidelity/no-system"}, toolCases...), "--weights", weights)
	})

	// The model's own is 0.263, and Granite 3's is 0.22.
	It("fails fidelity on llama.cpp with another Granite's residual scale", func(ctx context.Context) {
		url := llama(ctx, weights, "--override-kv", "granite.residual_scale=float:0.22")
		run(ctx, url, "--weights", weights, "--filter", "fidelity/short").expectFailure("fidelity", "look at the forward pass")
	})
})
