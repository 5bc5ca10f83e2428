package nn

import (
	"fmt"
	"slices"
)

const maxLayers = 1 << 10

// Config is the shape that every architecture has.
type Config struct {
	Architecture    string // as the checkpoint names it
	VocabSize       int    // the number of logits, which may exceed the tokenizer's size
	ContextLength   int
	LayerCount      int
	HiddenSize      int
	FeedForwardSize int // 0 if the model has none
	Heads           int
	KeyValueHeads   int
	HeadSize        int
	NormEpsilon     float32
	TiedOutput      bool // the embedding also serves as the output layer

	// Recurrent is set if some layers carry a state from each token to the next.
	Recurrent bool
	// Sparsity is how many times more experts a layer has than a token uses, rounded down, or 0 without experts.
	Sparsity int

	RopeBase   float64
	RopeScaled bool
}

// readConfig has the defaults that transformers and llama.cpp give most architectures.
func (b *Builder) readConfig() {
	vocabSize, epsilon := Required, 1e-6
	b.TiedOutput = b.Flag("tie_word_embeddings", "", false)
	if b.IsGGUF() {
		name := b.pick(b.names.embedding().suffixed(".weight"))
		if embedding, _ := b.source.Tensor(name); len(embedding.Shape) > 0 {
			vocabSize = embedding.Shape[0]
		} else {
			b.Failf("the vocabulary has no size, because the matrix %q is missing", name)
		}
		epsilon = Required
	}
	// A multimodal model has the setting outside text_config too, where it is true unless it is given. As in GGUF, an
	// output layer is then used if there is one.
	if outer := (Settings{document: b.document}); b.IsGGUF() || b.prefix != "" && outer.Flag("tie_word_embeddings", "", true) {
		b.TiedOutput = b.TiedOutput || !b.hasTensor(b.names.output().suffixed(".weight"))
	}
	b.VocabSize = b.Size("vocab_size", "vocab_size", vocabSize)
	b.ContextLength = b.Size("max_position_embeddings", "context_length", Required)
	b.HiddenSize = b.Size("hidden_size", "embedding_length", Required)
	b.readLayerCount()
	b.Heads = b.Size("num_attention_heads", "attention.head_count", Required)
	b.FeedForwardSize, b.feedForwardSizes = b.layerSizes("intermediate_size", "feed_forward_length", 0)
	b.KeyValueHeads, b.keyValueHeads = b.layerSizes("num_key_value_heads", "attention.head_count_kv", b.Heads)
	b.HeadSize = b.Count("head_dim", "attention.key_length", b.HiddenSize/b.Heads)
	b.NormEpsilon = float32(b.Positive("rms_norm_eps", "attention.layer_norm_rms_epsilon", epsilon))
}

// readLayerCount leaves out the layers that only draft later tokens (MTP). They follow the others, and GGUF counts them.
func (b *Builder) readLayerCount() {
	b.LayerCount = b.Size("num_hidden_layers", "block_count", Required)
	drafting := b.Count("num_nextn_predict_layers", "nextn_predict_layers", 0)
	if b.IsGGUF() {
		b.LayerCount -= drafting
	}
	switch {
	case b.LayerCount+drafting > maxLayers:
		b.Failf("%d layers exceed the limit of %d", b.LayerCount+drafting, maxLayers)
	case b.LayerCount < 1:
		b.Failf("all of the layers only draft tokens for another model (MTP)")
	default:
		for index := range drafting {
			b.IgnoreTensors(b.pick(b.names.layer(b.LayerCount+index)) + "*")
		}
	}
	b.Ignore("mtp_*", "num_mtp_layers")
	b.IgnoreTensors("mtp.*", "model.mtp.*", "language_model.mtp.*")
}

// layerSizes reads a size that may be 0, and that GGUF may give for each layer. It then returns the largest too.
func (b *Builder) layerSizes(hf, gguf string, fallback int) (largest int, each []int) {
	if _, isList := b.document.values.Ints(b.key(hf, gguf)); !isList {
		return b.Count(hf, gguf, fallback), nil
	}
	sizes := b.Numbers(hf, gguf)
	if len(sizes) == 0 || len(sizes) < b.LayerCount || slices.Min(sizes) < 0 || slices.Max(sizes) > maxSize {
		b.reject(hf, gguf, fmt.Sprintf("a size for each of %d layers", b.LayerCount))
		return fallback, nil
	}
	for _, size := range sizes {
		each = append(each, int(size))
	}
	return slices.Max(each), each
}
