package arch

import "github.com/inferdiff/inferdiff/reference-engine/internal/nn"

// ministral3 is Mistral with queries that grow with their position, once that is past the context it was first trained on.
var ministral3 = architecture{
	modelTypes: []string{"ministral3"},
	gguf:       "mistral3",
	multimodal: "mistral3",
	defaults:   map[string]any{"max_position_embeddings": 262144.0, "num_key_value_heads": 8.0, "head_dim": 128.0, "rms_norm_eps": 1e-5},
	build: func(b *nn.Builder) nn.Decoder {
		// GGUF has llama.cpp's name for it, or Ollama's, or in Mistral Small 3.1 neither.
		growth := b.RopeSettings().Number("llama_4_scaling_beta", "scaling_beta", b.Number("", "attention.temperature_scale", 0))
		if !b.IsGGUF() && !b.RopeSettings().Has("llama_4_scaling_beta", "") {
			b.Failf("rope_parameters.llama_4_scaling_beta is missing")
		}
		b.NoteForGGUF("attention.temperature_scale", float32(growth))
		return uniform(b, nn.Attention{Rope: b.Rope().WithQueryGrowth(growth), Window: b.Window(), Permuted: true}, nn.MLP{})
	},
}
