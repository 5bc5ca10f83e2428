package nn

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// layerInputs are Gemma 4's per-layer embeddings: for each layer, a token's row of a second table, mixed with a
// projection of its embedding.
type layerInputs struct {
	size       int // for one layer
	table      *pass.Linear
	lookedUp   pass.Buffer
	projection pass.Projection // whose output is kept for the layers
	norm       *pass.Norm
	hiddenSize int
}

// WithLayerInputs gives each token so many further values for each layer.
func (b *Builder) WithLayerInputs(e Embedding, size int) Embedding {
	width, body := b.LayerCount*size, Name{HF: b.names.body}
	e.inputs = &layerInputs{
		size:     size,
		table:    b.linear(Name{"embed_tokens_per_layer", "per_layer_token_embd"}.within(body), b.VocabSize, width, storage{}),
		lookedUp: b.network.Layout.Buffer(width),
		projection: pass.Projection{
			Linear: b.linear(Name{"per_layer_model_projection", "per_layer_model_proj"}.within(body), width, b.HiddenSize, storage{}),
			Out:    b.network.Layout.Kept(width),
		},
		norm:       b.norm(Name{"per_layer_projection_norm", "per_layer_proj_norm"}.within(body), size),
		hiddenSize: b.HiddenSize,
	}
	return e
}

func (l *layerInputs) fill(p *pass.Pass) {
	all := l.projection.Out
	p.Project(pass.Stream, l.projection)
	p.Scale(all, float32(1/math.Sqrt(float64(l.hiddenSize))))
	p.Normalize(all, all, l.norm)
	p.LookUp(l.lookedUp, l.table)
	p.Scale(l.lookedUp, float32(math.Sqrt(float64(l.size))))
	p.Add(all, l.lookedUp)
	p.Scale(all, 1/math.Sqrt2)
}

// layerInput is a feed-forward block whose up projection is the layer's share of the layerInputs.
type layerInput struct {
	gate, down pass.Projection
	all, own   pass.Buffer
	share      kernels.Runs
	activation kernels.Activation
}

// LayerInput declares the block that adds a layer's own input, and the norm after it. It has none before it.
func (b *Builder) LayerInput(e Embedding, activation kernels.Activation) Residual {
	size := e.inputs.size
	l := &layerInput{all: e.inputs.projection.Out, share: kernels.Runs{Len: size, From: b.Index * size}, activation: activation}
	l.gate = b.projection(Name{"per_layer_input_gate", "inp_gate"}, size, b.HiddenSize, storage{})
	l.own = b.network.Layout.Buffer(size, l.gate.Out)
	l.down = b.projection(Name{"per_layer_projection", "proj"}, b.HiddenSize, size, storage{}, l.gate.Out)
	return b.ThenNorm(Residual{normalized: pass.Stream, block: l, scale: 1}, Name{"post_per_layer_input_norm", "post_norm"})
}

func (l *layerInput) forward(p *pass.Pass, in pass.Buffer) pass.Buffer {
	p.Project(in, l.gate)
	p.Copy(l.own, l.all, l.share)
	p.Gate(l.gate.Out, l.own, l.activation)
	p.Project(l.gate.Out, l.down)
	return l.down.Out
}
