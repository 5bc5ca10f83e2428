package model_test

import (
	"context"
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// routed returns the logits of some tokens under a seam.
func routed(m *model.Model, rounding model.Rounding, tokens, logitsFrom int, seam func(*pass.Route)) [][]float32 {
	GinkgoHelper()
	seq := m.NewSequence(model.Mode{Rounding: rounding, Seams: &model.Seams{Routing: seam}})
	defer seq.Release()
	return extend(m, seq, someTokens(tokens), logitsFrom)
}

// routerSpy notes how the linear layers with so many outputs are applied.
type routerSpy struct {
	kernels.Backend
	experts     int
	rounded     kernels.Buffer
	format      kernels.Format
	weights     *quant.Type
	inputFormat kernels.Format
}

func (s *routerSpy) Round(dst, src kernels.Buffer, format kernels.Format) {
	s.rounded, s.format = dst, format
	s.Backend.Round(dst, src, format)
}

func (s *routerSpy) Linear(out, in kernels.Buffer, weights kernels.Matrix, bias kernels.Buffer) {
	if out.Width() == s.experts {
		if s.weights, s.inputFormat = weights.Type(), kernels.Float32; in == s.rounded {
			s.inputFormat = s.format
		}
	}
	s.Backend.Linear(out, in, weights, bias)
}

var _ = Describe("A mixture of experts", func() {
	DescribeTableSubtree("of", func(name string, lastLayer int, total float64) {
		var m *model.Model
		BeforeEach(func() { m = load(tiny(name+"/safetensors"), model.Options{}) })

		It("shows each token's route, and computes the same meanwhile", func() {
			var positions []int
			logits := routed(m, model.Exact, 30, 27, func(r *pass.Route) {
				Expect(r.Experts).To(HaveLen(3))
				Expect(r.Weights[0] + r.Weights[1] + r.Weights[2]).To(BeNumerically("~", total, 1e-6))
				Expect(r.Gap).To(BeNumerically(">", 0))
				if r.Layer == lastLayer {
					positions = append(positions, r.Position)
				}
			})
			Expect(positions).To(Equal([]int{27, 28, 29}))
			expectSameBits(logits, logitsOf(m, model.Exact, someTokens(30))[27:])
		})

		It("flips one token's last expert, and no earlier token's", func() {
			flipped := routed(m, model.Exact, 12, 0, func(r *pass.Route) {
				if r.Layer == 1 && r.Position == 9 {
					before := slices.Clone(r.Experts)
					r.Flip()
					Expect(r.Experts[:2]).To(Equal(before[:2]))
					Expect(before).NotTo(ContainElement(r.Experts[2]))
					Expect(r.Weights[0] + r.Weights[1] + r.Weights[2]).To(BeNumerically("~", total, 1e-6))
				}
			})
			plain := logitsOf(m, model.Exact, someTokens(12))
			expectSameBits(flipped[:9], plain[:9])
			Expect(distances(flipped, plain)[9]).To(BeNumerically(">", 1e-2))
		})

		It("sums the experts in the order of their numbers", func() {
			expectSameBits(routed(m, model.Exact, 12, 0, func(r *pass.Route) {
				slices.Reverse(r.Experts)
				slices.Reverse(r.Weights)
			}), logitsOf(m, model.Exact, someTokens(12)))
		})
	},
		EntryDescription("%[1]s"),
		Entry(nil, "granitemoe", 1, 1.0), Entry(nil, "glm4moe", 2, 2.5),
	)

	It("measures a softmax router's gap in logits, and gives a tie to the lower number", func() {
		ties := 0
		routed(load(tiny("granitemoe/safetensors"), model.Options{}), model.BF16, 500, 0, func(r *pass.Route) {
			last, ratio := r.Experts[2], r.Weights[2]/r.Weights[0]
			r.Flip()
			Expect(math.Log(float64(ratio * r.Weights[0] / r.Weights[2]))).To(BeNumerically("~", r.Gap, 1e-5))
			if r.Gap == 0 {
				ties++
				Expect(last).To(BeNumerically("<", r.Experts[2]))
			}
		})
		Expect(ties).To(BeNumerically(">", 0))
	})

	It("takes larger passes, with the same bits", func() {
		m := load(tiny("glm4moe/safetensors"), model.Options{})
		Expect(m.BatchRows()).To(Equal(4 * model.BatchRows))
		var logits [][]float32
		Expect(m.Forward(context.Background(), model.Feed{Sequence: m.NewSequence(model.Mode{}), Input: model.Input{
			Tokens: someTokens(500), Visit: func(_ int, row []float32) { logits = append(logits, slices.Clone(row)) },
		}})).To(Succeed())
		expectSameBits(logits, logitsOf(m, model.Exact, someTokens(500)))
	})

	It("flips a group", func() {
		changed := 0
		routed(load(tiny("glm4moe/safetensors"), model.Options{}), model.Exact, 30, 0, func(r *pass.Route) {
			groups := map[int]bool{}
			for range 2 {
				for _, expert := range r.Experts {
					groups[expert/3] = true
				}
				r.FlipGroup()
			}
			Expect(r.GroupGap).To(And(BeNumerically(">", 0), BeNumerically("<", 3)))
			if Expect(len(groups)).To(BeNumerically("<=", 3)); len(groups) == 3 {
				changed++
			}
		})
		Expect(changed).To(BeNumerically(">", 10))
	})

	DescribeTable("keeps its router's weights under a control, and rounds their input as servers do", func(mode model.Mode, input kernels.Format) {
		m, spy := load(tiny("granitemoe/model.gguf"), model.Options{}), &routerSpy{experts: 7}
		mode.Seams = &model.Seams{Kernels: func(backend kernels.Backend) kernels.Backend {
			spy.Backend = backend
			return spy
		}}
		extend(m, m.NewSequence(mode), someTokens(3), 0)
		Expect(spy.weights).To(BeIdenticalTo(quant.F32))
		Expect(spy.inputFormat).To(Equal(input))
	},
		Entry("int8", model.Mode{Rounding: model.Int8}, kernels.Float32),
		Entry("bf16", model.Mode{Rounding: model.BF16}, kernels.BFloat16),
		Entry("bf16, with weights in int4", model.Mode{Rounding: model.BF16, Weights: model.WeightsInt4}, kernels.BFloat16),
	)

	DescribeTable("understands, in config.json,", func(name, changes string) {
		expectSameModel(withConfig(name, changes), name+"/safetensors")
	},
		Entry("the count as transformers saves it", "qwen3moe", `{"num_experts": null, "num_local_experts": 6}`),
		Entry("DeepSeek's names for its router", "glm4moe", `{"scoring_func": "sigmoid", "topk_method": "noaux_tc", "moe_layer_freq": 1, "ep_size": 1}`),
	)

	DescribeTable("refuses, in config.json,", func(name, changes, message string) { expectRefusal(withConfig(name, changes), message) },
		EntryDescription("%[3]s"),
		Entry(nil, "granitemoe", `{"num_experts_per_tok": 8}`, "each token cannot use 8 of 7 experts"),
		Entry(nil, "granitemoe", `{"num_local_experts": 8}`, "has shape [7 32], but the configuration calls for [8 32]"),
		Entry(nil, "granitemoe", `{"num_local_experts": 1000000}`, "1000000 experts exceed the limit"),
		Entry(nil, "granitemoe", `{"norm_topk_prob": false}`, `setting "norm_topk_prob" is not supported`),
		Entry(nil, "qwen3moe", `{"mlp_only_layers": [1]}`, `"model.layers.1.mlp.gate_proj.weight" is missing`),
		Entry(nil, "qwen3moe", `{"use_sliding_window": true, "sliding_window": 8}`, "window is not supported in qwen3_moe"),
		Entry(nil, "glm4moe", `{"n_group": 5}`, "from 2 of 5 equal groups"),
		Entry(nil, "glm4moe", `{"n_group": 6, "topk_group": 1}`, "cannot use 3 of 12 experts from 1 of 6"),
		Entry(nil, "glm4moe", `{"scoring_func": "softmax"}`, "any router but a sigmoid is not supported"),
		Entry(nil, "glm4moe", `{"n_shared_experts": 0}`, "has no place in a glm4_moe model"),
	)
})
