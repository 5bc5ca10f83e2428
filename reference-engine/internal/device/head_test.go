//go:build linux && !nogpu

package device_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/gpu"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

var _ = It("An MTP head on PoCL has the CPU's bits", func(ctx context.Context) {
	source, err := checkpoint.Open(tinymodels.Path("qwen3_5_moe/model.gguf"))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(source.Close)
	logitsOn := func(open func() (kernels.Backend, error)) (all []float32) {
		m, err := model.Load(ctx, source, model.Options{Open: open, Head: true})
		Expect(err).NotTo(HaveOccurred())
		defer m.Close()
		input := model.Input{Tokens: someTokens(20), LogitsFrom: 17, Visit: func(_ int, logits []float32) { all = append(all, logits...) }}
		var states [][]float32
		input.States = func(hidden [][]float32) { states = slices.Clone(hidden) }
		Expect(m.Forward(ctx, model.Feed{Sequence: m.NewSequence(model.Mode{}), Input: input})).To(Succeed())
		input.Previous, input.States = states, nil
		Expect(m.Head().Forward(ctx, model.Feed{Sequence: m.Head().NewSequence(model.Mode{}), Input: input})).To(Succeed())
		return all
	}
	Expect(logitsOn(func() (kernels.Backend, error) { return gpu.New(pocl()) })).To(And(HaveLen(6*67), Equal(logitsOn(nil))))
})
