package nn

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

const maxLayers = 1 << 10

// Config is the shape that every architecture has.
type Config struct {
	Architecture    string // as the checkpoint names it
	VocabSize       int    // the number of logits, which may exceed the tokenizer's size
	ContextLength   int
	LayerCount      int
	HiddenSize      int
	FeedForwardSize int
	Heads           int
	KeyValueHeads   int
	HeadSize        int
	NormEpsilon     float32
	TiedOutput      bool // the embedding also serves as the output layer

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
	b.LayerCount = b.Size("num_hidden_layers", "block_count", Required)
	b.HiddenSize = b.Size("hidden_size", "embedding_length", Required)
	b.FeedForwardSize = b.Size("intermediate_size", "feed_forward_length", Required)
	b.Heads = b.Size("num_attention_heads", "attention.head_count", Required)
	b.KeyValueHeads = b.Size("num_key_value_heads", "attention.head_count_kv", b.Heads)
	b.HeadSize = b.Size("head_dim", "attention.key_length", b.HiddenSize/b.Heads)
	b.NormEpsilon = float32(b.Positive("rms_norm_eps", "attention.layer_norm_rms_epsilon", epsilon))

	switch {
	case b.LayerCount > maxLayers:
		b.Failf("%d layers exceed the limit of %d", b.LayerCount, maxLayers)
	case b.Heads%b.KeyValueHeads != 0:
		b.Failf("%d heads cannot share %d key-value heads equally", b.Heads, b.KeyValueHeads)
	case b.HeadSize < 2 || b.HeadSize%2 != 0 || b.HeadSize > kernels.MaxHeadSize:
		b.Failf("head size %d is not an even number from 2 to %d", b.HeadSize, kernels.MaxHeadSize)
	}
}
