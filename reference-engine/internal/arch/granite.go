package arch

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// granite is Llama with multipliers on the embedding, the attention scores, the residual branches and the logits.
var granite = architecture{
	modelTypes: []string{"granite"},
	gguf:       "granite",
	defaults:   map[string]any{"max_position_embeddings": 2048.0, "attention_multiplier": 1.0},
	build: func(b *nn.Builder) nn.Decoder {
		attention, mlp := graniteBlocks(b)
		return graniteDecoder(b, attention, func(l *nn.Builder) nn.Residual { return l.MLP(mlp) })
	},
}

func graniteBlocks(b *nn.Builder) (nn.Attention, nn.MLP) {
	attention, mlp := llamaBlocks(b)
	// A dense Granite 4 is written as Granite 3, with a switch for RoPE and the sizes of blocks that it lacks.
	if !b.Flag("", "rope.scaling.finetuned", true) {
		attention.Rope = nn.Rope{}
	}
	b.Ignore("ssm.*", "expert_shared_feed_forward_length")
	return attention, mlp
}

// granite4 is the dense form of a family that may also have experts and Mamba layers.
var granite4 = architecture{
	modelTypes: []string{"granitemoehybrid"},
	defaults:   map[string]any{"max_position_embeddings": 2048.0, "attention_multiplier": 1.0, "num_local_experts": 8.0},
	build: func(b *nn.Builder) nn.Decoder {
		if b.PerLayer("layer_types", "attention", "full_attention") == nil {
			b.Failf("layer_types is missing, which makes every layer a Mamba layer, and those are not supported")
		}
		b.Ignore("mamba_*", "time_step_*")
		b.Refuse("normalization_function", "", "rmsnorm", "any norm but rmsnorm")

		attention, _ := llamaBlocks(b)
		if b.Text("position_embedding_type", "", "nope") != "rope" {
			b.Refuse("position_embedding_type", "", "nope", "any but rope and nope")
			attention.Rope = nn.Rope{}
		}
		size := b.Size("shared_intermediate_size", "", 1024)
		mlp := nn.MLP{Size: size, GateUp: "shared_mlp.input_linear", Down: "shared_mlp.output_linear"}
		return graniteDecoder(b, attention, func(l *nn.Builder) nn.Residual { return l.MLP(mlp) })
	},
}

func graniteDecoder(b *nn.Builder, attention nn.Attention, feedForward func(l *nn.Builder) nn.Residual) nn.Decoder {
	attention.Scale = b.Positive("attention_multiplier", "attention.scale", 1/math.Sqrt(float64(b.HeadSize)))
	residual := b.Positive("residual_multiplier", "residual_scale", 1)
	return nn.Decoder{
		Embedding: b.Embedding().Times(b.Positive("embedding_multiplier", "embedding_scale", 1)),
		Layers: b.Layers(func(l *nn.Builder) nn.Layer {
			return nn.Layer{l.Attention(attention).Times(residual), feedForward(l).Times(residual)}
		}),
		Output: b.Output().Over(b.Positive("logits_scaling", "logit_scale", 1)),
	}
}
