package model_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model/tinymodels"
)

var _ = Describe("A departure from the exact model", func() {
	logitsIn := func(m *model.Model, mode model.Mode) [][]float32 {
		return extend(m, m.NewSequence(mode), someTokens(40), 0)
	}

	for _, weights := range tinymodels.Unusual() {
		It("of each kind moves the logits of "+weights+", which stay finite", func() {
			m := load(tiny(weights), model.Options{Threads: 1})
			modes := []model.Mode{
				{Window: 9}, {Cache: model.CacheQ8}, {Cache: model.CacheQ4}, {Cache: model.CacheFP8},
				{Weights: model.WeightsInt8}, {Weights: model.WeightsFP8}, {Weights: model.WeightsInt4},
				{Settings: model.Settings{AttentionScale: 2}}, {Settings: model.Settings{ResidualScale: 2}},
				{Settings: model.Settings{EmbeddingScale: 2}}, {Settings: model.Settings{NormEpsilon: 0.5}},
			}
			if base := m.Config().RopeBase; base > 0 {
				modes = append(modes, model.Mode{Rope: model.Rope{Base: base / 10}}, model.Mode{Rope: model.Rope{Scale: 0.5}})
			}
			exact := logitsIn(m, model.Mode{})
			for _, mode := range modes {
				Expect(slices.Max(distances(logitsIn(m, mode), exact))).To(And(BeNumerically(">", 1e-4), BeNumerically("<", 1e3)), "%+v", mode)
			}
		})
	}

	DescribeTable("in RoPE is that of Gemma's global layers, as when a server misreads", func(rope model.Rope, changes string) {
		const own = `{"rope_parameters": null, "rope_local_base_freq": 300, `
		misread := logitsIn(load(withConfig("gemma3-text", own+changes), model.Options{}), model.Mode{})
		departed := logitsIn(load(tiny("gemma3-text/safetensors"), model.Options{}), model.Mode{Rope: rope})
		Expect(slices.Max(distances(departed, misread))).To(BeNumerically("<", 1e-3))
	},
		Entry("the base", model.Rope{Base: 5e3}, `"rope_theta": 5e3, "rope_scaling": {"rope_type": "linear", "factor": 2}}`),
		Entry("the scaling", model.Rope{Scale: 2}, `"rope_theta": 5e4}`),
	)

	It("to bfloat16 rounds logits after their soft cap", func() {
		for _, logit := range slices.Concat(logitsIn(load(tiny("gemma4/safetensors"), model.Options{}), model.Mode{Rounding: model.BF16})...) {
			Expect(stablemath.RoundBF16(logit)).To(Equal(logit))
		}
	})

	DescribeTable("to a q4_0 cache has llama.cpp's Hadamard transforms", func(weights string, sizes ...int) {
		spy := new(hadamardSpy)
		logitsIn(load(tiny(weights), model.Options{}), model.Mode{Cache: model.CacheQ4, Seams: &model.Seams{Kernels: func(backend kernels.Backend) kernels.Backend {
			spy.Backend = backend
			return spy
		}}})
		Expect(spy.sizes).To(ConsistOf(sizes))
	},
		Entry("over the whole of Gemma 4's large keys", "gemma4-unified/safetensors", 512, 64, 512, 64),
		Entry("and so none for a latent", "deepseek3-biased/safetensors"),
	)
})

type hadamardSpy struct {
	kernels.Backend
	sizes []int
}

func (s *hadamardSpy) Hadamard(x kernels.Buffer, size int) {
	s.sizes = append(s.sizes, size)
	s.Backend.Hadamard(x, size)
}
