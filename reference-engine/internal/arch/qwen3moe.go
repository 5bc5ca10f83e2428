package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// qwen3MoE is Qwen3 with a mixture of experts.
var qwen3MoE = architecture{
	modelTypes: []string{"qwen3_moe"},
	gguf:       "qwen3moe",
	defaults: map[string]any{
		"max_position_embeddings": 32768.0, "sliding_window": 4096.0, "num_key_value_heads": 4.0,
		"num_experts": 128.0, "num_experts_per_tok": 8.0, "moe_intermediate_size": 768.0,
	},
	build: func(b *nn.Builder) nn.Decoder {
		if !b.Flag("use_sliding_window", "", false) {
			b.Ignore("sliding_window")
		}
		// Qwen3-Coder spells out what the family has and lacks.
		b.Refuse("use_qk_norm", "", true, "leaving queries and keys unnormalized")
		b.Refuse("shared_expert_intermediate_size", "", 0, "a shared expert")
		bias, experts := b.Flag("attention_bias", "", false), b.QwenExperts()
		// GGUF loses this setting, and llama.cpp always normalizes.
		experts.Normalized = b.Flag("norm_topk_prob", "", b.IsGGUF())
		return withExperts(b, nn.Attention{Rope: b.Rope(), InputBias: bias, OutputBias: bias, QueryKeyNorm: true}, experts)
	},
}

// withExperts is a decoder whose layers all have the same attention.
func withExperts(b *nn.Builder, attention nn.Attention, experts nn.Experts) nn.Decoder {
	layer := func(l *nn.Builder) nn.Layer { return nn.Layer{l.Attention(attention), l.Experts(experts)} }
	return nn.Decoder{Embedding: b.Embedding(), Output: b.Output(), Layers: b.Layers(layer), Head: layer}
}
