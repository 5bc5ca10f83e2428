package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// mistral is Llama with a sliding window, in every layer or in some. Converters write it as llama, without the window.
var mistral = architecture{
	modelTypes: []string{"mistral", "ministral"},
	multimodal: "mistral3",
	defaults:   map[string]any{"max_position_embeddings": 131072.0, "num_key_value_heads": 8.0, "sliding_window": 4096.0},
	build: func(b *nn.Builder) nn.Decoder {
		rope, window, types := b.Rope(), b.Window(), b.PerLayer("layer_types", "full_attention", "sliding_attention")
		return nn.Decoder{
			Embedding: b.Embedding(),
			Layers: b.Layers(func(l *nn.Builder) nn.Layer {
				attention := nn.Attention{Rope: rope}
				if types == nil || types[l.Index] == "sliding_attention" {
					attention.Window = window
				}
				return nn.Layer{l.Attention(attention), l.MLP(nn.MLP{})}
			}),
			Output: b.Output(),
		}
	},
}
