package engine_test

import (
	"maps"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	engine "github.com/inferdiff/inferdiff/reference-engine"
)

// newTinyHybrid returns a Qwen3.5 with a layer of attention and then a delta net.
func newTinyHybrid() *tinyModel {
	m := newTinyModel()
	maps.Copy(m.config, object{
		"model_type": "qwen3_5_text", "num_hidden_layers": 2, "layer_types": []string{"full_attention", "linear_attention"},
		"num_key_value_heads": 2, "head_dim": 16, "linear_conv_kernel_dim": 4,
		"linear_num_key_heads": 2, "linear_num_value_heads": 2, "linear_key_head_dim": 16, "linear_value_head_dim": 16,
	})
	const attention, layer, delta = "model.layers.0.self_attn.", "model.layers.1.", "model.layers.1.linear_attn."
	m.tensors = map[string][]int{
		attention + "q_proj.weight": {64, 32}, attention + "q_norm.weight": {16}, attention + "k_norm.weight": {16},
		layer + "input_layernorm.weight": {32}, layer + "post_attention_layernorm.weight": {32},
		layer + "mlp.gate_proj.weight": {64, 32}, layer + "mlp.up_proj.weight": {64, 32}, layer + "mlp.down_proj.weight": {32, 64},
		delta + "in_proj_qkv.weight": {96, 32}, delta + "in_proj_z.weight": {32, 32}, delta + "out_proj.weight": {32, 32},
		delta + "in_proj_a.weight": {2, 32}, delta + "in_proj_b.weight": {2, 32}, delta + "conv1d.weight": {96, 1, 4},
		delta + "A_log": {2}, delta + "dt_bias": {2}, delta + "norm.weight": {16},
	}
	return m
}

var _ = Describe("A model with recurrent layers", func() {
	var folder string
	BeforeEach(func() { folder = newTinyHybrid().write() })
	system := strings.Repeat("ab", 100)

	DescribeTable("resumes from snapshots, and changes no bit",
		func(cacheBytes int, want []int64) {
			server, cold := start(engine.Options{Weights: folder, CacheBytes: int64(cacheBytes)}), start(engine.Options{Weights: folder})
			var cached []int64
			for _, letter := range []string{"c", "c", "d", "e", "c"} {
				content := system + strings.Repeat(letter, 150)
				reply := greedyChat(server, content, 3)
				ask(cold, "/reset_prefix_cache", object{})
				Expect(reply.Get("choices").Raw).To(Equal(greedyChat(cold, content, 3).Get("choices").Raw))
				cached = append(cached, reply.Get("usage.prompt_tokens_details.cached_tokens").Int())
			}
			Expect(cached).To(Equal(want))
		},
		// The prompts have 368 tokens, and part after 206.
		Entry("by default", 0, []int64{0, 359, 128, 198, 359}),
		Entry("with no room", 1, []int64{0, 359, 0, 198, 198}),
	)

	It("gives the same choices, scores and embeddings, whatever it has drafted and cached", func() {
		plain := start(engine.Options{Weights: folder})
		busy := start(engine.Options{Weights: folder, NGram: true, Draft: folder, DraftTree: 12})
		body := object{"prompt": system, "n": 3, "seed": 1, "max_tokens": 40, "ignore_eos": true, "logprobs": 5, "return_token_ids": true}
		reply := ask(busy, "/v1/completions", body)
		Expect(reply.Get("choices").Raw).To(Equal(ask(plain, "/v1/completions", body).Get("choices").Raw))
		counts := reply.Get("usage.completion_tokens_details")
		Expect([]int64{counts.Get("accepted_prediction_tokens").Int(), counts.Get("rejected_prediction_tokens").Int()}).To(HaveEach(BeNumerically(">", 0)))

		chat := greedyChat(busy, system, 20)
		expectScoringToReproduce(busy, chat)
		scoring := object{"prompt": chat.Get("prompt_token_ids").Value(), "tokens": chat.Get("choices.0.token_ids").Value(), "control": "bf16"}
		for route, body := range map[string]object{"/inferdiff/score": scoring, "/v1/embeddings": {"input": system}} {
			ask(plain, "/reset_prefix_cache", object{})
			want := ask(plain, route, body).Raw
			Expect([]string{ask(busy, route, body).Raw, ask(busy, route, body).Raw}).To(HaveEach(want))
		}
	})
})
