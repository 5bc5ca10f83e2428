package arch

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// gemma3 has a norm on both sides of each block, and five layers with a window for each global one.
var gemma3 = architecture{
	modelTypes: []string{"gemma3_text"},
	gguf:       "gemma3",
	multimodal: "gemma3",
	// The published multimodal models rely on these.
	defaults: map[string]any{
		"vocab_size": 262208.0, "max_position_embeddings": 131072.0, "num_attention_heads": 8.0, "num_key_value_heads": 4.0, "head_dim": 256.0,
		"query_pre_attn_scalar": 256.0, "sliding_window": 4096.0, "tie_word_embeddings": true,
	},
	build: func(b *nn.Builder) nn.Decoder {
		b.CenteredNorms(false)
		b.Refuse("use_bidirectional_attention", "", false, "attention to later tokens")
		g := readGemma(b)
		// GGUF lacks the scale. It is that of the head but in the 27B model, which llama.cpp too knows by its layers.
		scalar := b.HeadSize
		if b.LayerCount == 62 {
			scalar = b.HiddenSize / b.Heads
		}
		g.attention.Scale = 1 / math.Sqrt(b.Positive("query_pre_attn_scalar", "", float64(scalar)))
		return nn.Decoder{
			Embedding: g.embedding,
			Layers: b.Layers(func(l *nn.Builder) nn.Layer {
				return gemmaLayer(l, l.Attention(g.attentionOf(l)), l.MLP(g.mlp))
			}),
			Output: g.output,
		}
	},
}

// gemma is what Gemma 3 and 4 have in common.
type gemma struct {
	embedding             nn.Embedding
	output                nn.Output
	attention             nn.Attention
	mlp                   nn.MLP
	windows               []int
	localRope, globalRope nn.Rope
}

func readGemma(b *nn.Builder) gemma {
	b.Ignore("hidden_act") // The other name counts.
	b.Refuse("hidden_activation", "", "gelu_pytorch_tanh", "any activation but gelu_pytorch_tanh")
	limit := b.Number("final_logit_softcapping", "final_logit_softcapping", 0)
	if limit != 0 {
		limit = b.Positive("final_logit_softcapping", "final_logit_softcapping", nn.Required)
	}
	bias := b.Flag("attention_bias", "", false)
	g := gemma{
		embedding: b.Embedding().Times(math.Sqrt(float64(b.HiddenSize))),
		output:    b.Output().Capped(limit),
		attention: nn.Attention{InputBias: bias, OutputBias: bias, QueryKeyNorm: true},
		mlp:       nn.MLP{Activation: kernels.Activation{Curve: kernels.GELU}, Norm: nn.Name{HF: "pre_feedforward_layernorm"}},
		windows:   b.Windows(6),
	}
	g.localRope, g.globalRope = b.LocalAndGlobalRope()
	return g
}

func (g gemma) attentionOf(l *nn.Builder) nn.Attention {
	attention, rope := g.attention, g.globalRope
	if attention.Window = g.windows[l.Index]; attention.Window > 0 {
		rope = g.localRope
	}
	attention.Rope = rope.On(l.HeadSize)
	return attention
}

func gemmaLayer(l *nn.Builder, attention, feedForward nn.Residual) nn.Layer {
	return nn.Layer{
		l.ThenNorm(attention, nn.Name{HF: "post_attention_layernorm", GGUF: "post_attention_norm"}),
		l.ThenNorm(feedForward, nn.Name{HF: "post_feedforward_layernorm", GGUF: "post_ffw_norm"}),
	}
}
