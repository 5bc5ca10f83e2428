package arch

import (
	"maps"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// qwen35 is Qwen3.5 and 3.6: delta nets, with gated attention in every fourth layer.
var qwen35 = architecture{
	// Some conversions give the text model its wrapper's type.
	modelTypes: []string{"qwen3_5_text", "qwen3_5"},
	gguf:       "qwen35",
	multimodal: "qwen3_5",
	defaults:   qwenHybridDefaults(map[string]any{"num_key_value_heads": 4.0}),
	build: func(b *nn.Builder) nn.Decoder {
		b.Ignore("mlp_only_layers")
		return qwenHybrid(b, func(l *nn.Builder) nn.Residual { return l.MLP(nn.MLP{Norm: qwenHybridNorm}) })
	},
}

// qwen35MoE has experts, and a shared one behind a gate, in every layer.
var qwen35MoE = architecture{
	modelTypes: []string{"qwen3_5_moe_text", "qwen3_5_moe"},
	gguf:       "qwen35moe",
	multimodal: "qwen3_5_moe",
	defaults:   qwenHybridDefaults(map[string]any{"num_key_value_heads": 2.0}),
	build: func(b *nn.Builder) nn.Decoder {
		b.Refuse("norm_topk_prob", "norm_top_k_prob", true, "leaving the experts' weights unnormalized")
		return qwenHybrid(b, qwenHybridExperts(b, true))
	},
}

// qwen3Next came before those, and differs in how its delta nets are stored.
var qwen3Next = architecture{
	modelTypes: []string{"qwen3_next"},
	gguf:       "qwen3next",
	defaults:   qwenHybridDefaults(map[string]any{"num_key_value_heads": 2.0}),
	build: func(b *nn.Builder) nn.Decoder {
		return qwenHybrid(b, qwenHybridExperts(b, b.Flag("norm_topk_prob", "norm_top_k_prob", true)))
	},
}

var qwenHybridNorm = nn.Name{GGUF: "post_attention_norm"}

func qwenHybridDefaults(own map[string]any) map[string]any {
	maps.Copy(own, map[string]any{"max_position_embeddings": 32768.0, "head_dim": 256.0})
	return own
}

func qwenHybridExperts(b *nn.Builder, normalized bool) func(l *nn.Builder) nn.Residual {
	experts := b.QwenExperts()
	experts.Shared, experts.Norm, experts.Normalized = b.GatedSharedExpert(), qwenHybridNorm, normalized
	return func(l *nn.Builder) nn.Residual { return l.Experts(experts) }
}

// qwenHybrid is all but the feed-forward blocks.
func qwenHybrid(b *nn.Builder, feedForward func(l *nn.Builder) nn.Residual) nn.Decoder {
	b.CenteredNorms(b.HasMLXDeltaNets())
	b.IgnoreMultimodalRope()
	b.Refuse("attn_output_gate", "", true, "attention without a gate")
	bias := b.Flag("attention_bias", "", false)
	attention := nn.Attention{Rope: b.PartialRope(0.25), Gated: true, QueryKeyNorm: true, InputBias: bias, OutputBias: bias}

	deltaNet := b.ReadDeltaNet()
	if b.IsGGUF() {
		b.Ignore("mrope_sections", "*_token_id") // from Ollama's converter
	}

	interval, types := b.Size("full_attention_interval", "full_attention_interval", 4), b.PerLayer("layer_types", "linear_attention", "full_attention")
	recurrent := b.Numbers("", "attention.recurrent_layers")
	isDeltaNet := func(l *nn.Builder) bool {
		switch {
		case types != nil:
			return types[l.Index] == "linear_attention"
		case l.Index < len(recurrent):
			return recurrent[l.Index] != 0
		}
		return (l.Index+1)%interval != 0
	}
	attentionLayer := func(l *nn.Builder) nn.Layer { return nn.Layer{l.Attention(attention), feedForward(l)} }
	return nn.Decoder{
		Embedding: b.Embedding(),
		Layers: b.Layers(func(l *nn.Builder) nn.Layer {
			if isDeltaNet(l) {
				return nn.Layer{l.DeltaNet(deltaNet), feedForward(l)}
			}
			return attentionLayer(l)
		}),
		Output: b.Output(),
		Head:   attentionLayer,
	}
}
