package e2e_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/config"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

// servingCanary starts a server of servers/inferdiff.yaml for several runs to share, and returns its URL.
func servingCanary(ctx context.Context, name, flags string) string {
	GinkgoHelper()
	testassets.Need(name)
	folder := exportedCanary(ctx)
	for variable, value := range (settings{"MODEL": folder, "CONTEXT": "1024", "FLAGS": flags}) {
		GinkgoT().Setenv(variable, value)
	}
	file, err := config.Load(serverFile("inferdiff.yaml"))
	Expect(err).NotTo(HaveOccurred())
	target, err := file.Lookup(name)
	Expect(err).NotTo(HaveOccurred())
	server, err := target.Launch.Start(ctx, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	return server.URL()
}

var _ = DescribeTable("A healthy engine passes and one with a hidden penalty fails, by the scoring route of", Label("nightly"), slow,
	func(ctx context.Context, server string) {
		reference := servingCanary(ctx, server, "")
		scored := func(fault string) outcome {
			GinkgoHelper()
			o := run(ctx, canaryWith(ctx, fault), "--reference", reference, "--filter", "fidelity/short")
			Expect(read(o.dir, "history.jsonl")).To(ContainSubstring(`"source":%q`, history.FromIDs))
			return o
		}
		scored("").expectPass()
		scored("hidden-penalty").expectFailure("fidelity", "look at the sampler")
	},
	Entry(nil, "vllm"), Entry(nil, "sglang"),
)

// The interpreted drafter makes each token twenty times as dear, so this server runs no more than these.
var _ = It("vLLM obeys min_p and logit_bias under speculation, and its drafts are counted", Label("nightly"), slow, func(ctx context.Context) {
	url := servingCanary(ctx, "vllm", `--speculative-config {"method":"ngram","num_speculative_tokens":4,"prompt_lookup_max":4}`)
	cases := []string{"sampler/min_p", "sampler/logit_bias"}
	o := run(ctx, url, append(only(cases), "--suite", "contract")...)
	Expect(o.cases("pass")).To(ConsistOf(cases))
	Expect(read(o.dir, "history.jsonl")).To(MatchRegexp(`"drafts":\{"proposed":[1-9]`))
})
