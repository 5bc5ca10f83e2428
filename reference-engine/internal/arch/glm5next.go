package arch

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// glm5Next is GLM-5.3-Flash: KDA, with sparse latent attention in every fourth layer, on several residual streams.
var glm5Next = architecture{
	modelTypes: []string{"glm5_next_text"},
	gguf:       "glm5-next glm5next", // Most published files are older than llama.cpp's name.
	multimodal: "glm5_next",
	defaults: map[string]any{
		"max_position_embeddings": 1048576.0, "rms_norm_eps": 1e-5, "swiglu_limit": 10.0,
		"linear_num_heads": 64.0, "linear_head_dim": 128.0, "linear_conv_kernel_dim": 4.0, "linear_lower_bound": -5.0,
		"q_lora_rank": 1536.0, "kv_lora_rank": 512.0, "qk_nope_head_dim": 256.0, "v_head_dim": 256.0,
		"index_topk": 2048.0, "index_head_dim": 128.0, "index_n_heads": 32.0,
		"n_routed_experts": 288.0, "num_experts_per_tok": 8.0, "moe_intermediate_size": 2048.0, "n_shared_experts": 1.0,
		"routed_scaling_factor": 2.5, "first_k_dense_replace": 3.0,
		"hc_mult": 4.0, "hc_eps": 1e-6, "hc_sinkhorn_iters": 20.0,
	},
	build: func(b *nn.Builder) nn.Decoder {
		b.Refuse("mhc", "", true, "a single residual stream")
		b.Refuse("qk_rope_head_dim", "rope.dimension_count", 0, "RoPE in this architecture")
		b.Ignore("attention.indexer.index_share_mtp")
		kda, latent, experts, streams := b.ReadKDA(), b.ReadLatent(), b.SigmoidExperts(), b.HyperConnections()
		latent.Indexer, experts.Activation.Limit = b.ReadPooledIndexer(), swigluLimit(b)

		types := b.PerLayer("layer_types", "linear_attention", "deepseek_sparse_attention", "indexed_attention", "full_attention")
		isKDA := func(l *nn.Builder) bool {
			switch {
			case b.IsGGUF():
				return l.KeyValueHeads == 0
			case types != nil:
				return types[l.Index] == "linear_attention"
			}
			return l.Index%4 != 3
		}
		return nn.Decoder{
			Embedding: b.Embedding(),
			Layers: b.Layers(func(l *nn.Builder) nn.Layer {
				if isKDA(l) {
					return l.Connect(streams, l.KDA(kda), l.Experts(experts))
				}
				return l.Connect(streams, l.LatentAttention(latent), l.Experts(experts))
			}),
			Output: b.Output(),
		}
	},
}

// swigluLimit returns 0 for none. GGUF has one for each layer's experts, and one for its other feed-forward block.
func swigluLimit(b *nn.Builder) float32 {
	limits := slices.Concat(b.Numbers("", "swiglu_clamp_exp"), b.Numbers("", "swiglu_clamp_shexp"))
	if b.Has("swiglu_limit", "") {
		limits = append(limits, b.Positive("swiglu_limit", "", nn.Required))
	}
	if len(limits) == 0 {
		return 0
	}
	if low, high := slices.Min(limits), slices.Max(limits); low != high || low < 0 {
		b.Failf("the limits of SwiGLU range from %g to %g, but must be alike and not negative", low, high)
	}
	return float32(limits[0])
}
