package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// glm4MoE is GLM-4.5 to 4.7: RoPE on half of each head, and DeepSeek-V3's mixture of experts.
var glm4MoE = architecture{
	modelTypes: []string{"glm4_moe"},
	gguf:       "glm4moe",
	defaults: map[string]any{
		"max_position_embeddings": 131072.0, "rms_norm_eps": 1e-5, "num_key_value_heads": 8.0, "first_k_dense_replace": 1.0,
		"n_routed_experts": 128.0, "num_experts_per_tok": 8.0, "moe_intermediate_size": 1408.0, "n_shared_experts": 1.0, "topk_group": 1.0,
	},
	build: func(b *nn.Builder) nn.Decoder {
		experts := b.SigmoidExperts()
		experts.Norm.GGUF = "post_attention_norm"
		return withExperts(b, nn.Attention{
			Rope:         b.PartialRope(0.5),
			InputBias:    b.Flag("attention_bias", "", false),
			QueryKeyNorm: b.Flag("use_qk_norm", "", b.HasGGUFTensor("blk.0.attn_q_norm.weight")),
		}, experts)
	},
}
