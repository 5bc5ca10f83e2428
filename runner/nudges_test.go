package runner_test

import (
	"context"
	"math"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("A server whose setting is a little off", func() {
	const scenario = "name: s\nneeds: reference\nrounds: 64\nchecks: [fidelity]\nsteps: [{task: prose, logprobs: true, request: {temperature: 0, max_tokens: 24}}]"

	DescribeTable("fails fidelity, which estimates its value", func(ctx context.Context, factor float64, layered bool) {
		folder := GinkgoT().TempDir()
		Expect(os.CopyFS(folder, canary.Model())).To(Succeed())
		config, err := os.ReadFile(filepath.Join(folder, "config.json"))
		Expect(err).NotTo(HaveOccurred())
		own := gjson.GetBytes(config, "rope_theta").Float()
		config, _ = sjson.SetBytes(config, "rope_theta", factor*own)
		Expect(os.WriteFile(filepath.Join(folder, "config.json"), config, 0o600)).To(Succeed())

		options := optionsWithEngine(ctx, serve(ctx, engine.Options{Weights: folder, KV: "q8_0"}), canary.Name, scenario)
		if layered {
			options.ReferenceURL = serve(ctx, engine.Options{Weights: canary.Name, LayerByLayer: true})
		}
		outcome := run(ctx, options)
		Expect(outcome.Results[0]).To(And(HaveField("Verdict", oracles.Fail), HaveField("Summary", ContainSubstring("in one direction")),
			HaveField("Figures", HaveKeyWithValue("rope_base", BeNumerically("~", factor*own, 0.2*math.Abs(factor-1)*own)))))
		stored, err := judge.Stored(outcome.Dir)
		Expect(err).NotTo(HaveOccurred())
		Expect(stored.Results[0].Summary).To(Equal(outcome.Results[0].Summary))
	},
		Entry("in memory", 1.2, false),
		Entry("and layer by layer", 0.8, true),
	)
})
