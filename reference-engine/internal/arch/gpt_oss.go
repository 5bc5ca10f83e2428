package arch

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// gptOSS has attention sinks, a window in every other layer, and experts with biases and a clamped gate.
var gptOSS = architecture{
	modelTypes: []string{"gpt_oss"},
	gguf:       "gpt-oss gptoss",
	defaults: map[string]any{
		"max_position_embeddings": 131072.0, "num_key_value_heads": 8.0, "head_dim": 64.0, "rms_norm_eps": 1e-5,
		"sliding_window": 128.0, "num_experts_per_tok": 4.0, "rope_theta": 150000.0,
		"rope_parameters": map[string]any{"rope_type": "yarn", "factor": 32.0, "truncate": false, "original_max_position_embeddings": 4096.0},
	},
	build: func(b *nn.Builder) nn.Decoder {
		b.Ignore("experts_per_token", "initial_context_length") // OpenAI's own names for settings that are also there
		bias := b.Flag("attention_bias", "", true)
		rope, windows, experts := b.Rope(), b.Windows(2), b.SoftmaxExperts()
		experts.Bias, experts.Alternating, experts.Norm = true, true, nn.Name{GGUF: "post_attention_norm"}
		experts.Activation = kernels.Activation{
			Limit: float32(b.Positive("swiglu_limit", "", 7)), Slope: float32(b.Positive("swiglu_alpha", "", 1.702)), UpOffset: 1,
		}
		b.AcceptGGUFNames(".attn_output.", ".attn_out.", ".attn_sinks.weight", ".attn_sinks", ".post_attention_norm.", ".ffn_norm.") // Ollama's
		return nn.Decoder{
			Embedding: b.Embedding(),
			Layers: b.Layers(func(l *nn.Builder) nn.Layer {
				attention := nn.Attention{Rope: rope, Window: windows[l.Index], InputBias: bias, OutputBias: bias, Sinks: true}
				return nn.Layer{l.Attention(attention), l.Experts(experts)}
			}),
			Output: b.Output(),
		}
	},
}
