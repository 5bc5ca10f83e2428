package mockedservers_test

import (
	"context"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

func TestDialects(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Dialects")
}

func startEngine(ctx context.Context, fault string) string {
	GinkgoHelper()
	return startEngineOn(ctx, canary.Name, fault)
}

func startEngineOn(ctx context.Context, model, fault string) string {
	GinkgoHelper()
	server, err := engine.Start(ctx, engine.Options{Weights: model, Threads: 1, NGram: true, Fault: fault})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server.URL()
}

// outcome is what a run gave, with each result under its case and its check.
type outcome struct {
	results map[string]oracles.Result
	// alarms are the results that are worse than a pass.
	alarms []string
}

func run(ctx context.Context, url, reference string, filters ...string) outcome {
	GinkgoHelper()
	return runOn(ctx, canary.Name, url, reference, filters...)
}

func runOn(ctx context.Context, model, url, reference string, filters ...string) outcome {
	GinkgoHelper()
	load := scenarios.Load
	if model == puppet.Name {
		load = scenarios.LoadForPuppet
	}
	all, err := load("all", nil, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	options := runner.Options{Targets: []runner.Target{{URL: url, Declared: history.Declared{Dedicated: true}}}, ReferenceURL: reference, Seed: 1, Dir: filepath.Join(GinkgoT().TempDir(), "run")}
	options.Cases, err = scenarios.Select(all, filters, nil)
	Expect(err).NotTo(HaveOccurred())
	o := outcome{results: map[string]oracles.Result{}}
	live, err := runner.Run(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	Expect(judge.Stored(live.Dir)).To(HaveField("Results", live.Results))
	for _, result := range live.Results {
		key := result.Case + " " + result.Oracle
		if o.results[key] = result; result.Verdict.Outranks(oracles.Pass) {
			o.alarms = append(o.alarms, key)
		}
	}
	return o
}

func have(key string, verdict oracles.Verdict) types.GomegaMatcher {
	return HaveKeyWithValue(key, HaveField("Verdict", verdict))
}

const drafting, flushing = "degeneration/plain/tokens=400", "poison/error"

var _ = BeforeEach(func() {
	GinkgoT().Setenv("INFERDIFF_API_KEY", "")
	GinkgoT().Setenv("OPENAI_API_KEY", "")
})

var _ = Describe("a mock derived from", func() {
	It("SGLang has its ids, scores and counts of drafts used", func(ctx context.Context) {
		url := startEngine(ctx, "")
		o := run(ctx, sgLang(url).serve(url), url, "logprobs/prose", drafting)
		Expect(o.alarms).To(BeEmpty())
		Expect(o.results).To(And(have("logprobs/prose same-prefill", oracles.Pass), have(drafting+" steady-drafts", oracles.Pass)))
	})

	DescribeTable("a small server fails for its defects alone",
		func(ctx context.Context, speak func(string) dialect, more string, defects []string) {
			url := startEngine(ctx, "")
			o := run(ctx, speak(url).serve(url), url, "cache/short", flushing, "usage/first", more)
			Expect(o.alarms).To(ConsistOf(defects))
			Expect(o.results).To(HaveKeyWithValue("cache/short same-prefill", HaveField("Lacks", history.FeatureScoring)))
			Expect(o.results).To(HaveKeyWithValue(flushing+" deterministic", HaveField("Notes", ConsistOf(ContainSubstring("could not be flushed")))))
		},
		Entry("oMLX", oMLX, "tool-delta/one", []string{}),
		Entry("Lucebox, whose streams never say length", lucebox, "tool-delta/one", []string{"usage/first finish-reason"}),
		Entry("quant.cpp, which never says it", quantCpp, "sampler/logit_bias", []string{"usage/first finish-reason"}),
	)

	It("SGLang shows a stale cache by its own scores, with no reference", func(ctx context.Context) {
		url := startEngine(ctx, "stale-kv")
		Expect(run(ctx, sgLang(url).serve(url), "", "cache/short").results).To(have("cache/short same-prefill", oracles.Fail))
	})
})
