package reduce_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/commands/reduce"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/runner"
)

// verdictOf is what the exit code says of a scenario file, with the results behind it.
func verdictOf(ctx context.Context, target runner.Target, path string) (oracles.Verdict, []oracles.Result) {
	GinkgoHelper()
	ran, err := runner.Run(ctx, runner.Options{Targets: []runner.Target{target}, Cases: casesOf("", []string{path}), Seed: 2, Dir: filepath.Join(GinkgoT().TempDir(), "run")})
	Expect(err).NotTo(HaveOccurred())
	return oracles.Overall(ran.Results), ran.Results
}

const withWeights, withoutWeights = true, false

const many = 100

var nightly = Label("nightly")

var _ = DescribeTable("The reduced scenario fails on the faulty engine and passes on the healthy one, for",
	func(ctx context.Context, fault, name string, weights bool, requests int) {
		target := runner.Target{Name: "engine", Start: starter(fault)}
		if weights {
			target.ReferenceURL = running(ctx, "")
		}
		options, failure := run(ctx, target, casesOf("all", nil, name))
		Expect(failure.Case).NotTo(BeNil())
		// A failure that only a rate shows takes hundreds of long trials to shrink. A few show that its scenario is sound.
		r, err := reduce.Run(ctx, reduce.Options{Failure: failure, Run: options, Patience: 3, Trials: map[bool]int{true: 7, false: 40}[requests == many]})
		Expect(err).NotTo(HaveOccurred())
		path := saved(r)[0]
		scenario, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		GinkgoWriter.Printf("%.4000s", scenario)
		verdict, results := verdictOf(ctx, target, path)
		Expect(verdict).To(Equal(oracles.Fail), "%+v", results)

		target.Start = func(ctx context.Context, _ io.Writer) (runner.Server, error) {
			return start(ctx, engine.Options{NGram: true})
		}
		verdict, results = verdictOf(ctx, target, path)
		Expect(verdict).To(Equal(oracles.Pass), "%+v", results)
		Expect(slices.ContainsFunc(results, func(r oracles.Result) bool { return r.Verdict == oracles.Skipped })).To(BeFalse())
		provenToPass := r.Fixed.Verdict == oracles.Pass
		Expect(provenToPass).To(Equal(weights))
		Expect(r.After.Requests).To(BeNumerically("<=", requests))
	},
	EntryDescription("%s in %s (weights: %t, at most %d requests)"),
	Entry(nil, "tool-controls-ignored", "tool-choice-forced/named", withWeights, 2),
	Entry(nil, "stop-not-held", "stop/inside", withoutWeights, 2),
	Entry(nil, "eos-in-bonus", "eos-overrun/easy/plain", withoutWeights, 1),

	Entry(nil, nightly, "tool-controls-ignored", "tool-choice-forced/required", withoutWeights, 2),
	Entry(nil, nightly, "tool-controls-ignored", "tool-choice/single", withWeights, 2),
	Entry(nil, nightly, "tool-controls-ignored", "tool-choice/single", withoutWeights, 2),
	Entry(nil, nightly, "stop-not-held", "stop/inside", withWeights, 2),
	Entry(nil, nightly, "eos-on-reject", "eos-overrun/misleading/stream", withWeights, 1),
	Entry(nil, nightly, "spec-skips-parser", "tool-leakage/short", withWeights, 1),
	Entry(nil, nightly, "think-leak", "tool-leakage/short", withoutWeights, 2),
	Entry(nil, nightly, "tree-mask", "tool-loss/tokens=400/tools=2", withoutWeights, many),
	Entry(nil, nightly, "stale-kv", "greedy-determinism/repeat", withWeights, 3),
	Entry(nil, nightly, "stale-kv", "greedy-determinism/repeat", withoutWeights, 3),
	Entry(nil, nightly, "nan-weights", "corrupted-weights/short", withoutWeights, 1),
	Entry(nil, nightly, "hidden-penalty", "fidelity/short", withWeights, 5),
	Entry(nil, nightly, "greedy-after-first", "sampler-distribution/alone", withWeights, many),
	Entry(nil, nightly, "top-k-ignored", "sampler/top_k", withoutWeights, many),
	Entry(nil, nightly, "empty-choices", "frame/choices", withoutWeights, 2),
	Entry(nil, nightly, "merged-calls", "tool-delta/two", withoutWeights, 2),
	Entry(nil, nightly, "trimmed-arguments", "tool-args/first", withWeights, 1),
	Entry(nil, nightly, "length-as-stop", "finish/text", withoutWeights, 3),
	Entry(nil, nightly, "reasoning-as-content", "channel/after-result", withWeights, 2),
	Entry(nil, nightly, "cap-per-block", "budget/max_tokens", withoutWeights, 1),
	Entry(nil, nightly, "split-characters", "detok/logprobs=false", withoutWeights, 2),
	Entry(nil, nightly, "cached-not-counted", "usage/first", withoutWeights, 2),
	Entry(nil, nightly, "draft-logprobs", "logprobs/drafted", withWeights, 1),
	Entry(nil, nightly, "grammar-never-starts", "schema/object", withWeights, 2),
	Entry(nil, nightly, "grammar-never-starts", "schema/object", withoutWeights, 2),
	Entry(nil, nightly, "squeezed-spaces", "prompt/text", withWeights, 1),
	Entry(nil, nightly, "middle-dropped", "input-loss/tokens=2000", withWeights, many),
	Entry(nil, nightly, "block-boundary", "length/consecutive", withoutWeights, many),
	Entry(nil, nightly, "match-rounded-up", "cache/short", withWeights, 3),
)

var _ = It("A reduced scenario gets the control that its case lacked, and without which it could not pass", func(ctx context.Context) {
	r, err := reduced(ctx, runner.Target{URL: running(ctx, "tool-controls-ignored")}, written(`name: forced
steps:
  - request:
      messages: [{role: user, content: "What is 2+2?"}]
      tools: [{type: function, function: {name: get_time, description: Get the current time., parameters: {type: object, properties: {}, required: []}}}]
      tool_choice: required
      temperature: 0
      max_tokens: 400
checks: [tool-choice]`))
	Expect(err).NotTo(HaveOccurred())
	verdict, results := verdictOf(ctx, runner.Target{URL: running(ctx, "")}, saved(r)[0])
	Expect(verdict).To(Equal(oracles.Pass), "%+v", results)
})
