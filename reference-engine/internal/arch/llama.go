package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

var llama = architecture{
	modelTypes: []string{"llama"},
	gguf:       "llama",
	defaults:   map[string]any{"max_position_embeddings": 2048.0},
	build: func(b *nn.Builder) nn.Decoder {
		attention, mlp := llamaBlocks(b)
		return uniform(b, attention, mlp)
	},
}

// llamaBlocks is where the families that descend from Llama start.
func llamaBlocks(b *nn.Builder) (nn.Attention, nn.MLP) {
	bias := b.Flag("attention_bias", "", false)
	return nn.Attention{Rope: b.Rope(), InputBias: bias, OutputBias: bias, Permuted: true}, nn.MLP{Bias: b.Flag("mlp_bias", "", false)}
}

// uniform is a decoder whose layers are all alike.
func uniform(b *nn.Builder, attention nn.Attention, mlp nn.MLP) nn.Decoder {
	return nn.Decoder{
		Embedding: b.Embedding(),
		Output:    b.Output(),
		Layers:    b.Layers(func(l *nn.Builder) nn.Layer { return nn.Layer{l.Attention(attention), l.MLP(mlp)} }),
	}
}
