package mockedservers_test

import (
	"context"
	"net/http"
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
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

func TestDialects(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Dialects")
}

func startEngine(ctx context.Context, fault string) string {
	GinkgoHelper()
	server, err := engine.Start(ctx, engine.Options{Weights: canary.Name, Threads: 1, NGram: true, Fault: fault})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server.URL()
}

// outcome is what a run gave, with each result under its case and its check.
type outcome struct {
	results map[string]oracles.Result
	// alarms are the results that are worse than a pass.
	alarms  []string
	flushes []history.Flush
}

func run(ctx context.Context, url, reference string, filters ...string) outcome {
	GinkgoHelper()
	all, err := scenarios.Load("all", nil, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	options := runner.Options{Targets: []runner.Target{{URL: url, Declared: history.Declared{Dedicated: true}}}, ReferenceURL: reference, Seed: 1, Dir: filepath.Join(GinkgoT().TempDir(), "run")}
	options.Cases, err = scenarios.Select(all, filters, nil)
	Expect(err).NotTo(HaveOccurred())
	o := outcome{results: map[string]oracles.Result{}}
	options.Observe = func(event history.Event, _ []oracles.Result) {
		if event.Exchange != nil && event.Exchange.Flush != "" {
			o.flushes = append(o.flushes, event.Exchange.Flush)
		}
	}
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
	DescribeTable("a server with ids, scoring, counts of drafts and a flush has them all used",
		func(ctx context.Context, speak func(string) dialect, cacheHit oracles.Verdict, defects []string) {
			url := startEngine(ctx, "")
			o := run(ctx, speak(url).serve(url), url, "cache/short", flushing, "logprobs/prose", "logprobs/wide", "tool-delta/one", "sampler/min_p", drafting)
			Expect(o.alarms).To(ConsistOf(defects))
			Expect(o.results).To(And(have("cache/short cache-hit", cacheHit), have("logprobs/prose same-prefill", oracles.Pass), have(drafting+" steady-drafts", oracles.Pass)))
			Expect(o.results).To(HaveKeyWithValue(flushing+" deterministic", HaveField("Notes", BeEmpty())))
			Expect(o.results).To(HaveKeyWithValue("tool-delta/one tool-calls", HaveField("Notes", BeEmpty())))
			Expect(o.flushes).To(HaveEach(history.Emptied))
		},
		Entry("vLLM", vLLM, oracles.Skipped, []string{}),
		Entry("SGLang, whose entries have the wrong bytes for a part of a character", sgLang, oracles.Pass, []string{"logprobs/wide sound-logprobs"}),
	)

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

	It("vLLM shows by its counters that drafts are no longer accepted", Label("nightly"), func(ctx context.Context) {
		url := startEngine(ctx, "poison-after-long-prompt")
		const long = "degeneration/plain/tokens=6500"
		Expect(run(ctx, vLLM(url).serve(url), "", long).results).To(have(long+" steady-drafts", oracles.Fail))
	})

	It("vLLM is not asked for a flush by cases that have none", func(ctx context.Context) {
		url := startEngine(ctx, "")
		d, flushed := vLLM(url), make(chan bool, 100)
		d.routes["POST /reset_prefix_cache"] = func(http.ResponseWriter, *http.Request) { flushed <- true }
		Expect(run(ctx, d.serve(url), "", "logprobs/drafted").alarms).To(BeEmpty())
		Expect(flushed).To(BeEmpty())
	})
})
