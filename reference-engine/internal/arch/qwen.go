package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// qwen2 is Llama with biases on the query, key and value.
var qwen2 = architecture{
	modelTypes: []string{"qwen2"},
	gguf:       "qwen2",
	defaults:   map[string]any{"max_position_embeddings": 32768.0, "sliding_window": 4096.0},
	build: func(b *nn.Builder) nn.Decoder {
		ignoreIdleWindow(b)
		return uniform(b, nn.Attention{Rope: b.Rope(), InputBias: true}, nn.MLP{})
	},
}

// qwen3 is Llama with a norm on each query and key head.
var qwen3 = architecture{
	modelTypes: []string{"qwen3"},
	gguf:       "qwen3",
	defaults:   map[string]any{"max_position_embeddings": 32768.0, "sliding_window": 4096.0, "head_dim": 128.0},
	build: func(b *nn.Builder) nn.Decoder {
		ignoreIdleWindow(b)
		bias := b.Flag("attention_bias", "", false)
		return uniform(b, nn.Attention{Rope: b.Rope(), InputBias: bias, OutputBias: bias, QueryKeyNorm: true}, nn.MLP{})
	},
}

// ignoreIdleWindow is for Qwen's configurations, which name a window even when no layer uses it.
func ignoreIdleWindow(b *nn.Builder) {
	allFull := b.PerLayer("layer_types", "full_attention") != nil
	if allFull || !b.Flag("use_sliding_window", "", false) || b.Number("max_window_layers", "", 28) >= float64(b.LayerCount) {
		b.Ignore("sliding_window")
	}
}
