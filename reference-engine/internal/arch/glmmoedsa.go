package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// glmMoEDSA is GLM-5 to 5.2: DeepSeek-V3.2's design, in which layers may share a selection.
var glmMoEDSA = architecture{
	modelTypes: []string{"glm_moe_dsa"},
	gguf:       "glm-dsa",
	defaults: deepseekDefaultsWith(map[string]any{
		"max_position_embeddings": 202752.0, "rms_norm_eps": 1e-5, "q_lora_rank": 2048.0, "qk_nope_head_dim": 192.0, "v_head_dim": 256.0,
		"n_group": 1.0, "topk_group": 1.0, "index_topk": 2048.0, "index_head_dim": 128.0, "index_n_heads": 32.0,
	}),
	build: func(b *nn.Builder) nn.Decoder {
		indexer := b.ReadIndexer(true)
		// Early GGUF files do not say which layers share. Like llama.cpp, know GLM-5.2 by its context.
		if b.IsGGUF() && !b.Has("", "attention.indexer.types") && b.ContextLength >= 1<<20 {
			nn.ShareSelections(indexer.Shared, 4, 3)
		}
		return latentDecoder(b, indexer)
	},
}
