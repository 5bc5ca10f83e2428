package engine_test

import (
	"context"
	"maps"
	"math"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
)

// newTinyHybridWithHead has weak blocks, and a head that passes the embedding on, so that the head is mostly right.
func newTinyHybridWithHead() *tinyModel {
	m := newTinyHybrid()
	const layer = "mtp.layers.0."
	for name, shape := range map[string][]int{
		"self_attn.q_proj": {64, 32}, "self_attn.k_proj": {32, 32}, "self_attn.v_proj": {32, 32}, "self_attn.o_proj": {32, 32},
		"self_attn.q_norm": {16}, "self_attn.k_norm": {16}, "input_layernorm": {32}, "post_attention_layernorm": {32},
		"mlp.gate_proj": {64, 32}, "mlp.up_proj": {64, 32}, "mlp.down_proj": {32, 64},
	} {
		m.tensors[layer+name+".weight"] = shape
	}
	maps.Copy(m.tensors, map[string][]int{
		"mtp.fc.weight": {32, 64}, "mtp.norm.weight": {32}, "mtp.pre_fc_norm_embedding.weight": {32}, "mtp.pre_fc_norm_hidden.weight": {32},
	})
	m.edit = func(name string, values []float32) {
		for i := range values {
			switch {
			case name == "lm_head.weight":
				values[i] *= 4
			case name == "mtp.fc.weight" && i/64 == i%64:
				values[i] = 1
			case name != "model.embed_tokens.weight":
				values[i] /= 32
			}
		}
	}
	return m
}

var _ = Describe("Drafting with the MTP head", func() {
	DescribeTable("changes no bit, and drafts the same from the prefix cache,", func(options engine.Options) {
		options.Weights, options.Draft = newTinyHybridWithHead().write(), engine.DraftMTP
		plain, drafting := start(engine.Options{Weights: options.Weights, KV: options.KV}), start(options)
		body := object{"prompt": strings.Repeat("ab", 110), "n": 3, "seed": 1, "max_tokens": 50, "ignore_eos": true, "logprobs": 5}
		first, again := ask(drafting, "/v1/completions", body), ask(drafting, "/v1/completions", body)
		Expect([]string{first.Get("choices").Raw, again.Get("choices").Raw}).To(HaveEach(ask(plain, "/v1/completions", body).Get("choices").Raw))
		counts := first.Get("usage.completion_tokens_details")
		Expect(counts.Get("accepted_prediction_tokens").Int()).To(BeNumerically(">", 50))
		Expect(counts.Get("rejected_prediction_tokens").Int()).To(BeNumerically(">", 0))
		Expect(again.Get("usage.prompt_tokens_details.cached_tokens").Int()).To(BeNumerically(">", 200))
		Expect(again.Get("usage.completion_tokens_details").Raw).To(Equal(counts.Raw))
		expectScoringToReproduce(drafting, greedyChat(start(engine.Options{Weights: options.Weights}), "Hi", 20))
		embedding := object{"input": "Hello"}
		Expect(ask(drafting, "/v1/embeddings", embedding).Raw).To(Equal(ask(plain, "/v1/embeddings", embedding).Raw))
	},
		Entry("in chains", engine.Options{}),
		Entry("in trees, after n-grams, with no room and a rounded cache", engine.Options{NGram: true, DraftTree: 8, CacheBytes: 1, KV: "f16"}),
	)

	It("has a plain engine guess given tokens with the head, which it reads only then", func() {
		tokens := []int{5, 5, 5, 9, 9, 9, 7}
		body, damaged := object{"prompt": []int{1, 2}, "tokens": tokens}, newTinyHybridWithHead()
		sound := start(engine.Options{Weights: damaged.write()})
		Expect(ask(sound, "/inferdiff/guess", body).Get("guesses.#").Int()).To(BeEquivalentTo(len(tokens) - 1))
		damaged.edit = func(name string, values []float32) {
			if name == "mtp.fc.weight" {
				values[0] = float32(math.NaN())
			}
		}
		for weights, message := range map[string]string{damaged.write(): "mtp.fc.weight", newTinyHybrid().write(): "no MTP head"} {
			status, reply := call(start(engine.Options{Weights: weights}).URL()+"/inferdiff/guess", body)
			Expect(status).To(BeNumerically("<", 500))
			Expect(reply.Get("error.message").Str).To(ContainSubstring(message))
		}
	})

	It("refuses a model that has none", func(ctx context.Context) {
		_, err := engine.Start(ctx, engine.Options{Weights: newTinyHybrid().write(), Draft: engine.DraftMTP})
		Expect(err).To(And(MatchError(engine.ErrBadWeights), MatchError(ContainSubstring("the model has no MTP head"))))
	})
})
