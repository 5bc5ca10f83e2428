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
)

var _ = It("A case about the MTP head sends nothing if the weights have none, even where drafts are required", func(ctx context.Context) {
	const scenario = "name: s\nchecks: [head-drafts]\nabout: head-drafts\nsteps: [{task: echo, request: {temperature: 0}}]"
	options := optionsWithEngine(ctx, serve(ctx, engine.Options{Weights: canary.Name, NGram: true}), canary.Name, scenario)
	options.Required = []history.Feature{history.FeatureDrafts}
	Expect(run(ctx, options).Results).To(ConsistOf(And(HaveField("Verdict", oracles.Skipped), HaveField("Summary", ContainSubstring("no MTP head")))))
	Expect(os.ReadFile(filepath.Join(options.Dir, "history.jsonl"))).NotTo(ContainSubstring(`"exchange"`))
})
