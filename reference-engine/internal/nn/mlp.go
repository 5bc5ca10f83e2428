package nn

import (
	"cmp"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// MLP describes a gated feed-forward block.
type MLP struct {
	Size       int // 0 for the layer's FeedForwardSize
	Bias       bool
	Activation kernels.Activation

	Norm Name // of the norm before it, in each format that does not use Llama's
	// Prefix takes the place of "mlp" in safetensors, and Suffix follows the names in GGUF.
	Prefix, Suffix string
	// GateUp and Down are for a safetensors checkpoint that keeps the gate's rows, and then up's, in one tensor.
	GateUp, Down string
}

var feedForwardNorm = Name{"post_attention_layernorm", "ffn_norm"}

type mlp struct {
	gate, up, down pass.Projection
	activation     kernels.Activation
}

// MLP declares a feed-forward block, and the norm before it.
func (b *Builder) MLP(options MLP) Residual {
	return b.residual(options.Norm.or(feedForwardNorm), func(in pass.Buffer) Block {
		return b.feedForward(options, in)
	})
}

// feedForward declares the block without a norm. It overwrites neither its input nor the live buffers.
func (b *Builder) feedForward(options MLP, in pass.Buffer, live ...pass.Buffer) *mlp {
	size := cmp.Or(options.Size, b.FeedForwardSize)
	if size == 0 {
		size = b.Size("intermediate_size", "feed_forward_length", Required)
	}
	plain := storage{bias: options.Bias}
	gate, up := plain, plain
	if options.GateUp != "" && !b.IsGGUF() {
		gate.fusedRows, up.fusedRows, up.firstRow = 2*size, 2*size, size
	}
	name := func(part, fused string) Name {
		return Name{cmp.Or(fused, cmp.Or(options.Prefix, "mlp")+"."+part+"_proj"), "ffn_" + part + options.Suffix}
	}
	m := &mlp{activation: options.Activation}
	live = append(slices.Clone(live), in)
	m.gate = b.projection(name("gate", options.GateUp), size, b.HiddenSize, gate, live...)
	live = append(live, m.gate.Out)
	m.up = b.projection(name("up", options.GateUp), size, b.HiddenSize, up, live...)
	m.down = b.projection(name("down", options.Down), b.HiddenSize, size, plain, live...)
	return m
}

func (m *mlp) forward(p *pass.Pass, in pass.Buffer) pass.Buffer {
	p.Project(in, m.gate, m.up)
	p.Gate(m.gate.Out, m.up.Out, m.activation)
	p.Project(m.gate.Out, m.down)
	return m.down.Out
}

// or fills in the formats that have no name.
func (n Name) or(usual Name) Name { return Name{cmp.Or(n.HF, usual.HF), cmp.Or(n.GGUF, usual.GGUF)} }
