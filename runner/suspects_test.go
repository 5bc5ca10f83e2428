package runner_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("A failure of fidelity", func() {
	fidelityOf := func(ctx context.Context, target string, logprobs bool, declared history.Declared) oracles.Result {
		scenario := fmt.Sprintf("name: s\nrounds: 64\nchecks: [fidelity]\nsteps: [{task: prose, logprobs: %t, request: {temperature: 0, max_tokens: 40}}]", logprobs)
		options := optionsWithEngine(ctx, target, canary.Name, scenario)
		options.Targets[0].Declared = declared
		return run(ctx, options).Results[0]
	}
	failure := func(summary OmegaMatcher) OmegaMatcher {
		return And(HaveField("Verdict", oracles.Fail), HaveField("Summary", summary))
	}

	It("names an undeclared cache, which passes once it is declared", func(ctx context.Context) {
		const cache = "q4_0"
		target := serve(ctx, engine.Options{Weights: canary.Name, KV: cache})
		Expect(fidelityOf(ctx, target, true, history.Declared{})).To(failure(ContainSubstring("--declare kv_cache=" + cache)))
		Expect(fidelityOf(ctx, target, true, history.Declared{KVCache: cache})).To(HaveField("Verdict", oracles.Pass))
	})

	DescribeTable("advises no declaration for a penalty", func(ctx context.Context, logprobs bool) {
		penalizing := mockserver.Rewriting(serve(ctx, engine.Options{Weights: canary.Name}), func(request []byte) ([]byte, error) {
			return sjson.SetBytes(request, "repetition_penalty", 1.3)
		})
		Expect(fidelityOf(ctx, penalizing, logprobs, history.Declared{})).To(failure(And(ContainSubstring("a penalty"), Not(ContainSubstring("--declare")))))
	}, Entry("with logprobs", true), Entry("or without", false))

	It("tells a wrong RoPE base from rounding", func(ctx context.Context) {
		wrongBase := serve(ctx, engine.Options{Weights: canary.Name, Fault: "rope-base"})
		Expect(fidelityOf(ctx, wrongBase, true, history.Declared{})).To(failure(MatchRegexp(`follow a RoPE base of about .*, so look at the forward pass$`)))
	})
})
