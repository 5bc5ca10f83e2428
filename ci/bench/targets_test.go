package main

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The targets", func() {
	// A token takes 2 operations, and so the ceiling for prefill is 1,000 tokens a second.
	limits := machine{Peak: []float64{900, 2000}, Bandwidth: []float64{10 * giga}}
	outcome := func(quantization string, measured kind, rates [][]float64) results {
		return results{
			model:       model{path: "m.gguf", quantization: quantization, weightBytes: 100 * megabyte, attentionLayers: 1, layerWeights: 1},
			comparisons: []comparison{{measured, 512, rates}},
			memory:      memory{tokens: 16, peak: 150 * megabyte, weights: 100 * megabyte, cache: 20 * megabyte},
		}
	}

	DescribeTable("accept a median at the target, and reject one just below",
		func(quantization string, measured kind, target float64, peers ...float64) {
			judge := func(ours float64) error {
				rates := [][]float64{{1, ours, 5000}}
				for _, peer := range peers {
					rates = append(rates, []float64{peer})
				}
				return outcome(quantization, measured, rates).judge(limits)
			}
			Expect(judge(target)).To(Succeed())
			Expect(judge(target - 1)).To(And(MatchError(errMissed), MatchError(HaveSuffix("of 512 runs at %.1f tokens a second, not %.1f", target-1, target))))
		},
		Entry("for prefill, where Ollama is the faster peer", "BF16", prefill, 300.0, 200.0, 100.0),
		Entry("for prefill, where PyTorch is", "Q4_K_M", prefill, 450.0, 200.0, 300.0),
		Entry("for prefill, where the peak allows less", "BF16", prefill, 750.0, 200.0, 600.0),
		Entry("for decode in BF16", "BF16", decode, 50.0, 50.0),
		Entry("for decode in Q8_0", "Q8_0", decode, 70.0, 100.0),
		Entry("for decode in Q4_K_M", "Q4_K_M", decode, 70.0, 100.0),
	)

	DescribeTable("leave other rows alone",
		func(quantization string, measured kind) {
			Expect(outcome(quantization, measured, [][]float64{{1}, {100}}).judge(limits)).To(Succeed())
		},
		Entry(nil, "Q8_0", prefill), Entry(nil, "BF16", wholeRequest), Entry(nil, "Q5_0", decode),
	)

	DescribeTable("hold a folder's prefill to PyTorch and to 60% of the peak", func(peer, target float64) {
		judge := func(ours float64) error {
			r := outcome("BF16", prefill, [][]float64{{ours}, {peer}})
			r.model.folder = true
			return r.judge(limits)
		}
		Expect(judge(target)).To(Succeed())
		Expect(judge(target - 1)).To(MatchError(errMissed))
	}, Entry(nil, 100.0, 600.0), Entry(nil, 900.0, 900.0))

	It("reject too much memory", func() {
		r := outcome("BF16", decode, [][]float64{{1}, {1}})
		r.memory.peak += megabyte
		Expect(r.judge(limits)).To(And(MatchError(errMissed), MatchError(HaveSuffix("m.gguf (BF16): peak memory is 1.0 MB over the limit"))))
	})

	It("hold attention's median against the best trial of the peak", func() {
		Expect(machine{Peak: limits.Peak, Attention: []float64{1, 1200, 1900}}.judge()).To(Succeed())
		Expect(machine{Peak: limits.Peak, Attention: []float64{1, 1190, 1900}}.judge()).
			To(And(MatchError(errMissed), MatchError(HaveSuffix("attention runs at 59.5% of the peak, not 60%"))))
	})

	It("stand in the table beside the ratio and the share of the ceiling", func() {
		r := outcome("BF16", prefill, [][]float64{{500, 600, 650}, {200}, {300}})
		r.comparisons = append(r.comparisons, comparison{decode, 64, [][]float64{{40}, {50}}})
		var text strings.Builder
		Expect(r.print(&text, limits)).To(Succeed())
		Expect(strings.Join(strings.Fields(text.String()), " ")).To(ContainSubstring(
			"prefill of 512 600.0 (500.0-650.0) 200.0 (200.0-200.0) 300.0 (300.0-300.0) 2.00 60% 450.0 " +
				"decode of 64 40.0 (40.0-40.0) 50.0 (50.0-50.0) - 0.80 40% 50.0"))
	})
})
