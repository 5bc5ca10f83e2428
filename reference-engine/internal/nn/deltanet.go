package nn

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// DeltaNet describes Qwen's gated delta net, which has one decay for each value head.
type DeltaNet struct {
	kernels.DeltaShape
	taps int
}

var (
	deltaNetFilters = Name{"linear_attn.conv1d", "ssm_conv1d"}
	groupedGates    = Name{"linear_attn.in_proj_ba", "ssm_ba"} // only in Qwen3-Next
)

// ReadDeltaNet reads the sizes of the model's delta nets.
func (b *Builder) ReadDeltaNet() DeltaNet {
	d := DeltaNet{taps: b.Size("linear_conv_kernel_dim", "ssm.conv_kernel", 4)}
	d.KeyHeads, d.ValueHeads = b.Size("linear_num_key_heads", "ssm.group_count", 16), b.Size("linear_num_value_heads", "ssm.time_step_rank", 32)
	d.KeySize = b.Size("linear_key_head_dim", "ssm.state_size", 128)
	d.ValueSize = b.Size("linear_value_head_dim", "", 128)
	if b.IsGGUF() {
		d.ValueSize = max(1, b.Size("", "ssm.inner_size", Required)/d.ValueHeads)
	}
	d.Tiled = b.IsGGUF() && b.Flag("", "ssm.v_head_reordered", true)
	b.checkDelta(d.DeltaShape, d.taps)
	b.Ignore("mamba_ssm_dtype")
	if gate := b.Text("output_gate_type", "", "silu"); gate != "silu" && gate != "swish" {
		b.Failf("output_gate_type %.60q is not supported (supported: silu)", gate)
	}
	return d
}

// HasMLXDeltaNets reports whether a folder has been through MLX's converter, which alone puts the 1 last in the filters' shape.
func (b *Builder) HasMLXDeltaNets() bool {
	for index := range b.LayerCount {
		if shape := b.shapeOf(deltaNetFilters.suffixed(".weight").within(b.names.layer(index))); len(shape) == 3 {
			return shape[2] == 1
		}
	}
	return false
}

// DeltaNet declares a gated delta net, and the norm before it.
func (b *Builder) DeltaNet(options DeltaNet) Residual {
	// Converters leave Qwen3-Next's value heads in order. Its tensors tell it from Qwen3.5, whose name Ollama gives it.
	options.Tiled = options.Tiled && !b.hasTensor(groupedGates.suffixed(".weight"))
	return b.residual(Name{"input_layernorm", "attn_norm"}, func(in pass.Buffer) Block {
		d, keys, values := b.newDelta(options.DeltaShape, options.taps, in), options.KeyHeads*options.KeySize, options.ValueHeads*options.ValueSize
		query, key, value, gate := b.deltaNetHeads(options.DeltaShape)
		strength, decay := b.deltaNetGates(options.DeltaShape)

		channels := 2*keys + values
		d.rule.Queries = d.convolved(d.input(query, keys), deltaNetFilters, 0, channels)
		d.rule.Keys = d.convolved(d.input(key, keys), deltaNetFilters, keys, channels)
		d.rule.Values = d.convolved(d.input(value, values), deltaNetFilters, 2*keys, channels)
		d.rule.Strengths, d.rule.Decays = d.input(strength, options.ValueHeads), d.input(decay, options.ValueHeads)
		d.decayWeights("linear_attn.", 1)

		d.gate = b.projection(gate.name, values, b.HiddenSize, gate.stored, in, d.rule.Out)
		d.headNorm = b.plainNorm(Name{"linear_attn.norm", "ssm_norm"}, options.ValueSize)
		d.output = b.projection(Name{"linear_attn.out_proj", "ssm_out"}, b.HiddenSize, values, storage{}, d.gate.Out)
		return d.delta
	})
}

func (b *Builder) deltaNetHeads(shape kernels.DeltaShape) (query, key, value, gate part) {
	keys, values := shape.KeyHeads*shape.KeySize, shape.ValueHeads*shape.ValueSize
	// Qwen3-Next has all that belongs to one key head together.
	if name := (Name{"linear_attn.in_proj_qkvz", "ssm_in"}); b.hasTensor(name.suffixed(".weight")) {
		parts := fusedParts(name, shape.KeyHeads, keys, keys, values, values)
		return parts[0], parts[1], parts[2], parts[3]
	}
	if name := (Name{GGUF: "attn_qkv_gate"}); b.hasTensor(name.suffixed(".weight")) {
		parts := fusedParts(name, 1, keys, keys, values, values)
		return parts[0], parts[1], parts[2], parts[3]
	}
	parts := fusedParts(Name{"linear_attn.in_proj_qkv", "attn_qkv"}, 1, keys, keys, values)
	return parts[0], parts[1], parts[2], part{name: Name{"linear_attn.in_proj_z", "attn_gate"}}
}

func (b *Builder) deltaNetGates(shape kernels.DeltaShape) (strength, decay part) {
	name, groups := groupedGates, shape.KeyHeads
	if !b.hasTensor(name.suffixed(".weight")) {
		name, groups = Name{GGUF: "ssm_beta_alpha"}, 1
	}
	if !b.hasTensor(name.suffixed(".weight")) {
		return part{name: Name{"linear_attn.in_proj_b", "ssm_beta"}}, part{name: Name{"linear_attn.in_proj_a", "ssm_alpha"}}
	}
	parts := fusedParts(name, groups, shape.ValueHeads, shape.ValueHeads)
	return parts[0], parts[1]
}

// fusedParts finds layers of the given sizes in a matrix of so many groups, each of which has its share of them in turn.
func fusedParts(name Name, groups int, sizes ...int) (parts []part) {
	total, first := 0, 0
	for _, size := range sizes {
		total += size
	}
	for _, size := range sizes {
		stored := storage{fusedRows: total, firstRow: first}
		if groups > 1 {
			stored.row = inRuns(size/groups, total/groups)
		}
		parts, first = append(parts, part{name, stored}), first+size/groups
	}
	return parts
}
