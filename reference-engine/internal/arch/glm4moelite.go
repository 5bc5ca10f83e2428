package arch

// glm4MoELite is GLM-4.7-Flash, which has DeepSeek-V3's design, and in llama.cpp its name.
var glm4MoELite = architecture{
	modelTypes: []string{"glm4_moe_lite"},
	gguf:       "glm4moelite",
	defaults: deepseekDefaultsWith(map[string]any{
		"max_position_embeddings": 202752.0, "rms_norm_eps": 1e-5, "q_lora_rank": 768.0, "qk_nope_head_dim": 192.0, "v_head_dim": 256.0,
		"n_routed_experts": 64.0, "num_experts_per_tok": 4.0, "moe_intermediate_size": 1536.0,
		"n_group": 1.0, "topk_group": 1.0, "routed_scaling_factor": 1.8, "first_k_dense_replace": 1.0,
	}),
	build: deepseek3.build,
}
