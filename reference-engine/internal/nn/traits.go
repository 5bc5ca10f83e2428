package nn

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// Traits is what a layer computes with, besides its tensors.
type Traits struct {
	Window        int
	Rotated       int     // how many of a head's values RoPE turns
	ScoreSpread   float32 // of attention's scores, if queries and keys have values of about 1; 0 without attention
	ResidualScale float32
	Selection     pass.Selection // of experts
	Activation    kernels.Activation

	headSize, keyValueHeads, feedForwardSize int
	sharedExperts                            int
	recurrent, latent, indexes               bool
}

// Traits describes one layer.
func (n *Network) Traits(layer int) (t Traits) {
	attends := func(size int, scale float64, rotation *pass.Rotation) {
		if t.ScoreSpread = float32(scale * math.Sqrt(float64(size))); rotation != nil {
			t.Rotated, t.ScoreSpread = 2*len(rotation.Frequencies), t.ScoreSpread*rotation.Amplitude(0)*rotation.Amplitude(0)
		}
	}
	var visit func(block Block)
	visit = func(block Block) {
		switch block := block.(type) {
		case *storingAttention:
			visit(block.attention)
		case *attention:
			t.headSize, t.keyValueHeads, t.Window = block.query.size, block.keyValueHeads, block.window
			attends(t.headSize, block.softmax.Scale, block.query.rotation)
		case *latentAttention:
			t.keyValueHeads, t.latent, t.indexes = 1, true, block.indexer != nil
			attends(block.plainSize+block.rotatedSize, block.scale, block.rotation)
		case *delta:
			t.recurrent = true
		case *mlp:
			t.feedForwardSize, t.Activation = n.Layout.Width(block.gate.Out), block.activation
		case *experts:
			t.Selection, t.Activation = block.router.Selection, block.routed[0].activation
			if block.shared != nil {
				t.sharedExperts = n.Layout.Width(block.shared.gate.Out) / n.Layout.Width(block.routed[0].gate.Out)
			}
		case *mlpAndExperts:
			visit(block.mixture)
			visit(block.dense)
		}
	}
	for _, r := range n.decoder.Layers[layer] {
		t.ResidualScale = r.scale
		visit(r.block)
	}
	return t
}

// Scales returns what the embedding and the logits are multiplied by.
func (n *Network) Scales() (embedding, logits float32) {
	return n.decoder.Embedding.scale, n.decoder.Output.scale
}

// Rounded returns traits that the two formats' ways of writing a number do not tell apart.
func (t Traits) Rounded() Traits {
	t.ScoreSpread = stablemath.RoundBF16(t.ScoreSpread)
	return t
}
