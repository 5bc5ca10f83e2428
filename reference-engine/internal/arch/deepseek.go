package arch

import (
	"fmt"
	"maps"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// deepseek3 is DeepSeek-V3 and R1: latent attention, and experts with a sigmoid router.
var deepseek3 = architecture{
	modelTypes: []string{"deepseek_v3"},
	gguf:       "deepseek2",
	defaults:   deepseekDefaults,
	build:      func(b *nn.Builder) nn.Decoder { return latentDecoder(b, nil) },
}

// deepseek32 is DeepSeek-V3.2, which adds an indexer.
var deepseek32 = architecture{
	modelTypes: []string{"deepseek_v32"},
	gguf:       "deepseek32",
	defaults: deepseekDefaultsWith(map[string]any{
		"max_position_embeddings": 163840.0, "index_topk": 2048.0, "index_head_dim": 128.0, "index_n_heads": 64.0,
	}),
	build: func(b *nn.Builder) nn.Decoder { return latentDecoder(b, b.ReadIndexer(false)) },
}

var deepseekDefaults = map[string]any{
	"max_position_embeddings": 4096.0,
	"q_lora_rank":             1536.0, "kv_lora_rank": 512.0, "qk_nope_head_dim": 128.0, "qk_rope_head_dim": 64.0, "v_head_dim": 128.0,
	"n_routed_experts": 256.0, "num_experts_per_tok": 8.0, "moe_intermediate_size": 2048.0, "n_shared_experts": 1.0,
	"n_group": 8.0, "topk_group": 4.0, "routed_scaling_factor": 2.5, "first_k_dense_replace": 3.0,
}

func deepseekDefaultsWith(changes map[string]any) map[string]any {
	defaults := maps.Clone(deepseekDefaults)
	maps.Copy(defaults, changes)
	return defaults
}

// latentDecoder is DeepSeek-V3's stack. indexer may be nil.
func latentDecoder(b *nn.Builder, indexer *nn.Indexer) nn.Decoder {
	if b.IsGGUF() && !b.Has("", "expert_gating_func") && !b.HasGGUFTensor(fmt.Sprintf("blk.%d.exp_probs_b.bias", b.LayerCount-1)) {
		b.Failf("DeepSeek-V2's softmax router is not supported")
	}
	latent, experts := b.ReadLatent(), b.SigmoidExperts()
	if latent.Indexer = indexer; indexer != nil {
		b.PerLayer("layer_types", "indexed_attention", "deepseek_sparse_attention", "full_attention")
	}
	layer := func(l *nn.Builder) nn.Layer { return nn.Layer{l.LatentAttention(latent), l.Experts(experts)} }
	decoder := nn.Decoder{Embedding: b.Embedding(), Output: b.Output(), Layers: b.Layers(layer)}
	if indexer == nil {
		decoder.Head = layer
	}
	return decoder
}
