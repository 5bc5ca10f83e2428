package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// graniteMoE is Granite 3 with a mixture of experts in every layer.
var graniteMoE = architecture{
	modelTypes: []string{"granitemoe"},
	gguf:       "granitemoe",
	defaults:   map[string]any{"max_position_embeddings": 2048.0, "attention_multiplier": 1.0, "num_local_experts": 8.0, "num_experts_per_tok": 2.0},
	build: func(b *nn.Builder) nn.Decoder {
		attention, _ := graniteBlocks(b)
		experts := b.SoftmaxExperts()
		experts.Prefix = "block_sparse_moe."
		return graniteDecoder(b, attention, func(l *nn.Builder) nn.Residual { return l.Experts(experts) })
	},
}
