package runner_test

import (
	"context"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/runner"
)

var _ = Describe("A reference that runs layer by layer", func() {
	const twoKinds = `
name: s
matrix: {system: [true, false]}
needs: reference
rounds: 64
steps: [{task: prose, system: $system, logprobs: true, request: {temperature: 0, max_tokens: 20}}]
checks: [fidelity]`
	var (
		sweeps  atomic.Int64
		onSweep func()
	)
	BeforeEach(func() { onSweep = func() {} })
	layered := func(ctx context.Context, target, scenario string, filters ...string) runner.Options {
		options := optionsFor(&mockserver.Server{Server: &httptest.Server{URL: target}}, scenario, filters...)
		sweeps.Store(0)
		options.ReferenceURL = serve(ctx, engine.Options{Weights: canary.Name, LayerByLayer: true, Scoring: func(_ string, done, _ int64) {
			if done == 0 {
				sweeps.Add(1)
				onSweep()
			}
		}})
		return options
	}

	It("scores the replies of several cases in one sweep, for the verdicts that it gives in memory", func(ctx context.Context) {
		target := serve(ctx, engine.Options{Weights: canary.Name})
		outcome := run(ctx, layered(ctx, target, twoKinds))
		Expect(outcome.Run.Reference.OnlyScores).To(BeTrue())
		Expect(byCase(outcome)).To(And(HaveLen(2), HaveEach(HavePrefix("pass: 16 of 16")), Equal(byCase(run(ctx, optionsWithEngine(ctx, target, canary.Name, twoKinds))))))
		Expect(sweeps.Load()).To(BeEquivalentTo(1))
	})

	It("finds a fault, and what it is", func(ctx context.Context) {
		target := serve(ctx, engine.Options{Weights: canary.Name, Fault: "rope-base"})
		Expect(byCase(run(ctx, layered(ctx, target, twoKinds)))).To(HaveEach(And(HavePrefix("fail"), ContainSubstring("follow a RoPE base of about"))))
		Expect(sweeps.Load()).To(BeNumerically("<=", 8), "one for the replies, and a few to name the cause")
	})

	It("scores what it has gathered when the rounds run out", func(ctx context.Context) {
		target := serve(ctx, engine.Options{Weights: canary.Name})
		options := layered(ctx, target, twoKinds)
		options.Cases = options.Cases[:1]
		options.Cases[0].Rounds = 5
		Expect(byCase(run(ctx, options))).To(HaveEach(HavePrefix("inconclusive: 0 of 5 prompts stray")))
	})

	It("can be interrupted in a sweep, and resumed", func(ctx context.Context) {
		options := layered(ctx, serve(ctx, engine.Options{Weights: canary.Name}), twoKinds)
		interrupted, interrupt := context.WithCancel(ctx)
		defer interrupt()
		onSweep = interrupt
		outcome, err := runner.Run(interrupted, options)
		Expect(err).To(MatchError(ContainSubstring("interrupted")))
		Expect(byCase(outcome)).To(HaveEach(HavePrefix("error")))

		options.Resume = true
		Expect(byCase(run(ctx, options))).To(HaveEach(HavePrefix("pass")))
	})

	It("does not take over a run whose checks count on the reference's own replies", func(ctx context.Context) {
		target := serve(ctx, engine.Options{Weights: canary.Name})
		options := optionsWithEngine(ctx, target, canary.Name, twoKinds)
		interrupted, interrupt := context.WithCancel(ctx)
		defer interrupt()
		options.Observe = func(history.Event, []oracles.Result) { interrupt() }
		_, err := runner.Run(interrupted, options)
		Expect(err).To(MatchError(ContainSubstring("interrupted")))

		options.Resume, options.ReferenceURL = true, layered(ctx, target, twoKinds).ReferenceURL
		_, err = runner.Run(ctx, options)
		Expect(err).To(MatchError(ContainSubstring("a reference that fitted the memory")))
	})

	It("fails no case of the core suite on a healthy server", Label("nightly"), func(ctx context.Context) {
		outcome := run(ctx, layered(ctx, serve(ctx, engine.Options{Weights: canary.Name}), ""))
		Expect(outcome.Results).To(HaveEach(HaveField("Verdict", BeElementOf(oracles.Pass, oracles.Skipped))))
		Expect(byCase(outcome)).To(HaveKeyWithValue("fidelity/very-long", HavePrefix("pass")))
	})
})
