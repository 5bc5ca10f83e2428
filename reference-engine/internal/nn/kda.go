package nn

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// KDA describes Kimi delta attention: a delta net with a decay for each key channel, and gates of low rank.
type KDA struct {
	shape kernels.DeltaShape
	taps  int
	floor float32 // of a decay's logarithm; 0 for none
}

// ReadKDA reads the model's KDA. Published checkpoints have its settings in linear_attn_config, which wins, as in transformers.
func (b *Builder) ReadKDA() KDA {
	heads, size := b.Size("linear_num_heads", "attention.head_count", Required), b.Size("linear_head_dim", "kda.head_dim", Required)
	taps, floor := b.Size("linear_conv_kernel_dim", "ssm.conv_kernel", Required), b.Number("linear_lower_bound", "kda.gate_lower_bound", 0)
	if b.Has("linear_attn_config", "") {
		const usualFloor = -5
		s := b.Object("linear_attn_config", "")
		heads, size, taps = s.Size("num_heads", "", heads), s.Size("head_dim", "", size), s.Size("short_conv_kernel_size", "", taps)
		s.Default(map[string]any{"gate_lower_bound": floor})
		if floor = s.Number("gate_lower_bound", "", 0); s.Flag("safe_gate", "", true) && floor == 0 {
			floor = usualFloor
		}
		s.Ignore("kda_layers", "full_attn_layers") // which repeat layer_types
	}
	if floor > 0 {
		b.Failf("the lower bound of KDA's gate is %g, but must be below 0", floor)
	}
	k := KDA{kernels.DeltaShape{KeyHeads: heads, ValueHeads: heads, KeySize: size, ValueSize: size}, taps, float32(floor)}
	b.checkDelta(k.shape, taps)
	return k
}

// KDA declares such a block, and the norm before it.
func (b *Builder) KDA(options KDA) Residual {
	return b.residual(Name{"input_layernorm", "attn_norm"}, func(in pass.Buffer) Block {
		d, rank := b.newDelta(options.shape, options.taps, in), options.shape.KeySize
		width := options.shape.KeyHeads * rank
		named := func(hf, gguf string) Name { return Name{"self_attn." + hf, gguf} }
		convolved := func(letter string) pass.Buffer {
			projected := d.input(part{name: named(letter+"_proj", "attn_"+letter)}, width)
			return d.convolved(projected, named(letter+"_conv1d", "ssm_conv1d_"+letter), 0, width)
		}
		d.rule.Queries, d.rule.Keys, d.rule.Values = convolved("q"), convolved("k"), convolved("v")
		d.rule.Strengths = d.input(part{name: named("b_proj", "ssm_beta")}, options.shape.ValueHeads)
		d.decayUp = &lowRankUp{in: d.input(part{name: named("f_a_proj", "ssm_f_a")}, rank)}
		d.decayUp.Projection = b.projection(named("f_b_proj", "ssm_f_b"), width, rank, storage{}, d.apart.live...)
		d.rule.Decays, d.rule.Floor = d.decayUp.Out, options.floor
		d.decayWeights("self_attn.", rank)

		d.gate = b.projection(named("g_a_proj", "ssm_g_a"), rank, b.HiddenSize, storage{}, in, d.rule.Out)
		d.gateUp = &lowRankUp{d.gate.Out, b.projection(named("g_b_proj", "ssm_g_b"), width, rank, storage{}, d.gate.Out, d.rule.Out)}
		d.activation = kernels.Activation{Curve: kernels.Sigmoid}
		d.headNorm = b.plainNorm(named("o_norm", "ssm_norm"), rank)
		d.output = b.projection(named("o_proj", "attn_output"), b.HiddenSize, width, storage{}, d.gateUp.Out)
		return d.delta
	})
}
