package model_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

var _ = Describe("An MTP head", func() {
	DescribeTable("is refused, and only when it is asked for,",
		func(ctx context.Context, weights func() string, want string) {
			path := weights()
			load(path, model.Options{})
			Expect(tryLoad(ctx, path, model.Options{Head: true})).Error().To(MatchError(ContainSubstring(want)))
		},
		Entry("if the family has none", func() string { return tiny("llama/model.gguf") }, "the model has no MTP head"),
		Entry("if a conversion left it out", func() string { return tiny("qwen3_5/mlx") }, "the model has no MTP head"),
		Entry("if it has an indexer", func() string { return tiny("glmmoedsa/safetensors") }, "the MTP head of glm_moe_dsa is not supported"),
		Entry("if it has two layers", func() string {
			return withCopiedTensor("qwen3_5", "mtp.norm.weight", "mtp.layers.1.input_layernorm.weight", 0)
		}, "more than one layer"),
		Entry("if it has a stray tensor", func() string {
			return withCopiedTensor("qwen3_5", "mtp.norm.weight", "mtp.layers.0.extra.weight", 0)
		}, `the MTP head: tensor "mtp.layers.0.extra.weight" has no place`),
		Entry("if it has an output layer of the wrong shape", func() string {
			return withCopiedTensor("glm4moe", "model.norm.weight", "model.layers.3.shared_head.head.weight", 0)
		}, `the MTP head: tensor "model.layers.3.shared_head.head.weight" has shape`),
		Entry("if it has a NaN", func() string {
			path, _ := withHalfword("qwen3_5/safetensors", "mtp.fc.weight", 0, 0x7fc0)
			return path
		}, `"mtp.fc.weight"`),
	)

	It("changes no bit of the model, whose cache then counts the states that it keeps", func() {
		with, without := load(tiny("qwen3_5/model.gguf"), model.Options{Head: true}), load(tiny("qwen3_5/model.gguf"), model.Options{})
		for _, mode := range []model.Mode{{}, {Rounding: model.BF16, Weights: model.WeightsInt8}} {
			expectSameBits(extend(with, with.NewSequence(mode), someTokens(250), 200), extend(without, without.NewSequence(mode), someTokens(250), 200))
		}
		Expect(with.CacheBytesWith(0, 0) - without.CacheBytesWith(0, 0)).To(BeEquivalentTo(2 * 256 * 32 * 4))
	})
})
