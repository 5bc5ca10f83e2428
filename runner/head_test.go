package runner_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = It("A case about the MTP head sends nothing if the weights have none, even where drafts are required", func(ctx context.Context) {
	const scenario = "name: s\nchecks: [head-drafts]\nabout: head-drafts\nsteps: [{task: echo, request: {temperature: 0}}]"
	options := optionsWithEngine(ctx, serve(ctx, engine.Options{Weights: canary.Name, NGram: true}), canary.Name, scenario)
	options.Required = []history.Feature{history.FeatureDrafts}
	Expect(run(ctx, options).Results).To(ConsistOf(And(HaveField("Verdict", oracles.Skipped), HaveField("Summary", ContainSubstring("no MTP head")))))
	Expect(os.ReadFile(filepath.Join(options.Dir, "history.jsonl"))).NotTo(ContainSubstring(`"exchange"`))
})

var _ = DescribeTable("spec-head on the hybrid canary", func(ctx context.Context, drafting engine.Options, want oracles.Verdict, summary string) {
	drafting.Weights = canary.HybridName
	options := optionsWithEngine(ctx, serve(ctx, drafting), canary.HybridName, "")
	loaded, err := scenarios.Load("contract", nil, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	options.Cases, err = scenarios.Select(loaded, []string{"spec-head"}, nil)
	Expect(err).NotTo(HaveOccurred())
	Expect(run(ctx, options).Results).To(ConsistOf(And(HaveField("Verdict", want), HaveField("Summary", ContainSubstring(summary)))))
},
	Entry("passes its own head", engine.Options{Draft: engine.DraftMTP}, oracles.Pass, "the reference's MTP head guesses"),
	Entry("leaves n-grams alone", engine.Options{NGram: true}, oracles.Skipped, "may have another drafter"),
)
