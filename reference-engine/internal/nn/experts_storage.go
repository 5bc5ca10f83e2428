package nn

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// expertMatrix is where a checkpoint keeps one of an expert's three matrices.
type expertMatrix struct {
	name Name
	storage
}

// routedExperts declares each expert's matrices by themselves, so that one expert can be loaded without the others.
func (b *Builder) routedExperts(options Experts, in pass.Buffer, live []pass.Buffer) []*mlp {
	layout, routed := b.network.Layout, make([]*mlp, options.Count)
	gateOut := layout.Buffer(options.Size, slices.Concat(live, []pass.Buffer{in})...)
	upOut := layout.Buffer(options.Size, slices.Concat(live, []pass.Buffer{in, gateOut})...)
	downOut := layout.Buffer(b.HiddenSize, slices.Concat(live, []pass.Buffer{gateOut})...)
	for index := range routed {
		gate, up, down := b.findExpert(options, index)
		routed[index] = &mlp{
			gate:       pass.Projection{Linear: b.linear(gate.name, options.Size, b.HiddenSize, gate.storage), Out: gateOut},
			up:         pass.Projection{Linear: b.linear(up.name, options.Size, b.HiddenSize, up.storage), Out: upOut},
			down:       pass.Projection{Linear: b.linear(down.name, b.HiddenSize, options.Size, down.storage), Out: downOut},
			activation: options.Activation,
		}
	}
	return routed
}

// findExpert tells the layout from the tensors that are there.
func (b *Builder) findExpert(options Experts, index int) (gate, up, down expertMatrix) {
	stacked := storage{bias: options.Bias, stack: options.Count, index: index}
	has := func(hf, gguf string) bool { return b.hasTensor(Name{options.Prefix + hf, gguf}) }
	apart := func(module string, stored storage) (gate, up, down expertMatrix) {
		matrix := func(part string) expertMatrix {
			return expertMatrix{Name{options.Prefix + module + part + "_proj", "ffn_" + part + "_exps"}, stored}
		}
		return matrix("gate"), matrix("up"), matrix("down")
	}
	fused := func(gateUp, output string, stored storage) (gate, up, down expertMatrix) {
		down = expertMatrix{Name{options.Prefix + output, "ffn_down_exps"}, stored}
		gate = expertMatrix{Name{options.Prefix + gateUp, "ffn_gate_up_exps"}, stored}
		gate.fusedRows = 2 * options.Size
		up = gate
		if up.firstRow = options.Size; options.Alternating && !b.IsGGUF() {
			gate.row, up.row, up.firstRow = inRuns(1, 2), inRuns(1, 2), 1
		}
		return gate, up, down
	}

	switch {
	case has("input_linear.weight", "ffn_gate_up_exps.weight"):
		return fused("input_linear", "output_linear", stacked)
	case b.IsGGUF():
		return apart("", stacked)
	case has("experts.gate_up_proj", ""), has("experts.gate_up_proj.weight", ""):
		// gpt-oss keeps its experts transposed unless they are quantized.
		stacked.bare, stacked.biasSuffix = has("experts.gate_up_proj", ""), "_bias"
		stacked.transposed = stacked.bare && options.Alternating
		return fused("experts.gate_up_proj", "experts.down_proj", stacked)
	}
	for _, module := range []string{"switch_mlp.", "experts.", "experts.switch_glu."} { // MLX's
		if has(module+"gate_proj.weight", "") {
			return apart(module, stacked)
		}
	}
	return apart(fmt.Sprintf("experts.%d.", index), storage{bias: options.Bias})
}
