package model_test

import (
	"math"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

var _ = Describe("A mode that rounds the weights", func() {
	It("moves the logits further the fewer bits it keeps, and leaves the model's own weights alone", func() {
		m := load(tiny("llama-quantized/model.gguf"), model.Options{})
		under := func(weights model.Quantization) [][]float32 {
			return extend(m, m.NewSequence(model.Mode{Weights: weights}), someTokens(40), 0)
		}
		exact, first := under(""), under(model.WeightsInt4)
		distance := func(rows [][]float32) (sum float64) {
			for i, row := range rows {
				for j, logit := range row {
					sum += math.Abs(float64(logit - exact[i][j]))
				}
			}
			return sum
		}
		// Steps of 1/127, about 1/16 and 1/8 of the largest weight.
		Expect(distance(under(model.WeightsInt8)) / distance(first)).To(BeNumerically("~", 0.1, 0.07))
		Expect(distance(under(model.WeightsFP8)) / distance(first)).To(BeNumerically("~", 0.45, 0.25))
		expectSameBits(under(model.WeightsInt4), first)
		expectSameBits(under(""), exact)
	})
})
