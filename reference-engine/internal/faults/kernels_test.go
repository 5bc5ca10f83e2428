package faults_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/faults"
	"github.com/inferdiff/inferdiff/reference-engine/internal/generate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

var _ = Describe("The faults in the arithmetic", func() {
	// A tree follows a prompt that is longer than any tiny model's window or selection.
	tokens := slices.Repeat([]int32{3, 14, 15, 9, 26, 5, 35, 8}, 12)
	logitsUnder := func(ctx context.Context, m *model.Model, name string) (all []float32) {
		plan := &server.Plan{Request: generate.Request{Prompt: tokens}, Chat: []byte(`{"tools": [{}, {}]}`)}
		if fault, known := faults.Find(name); known {
			fault.Arm(1, 0)(plan)
		}
		Expect(m.Forward(ctx, model.Feed{Sequence: m.NewSequence(plan.Mode), Input: model.Input{
			Tokens: tokens, Parents: []int{model.Root, 0, model.Root}, LogitsFrom: len(tokens) - 4,
			Visit: func(_ int, logits []float32) { all = append(all, logits...) },
		}})).To(Succeed())
		return all
	}

	for _, weights := range tinymodels.Unusual() {
		It("strike "+weights, func(ctx context.Context) {
			source, err := checkpoint.Open(tinymodels.Path(weights))
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(source.Close)
			m, err := model.Load(ctx, source, model.Options{Threads: 1})
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(m.Close)

			healthy, finite := logitsUnder(ctx, m, ""), HaveEach(BeNumerically("~", 0, 1e3))
			Expect(logitsUnder(ctx, m, "tree-mask")).To(And(finite, Not(Equal(healthy))))
			Expect(logitsUnder(ctx, m, "kv-quant-broken")).To(And(finite, Not(Equal(healthy))))
			Expect(slices.Equal(logitsUnder(ctx, m, "rope-base"), healthy)).To(Equal(m.Config().RopeBase == 0))
			Expect(logitsUnder(ctx, m, "nan-weights")).To(HaveEach(BeZero()))
			Expect(logitsUnder(ctx, m, "block-boundary")).To(HaveEach(BeZero()))
		})
	}
})
