package nn

import (
	"cmp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// MLP describes a feed-forward block that is gated by SiLU.
type MLP struct {
	Size int // 0 for the model's FeedForwardSize
	Bias bool
	// GateUp and Down are for a safetensors checkpoint that keeps the gate's rows, and then up's, in one tensor.
	GateUp, Down string
}

type mlp struct{ gate, up, down pass.Projection }

// MLP declares a feed-forward block, and the norm before it.
func (b *Builder) MLP(options MLP) Residual {
	return b.residual(Name{"post_attention_layernorm", "ffn_norm"}, func(in pass.Buffer) Block {
		size, plain := cmp.Or(options.Size, b.FeedForwardSize), storage{bias: options.Bias}
		gate, up := plain, plain
		if options.GateUp != "" && !b.IsGGUF() {
			gate.fusedRows, up.fusedRows, up.firstRow = 2*size, 2*size, size
		}
		m := new(mlp)
		m.gate = b.projection(Name{cmp.Or(options.GateUp, "mlp.gate_proj"), "ffn_gate"}, size, b.HiddenSize, gate, in)
		m.up = b.projection(Name{cmp.Or(options.GateUp, "mlp.up_proj"), "ffn_up"}, size, b.HiddenSize, up, in, m.gate.Out)
		m.down = b.projection(Name{cmp.Or(options.Down, "mlp.down_proj"), "ffn_down"}, b.HiddenSize, size, plain, m.gate.Out)
		return m
	})
}

func (m *mlp) forward(p *pass.Pass, in pass.Buffer) pass.Buffer {
	p.Project(in, m.gate, m.up)
	p.Gate(m.gate.Out, m.up.Out)
	p.Project(m.gate.Out, m.down)
	return m.down.Out
}
