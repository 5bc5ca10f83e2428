package arch

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// gemma4 is Gemma 3 with plain norms and larger global heads. Its sizes differ in whether they have an input for each
// layer, last layers without keys of their own, and experts.
var gemma4 = architecture{
	modelTypes: []string{"gemma4_text"},
	gguf:       "gemma4",
	multimodal: "gemma4",
	defaults:   gemma4Defaults(131072, 512, 256),
	build:      buildGemma4,
}

// gemma4Unified differs in how it takes images and sound.
var gemma4Unified = architecture{
	modelTypes: []string{"gemma4_unified_text"},
	multimodal: "gemma4_unified",
	defaults:   gemma4Defaults(262144, 1024, 0),
	build:      buildGemma4,
}

func gemma4Defaults(context, window, layerInput float64) map[string]any {
	return map[string]any{
		"max_position_embeddings": context, "sliding_window": window, "hidden_size_per_layer_input": layerInput,
		"num_key_value_heads": 4.0, "head_dim": 256.0, "tie_word_embeddings": true,
		"rope_parameters": map[string]any{"full_attention": map[string]any{"rope_type": "proportional", "partial_rotary_factor": 0.25}},
	}
}

func buildGemma4(b *nn.Builder) nn.Decoder {
	b.Refuse("use_bidirectional_attention", "", "vision", "attention to later text")
	g := readGemma(b)
	g.attention.Scale, g.attention.ValueNorm = 1, true
	if last := b.LayerCount - 1; !b.IsGGUF() {
		g.windows[last] = 0 // as transformers insists
	}
	b.Ignore("vocab_size_per_layer_input", "expert_intermediate_size") // The tensors' shapes show both.
	inputSize := b.Count("hidden_size_per_layer_input", "embedding_length_per_layer_input", 0)
	if inputSize > 0 {
		g.embedding = b.WithLayerInputs(g.embedding, inputSize)
	}
	var experts nn.Experts
	if b.Flag("enable_moe_block", "", b.Count("", "expert_count", 0) > 0) {
		experts = b.SoftmaxExperts()
		if scales := "ffn_gate_inp.per_expert_scale"; b.HasGGUFTensor("blk.0." + scales) { // Ollama's name
			experts.ExpertScales.GGUF = scales
		}
	}
	b.Ignore("num_experts", "top_k_experts", "moe_intermediate_size", "expert_feed_forward_length")

	firstSharing := b.LayerCount - b.Count("num_kv_shared_layers", "attention.shared_kv_layers", 0)
	doubled, valueFromKey := b.Flag("use_double_wide_mlp", "", false), b.Flag("attention_k_eq_v", "", false)
	lastOwners := map[bool]*nn.Residual{false: {}, true: {}} // by whether they are global
	layers := b.Layers(func(l *nn.Builder) nn.Layer {
		global, shares := g.windows[l.Index] == 0, l.Index >= firstSharing
		readGemma4Heads(l, global, valueFromKey)
		options, mlp := g.attentionOf(l), g.mlp
		if options.ValueFromKey = global && valueFromKey || l.IsGGUF() && !l.HasValueProjection(); shares {
			options.KeysOf = lastOwners[global]
		}
		attention := l.Attention(options)
		if !shares {
			lastOwners[global] = &attention
		} else if doubled {
			mlp.Size = 2 * l.FeedForwardSize
		}

		var layer nn.Layer
		if experts.Count > 0 {
			layer = gemmaLayer(l, attention, l.MLPAndExperts(mlp, experts))
		} else {
			layer = gemmaLayer(l, attention, l.MLP(mlp))
		}
		if inputSize > 0 {
			layer = append(layer, l.LayerInput(g.embedding, mlp.Activation))
		}
		return l.ThenScale(layer, nn.Name{HF: "layer_scalar", GGUF: "layer_output_scale.weight"})
	})
	return nn.Decoder{Embedding: g.embedding, Layers: layers, Output: g.output}
}

// readGemma4Heads sets a layer's own sizes. GGUF starts from those of a global layer, and config.json from the others'.
func readGemma4Heads(l *nn.Builder, global, valueFromKey bool) {
	l.Ignore("global_head_dim", "num_global_key_value_heads")
	switch {
	case l.IsGGUF():
		local := l.Size("", "attention.key_length_swa", nn.Required)
		l.Refuse("", "attention.value_length_swa", local, "a value size that differs from the key size")
		l.Refuse("", "rope.dimension_count_swa", local, "RoPE on part of a head")
		if !global {
			l.HeadSize = local
		}
	case l.Has("per_layer_config", ""):
		all := l.Object("per_layer_config", "")
		for digits := range 4 { // Its keys are padded with zeros to the length of the longest.
			own := all.Object(fmt.Sprintf("%0*d", digits+1, l.Index), "")
			l.HeadSize, l.KeyValueHeads = own.Size("head_dim", "", l.HeadSize), own.Size("num_key_value_heads", "", l.KeyValueHeads)
		}
	case global:
		if l.HeadSize = l.Size("global_head_dim", "", 512); valueFromKey {
			l.KeyValueHeads = l.Size("num_global_key_value_heads", "", l.KeyValueHeads)
		}
	}
}
