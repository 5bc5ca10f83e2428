package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// smollm3 is Llama without RoPE in every fourth layer.
var smollm3 = architecture{
	modelTypes: []string{"smollm3"},
	gguf:       "smollm3",
	defaults:   map[string]any{"max_position_embeddings": 32768.0, "num_key_value_heads": 4.0, "rope_theta": 2e6, "tie_word_embeddings": true},
	build: func(b *nn.Builder) nn.Decoder {
		attention, mlp := llamaBlocks(b)
		interval := b.Size("no_rope_layer_interval", "", 4)
		rotates := b.PerLayer("no_rope_layers", "0", "1") // Despite the name, 1 means RoPE.
		if !b.Flag("use_sliding_window", "", false) {
			b.Ignore("sliding_window")
		}
		return nn.Decoder{
			Embedding: b.Embedding(),
			Layers: b.Layers(func(l *nn.Builder) nn.Layer {
				attention := attention
				if rotates == nil && (l.Index+1)%interval == 0 || rotates != nil && rotates[l.Index] == "0" {
					attention.Rope = nn.Rope{}
				}
				return nn.Layer{l.Attention(attention), l.MLP(mlp)}
			}),
			Output: b.Output(),
		}
	},
}
