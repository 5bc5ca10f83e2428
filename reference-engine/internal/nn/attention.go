package nn

import (
	"cmp"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// Attention describes causal self-attention with grouped queries.
type Attention struct {
	Rope   Rope    // the zero value rotates nothing
	Window int     // how many positions a token sees, its own included; 0 for all
	Scale  float64 // multiplies the scores; 0 for 1/sqrt(head size)

	InputBias, OutputBias bool // of the query, key and value, and of the output
	QueryKeyNorm          bool // normalizes each head
	ValueNorm             bool // normalizes each head of values, without weights
	// ValueFromKey means that the values are the keys as they are before their norm and RoPE.
	ValueFromKey bool
	// Gated means that each head's query is followed by a gate, whose sigmoid multiplies what the head has attended to.
	Gated bool
	// Sinks gives each head a logit that takes part in the softmax, and has no value.
	Sinks bool
	// KeysOf, if set, is an earlier layer's attention, whose keys and values this one uses and has none of its own.
	KeysOf *Residual

	Norm Name // of the norm before it, in each format that does not use Llama's
	// Permuted means that GGUF reorders the rows of queries and keys, so that RoPE pairs neighbours.
	Permuted bool
}

var (
	keyName     = Name{"self_attn.k_proj", "attn_k"}
	keyNormName = Name{"self_attn.k_norm", "attn_k_norm"}
	valueName   = Name{"self_attn.v_proj", "attn_v"}
)

// rotatedHeads are queries or keys.
type rotatedHeads struct {
	pass.Projection
	norm     *pass.Norm     // may be nil
	rotation *pass.Rotation // may be nil
	size     int
}

// attention reads a cache.
type attention struct {
	query    rotatedHeads
	queries  pass.Buffer // query.Out, unless that also holds gates
	attended pass.Buffer
	result   pass.Buffer // attended, or where that is gated
	output   pass.Projection
	cache    pass.Cache
	heads    int
	softmax  kernels.Softmax

	keyValueHeads, window int
}

// storingAttention also fills it.
type storingAttention struct {
	*attention
	key          rotatedHeads
	value        pass.Projection // without a Linear, a copy of the key
	keyWidth     int
	valueEpsilon float32 // 0 for no norm
}

// Attention declares an attention block, and the norm before it.
func (b *Builder) Attention(options Attention) Residual {
	if !b.checkHeads() {
		return Residual{}
	}
	return b.residual(options.Norm.or(Name{"input_layernorm", "attn_norm"}), func(in pass.Buffer) Block {
		a := b.attention(options, in)
		if options.KeysOf == nil {
			return b.storingAttention(a, options, in)
		}
		if owner, is := options.KeysOf.block.(*storingAttention); is && owner.key.size == b.HeadSize && owner.keyWidth == b.KeyValueHeads*b.HeadSize {
			a.cache = owner.cache
			b.network.Layout.Share(a.cache)
		} else {
			b.Failf("layer %d shares keys and values, but no earlier layer has any of its kind", b.Index)
		}
		for _, unused := range []Name{keyName, keyNormName, valueName} { // Checkpoints have them all the same.
			b.IgnoreTensors(b.pick(unused.within(b.layer)) + ".*")
		}
		return a
	})
}

func (b *Builder) checkHeads() (usable bool) {
	switch {
	case b.KeyValueHeads == 0 || b.Heads%b.KeyValueHeads != 0:
		b.Failf("%d heads cannot share %d key-value heads equally", b.Heads, b.KeyValueHeads)
	case b.HeadSize < 2 || b.HeadSize%2 != 0 || b.HeadSize > kernels.MaxHeadSize:
		b.Failf("head size %d is not an even number from 2 to %d", b.HeadSize, kernels.MaxHeadSize)
	default:
		return true
	}
	return false
}

func (b *Builder) rotatedHeads(options Attention, name, norm Name, width int, in pass.Buffer) rotatedHeads {
	stored := storage{bias: options.InputBias}
	if options.Permuted && b.IsGGUF() {
		stored.row = pairedNeighbours(b.HeadSize, 0, b.HeadSize)
	}
	h := rotatedHeads{rotation: b.rotation(options.Rope), Projection: b.projection(name, width, b.HiddenSize, stored, in), size: b.HeadSize}
	if options.QueryKeyNorm {
		h.norm = b.norm(norm, b.HeadSize)
	}
	return h
}

func (b *Builder) attention(options Attention, in pass.Buffer) *attention {
	layout, width := b.network.Layout, b.Heads*b.HeadSize
	a := &attention{heads: b.Heads, softmax: kernels.Softmax{Scale: cmp.Or(options.Scale, 1/math.Sqrt(float64(b.HeadSize)))}}
	a.keyValueHeads, a.window = b.KeyValueHeads, options.Window
	name, norm := Name{"self_attn.q_proj", "attn_q"}, Name{"self_attn.q_norm", "attn_q_norm"}
	if options.Gated {
		a.query = b.rotatedHeads(options, name, norm, 2*width, in)
		a.queries = layout.Buffer(width)
	} else {
		a.query = b.rotatedHeads(options, name, norm, width, in)
		a.queries = a.query.Out
	}
	a.attended = layout.Buffer(width, a.queries)
	a.result = a.attended
	if options.Gated {
		a.result = a.queries
	}
	a.output = b.projection(Name{"self_attn.o_proj", "attn_output"}, b.HiddenSize, width, storage{bias: options.OutputBias}, a.result)
	if options.Sinks {
		b.buffer(&a.softmax.Sinks, Name{"self_attn.sinks", "attn_sinks.weight"}, 1, b.Heads, small{})
	}
	return a
}

func (b *Builder) storingAttention(a *attention, options Attention, in pass.Buffer) *storingAttention {
	a.cache = b.network.Layout.Cache(b.KeyValueHeads, b.HeadSize, options.Window)
	s := &storingAttention{attention: a, keyWidth: b.KeyValueHeads * b.HeadSize}
	options.Rope = options.Rope.forKeys()
	s.key = b.rotatedHeads(options, keyName, keyNormName, s.keyWidth, in)
	s.value.Out = b.network.Layout.Buffer(s.keyWidth, in, s.key.Out)
	if !options.ValueFromKey {
		s.value.Linear = b.linear(valueName, s.keyWidth, b.HiddenSize, storage{bias: options.InputBias})
	}
	if options.ValueNorm {
		s.valueEpsilon = b.NormEpsilon
	}
	return s
}

// HasValueProjection reports whether the layer's attention has the weights for its values.
func (b *Builder) HasValueProjection() bool { return b.hasTensor(valueName.suffixed(".weight")) }

func (s *storingAttention) remember(p *pass.Pass, in pass.Buffer) {
	if s.value.Linear != nil {
		p.Project(in, s.key.Projection, s.value)
	} else {
		p.Project(in, s.key.Projection)
		p.Copy(s.value.Out, s.key.Out, kernels.Runs{Len: s.keyWidth})
	}
	if s.valueEpsilon > 0 {
		p.NormalizeBare(s.value.Out, s.value.Out, s.key.size, s.valueEpsilon)
	}
	s.key.prepare(p, s.key.Out)
	p.Store(s.cache, s.key.Out, s.value.Out)
}

func (a *attention) forward(p *pass.Pass, in pass.Buffer) pass.Buffer {
	p.Project(in, a.query.Projection)
	gated, size := a.queries != a.query.Out, a.query.size
	halves := kernels.Runs{Count: a.heads, Len: size, FromStep: 2 * size, ToStep: size}
	if gated {
		p.Copy(a.queries, a.query.Out, halves)
	}
	a.query.prepare(p, a.queries)
	p.Attend(a.attended, a.queries, a.cache, a.softmax)
	if gated {
		halves.From = size
		p.Copy(a.result, a.query.Out, halves)
		p.Gate(a.result, a.attended, kernels.Activation{Curve: kernels.Sigmoid})
	}
	p.Project(a.result, a.output)
	return a.output.Out
}

func (h rotatedHeads) prepare(p *pass.Pass, heads pass.Buffer) {
	if h.norm != nil {
		p.Normalize(heads, heads, h.norm)
	}
	if h.rotation != nil {
		p.Rotate(heads, h.rotation, h.size, 0)
	}
}
