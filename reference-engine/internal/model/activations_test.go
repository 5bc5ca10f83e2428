package model_test

import (
	"bytes"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

var _ = Describe("The control that quantizes activations", func() {
	tokens := someTokens(40)
	noise := func(m *model.Model, rounding model.Rounding) float64 {
		return float64(median(distances(logitsOf(m, rounding, tokens), logitsOf(m, model.Exact, tokens))))
	}

	It("has far more noise than BF16 on FP8 weights", func() {
		m := load(tiny("packed-experts/fp8"), model.Options{})
		Expect(m.QuantizesActivations()).To(BeTrue())
		// E4M3 has four bits fewer than bfloat16, but fewer values are rounded to it.
		Expect(noise(m, model.Activations) / noise(m, model.BF16)).To(And(BeNumerically(">", 3), BeNumerically("<", 16)))
	})

	DescribeTable("is BF16 on weights that servers multiply in 16 bits", func(weights string) {
		m := load(tiny(weights), model.Options{})
		Expect(m.QuantizesActivations()).To(BeFalse())
		expectSameBits(logitsOf(m, model.Activations, tokens), logitsOf(m, model.BF16, tokens))
	}, Entry(nil, "packed-experts/mlx-mxfp4"), Entry(nil, "packed-dense/gptq"))

	It("rounds the cache to FP8 if the checkpoint asks for that", func() {
		folder := copyOf("packed-experts/fp8")
		editFile(filepath.Join(folder, "config.json"), func(content []byte) []byte {
			return bytes.Replace(content, []byte(`"fmt"`), []byte(`"kv_cache_scheme": "static", "fmt"`), 1)
		})
		plain, cached := load(tiny("packed-experts/fp8"), model.Options{}), load(folder, model.Options{})
		expectSameBits(logitsOf(cached, model.Exact, tokens), logitsOf(plain, model.Exact, tokens))
		Expect(noise(cached, model.Activations)).To(BeNumerically(">", noise(plain, model.Activations)))
	})
})

var _ = It("A GPTQ layer's bias is refused where the configuration has none, unless it is all zeros", func() {
	path, _ := withHalfword("packed-dense/gptq", "model.layers.0.mlp.up_proj.bias", 0, 0x3c00)
	expectRefusal(path, `"model.layers.0.mlp.up_proj.bias" has no place`)
})
