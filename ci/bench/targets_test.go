package main

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The targets", func() {
	// A token takes 2 operations, and so the ceiling for prefill is 1,000 tokens a second.
	limits := machine{Peak: []float64{900, 2000}, Bandwidth: []float64{10 * giga}}
	outcome := func(measured kind, rates [][]float64) results {
		return results{
			model:       model{path: "m.gguf", quantization: "BF16", weightBytes: 100 * megabyte, attentionLayers: 1, layerWeights: 1},
			comparisons: []comparison{{measured, 512, rates}},
			memory:      memory{tokens: 16, peak: 150 * megabyte, weights: 100 * megabyte, cache: 20 * megabyte},
		}
	}

	DescribeTable("accept a median at the target, and reject one just below",
		func(measured kind, target float64, peers ...float64) {
			judge := func(ours float64) error {
				rates := [][]float64{{1, ours, 5000}}
				for _, peer := range peers {
					rates = append(rates, []float64{peer})
				}
				return outcome(measured, rates).judge(limits)
			}
			Expect(judge(target)).To(Succeed())
			Expect(judge(target - 1)).To(And(MatchError(errMissed), MatchError(HaveSuffix("of 512 runs at %.1f tokens a second, not %.1f", target-1, target))))
		},
		Entry("for prefill, where the peers are slow", prefill, 750.0, 200.0, 100.0),
		Entry("for prefill, where one is fast", prefill, 900.0, 200.0, 600.0),
		Entry("for prefill, where the peak rules out 1.5 times its speed", prefill, 750.0, 700.0),
		Entry("for decode", decode, 50.0, 50.0, 40.0),
		Entry("for decode, where memory allows less", decode, 100.0, 120.0),
	)

	It("leave whole requests alone", func() {
		Expect(outcome(wholeRequest, [][]float64{{1}, {100}}).judge(limits)).To(Succeed())
	})

	It("ask more of a large model's prefill, and count two multiply-adds for a quantized weight in decode", func() {
		m, fast := model{quantization: "Q4_K_M", weightBytes: 1, attentionLayers: 1, layerWeights: 2e9}, machine{Peak: []float64{200 * giga}, Bandwidth: limits.Bandwidth}
		Expect(comparison{prefill, 512, [][]float64{{1}}}.target(m, fast)).To(BeNumerically("~", 0.85*50, 1e-9))
		Expect(comparison{decode, 64, [][]float64{{1}, {30}}}.target(m, fast)).To(Equal(25.0))
	})

	DescribeTable("bound what a control adds to scoring", func(control string, exact float64) {
		r := outcome(decode, [][]float64{{1}})
		r.scoring = scoring{512, control, []float64{exact - 1}, []float64{100}}
		Expect(r.judge(limits)).To(Succeed())
		r.scoring.exact[0] += 2
		Expect(r.judge(limits)).To(And(MatchError(errMissed), MatchError(ContainSubstring("the "+control+" control"))))
	}, Entry(nil, "int8", 140.0), Entry(nil, "bf16", 200.0))

	DescribeTable("hold a folder's prefill to PyTorch and to 60% of the peak", func(peer, target float64) {
		judge := func(ours float64) error {
			r := outcome(prefill, [][]float64{{ours}, {peer}})
			r.model.folder = true
			return r.judge(limits)
		}
		Expect(judge(target)).To(Succeed())
		Expect(judge(target - 1)).To(MatchError(errMissed))
	}, Entry(nil, 100.0, 600.0), Entry(nil, 900.0, 900.0))

	It("reject too much memory", func() {
		r := outcome(decode, [][]float64{{1}, {1}})
		r.memory.peak += megabyte
		Expect(r.judge(limits)).To(And(MatchError(errMissed), MatchError(HaveSuffix("m.gguf (BF16): peak memory is 1.0 MB over the limit"))))
	})

	It("hold attention's median against the best trial of the peak", func() {
		Expect(machine{Peak: limits.Peak, Attention: []float64{1, 1400, 1900}}.judge()).To(Succeed())
		Expect(machine{Peak: limits.Peak, Attention: []float64{1, 1390, 1900}}.judge()).
			To(And(MatchError(errMissed), MatchError(HaveSuffix("attention runs at 69.5% of the peak, not 70%"))))
	})

	It("stand in the table beside the ratio and the share of the ceiling", func() {
		r := outcome(prefill, [][]float64{{500, 600, 650}, {200}, {300}})
		r.comparisons = append(r.comparisons, comparison{decode, 64, [][]float64{{40}, {50}, nil}})
		var text strings.Builder
		Expect(r.print(&text, limits)).To(Succeed())
		Expect(strings.Join(strings.Fields(text.String()), " ")).To(ContainSubstring(
			"prefill of 512 600.0 (500.0-650.0) 200.0 (200.0-200.0) 300.0 (300.0-300.0) 2.00 1000.0 60% 750.0 " +
				"decode of 64 40.0 (40.0-40.0) 50.0 (50.0-50.0) - 0.80 100.0 40% 50.0"))
	})
})
