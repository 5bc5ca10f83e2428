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
	// Gated means that each head's query is followed by a gate, whose sigmoid multiplies what the head has attended to.
	Gated bool

	Norm Name // of the norm before it, in each format that does not use Llama's
	// Permuted means that GGUF reorders the rows of queries and keys, so that RoPE pairs neighbours.
	Permuted bool
}

// Window returns the sliding window in config.json, or 0 if there is none.
func (b *Builder) Window() int {
	if b.IsGGUF() || !b.Has("sliding_window", "") {
		return 0
	}
	return b.Size("sliding_window", "", Required)
}

type attention struct {
	query, key, value, output  pass.Projection
	queries                    pass.Buffer // query.Out, unless that also holds gates
	attended                   pass.Buffer
	queryNorm, keyNorm         *pass.Norm     // may be nil
	queryRotation, keyRotation *pass.Rotation // may be nil
	cache                      pass.Cache
	heads, headSize            int
	scale                      float64
}

// Attention declares an attention block, and the norm before it.
func (b *Builder) Attention(options Attention) Residual {
	if !b.checkHeads() {
		return Residual{}
	}
	return b.residual(options.Norm.or(Name{"input_layernorm", "attn_norm"}), func(in pass.Buffer) Block {
		layout, querySize, keySize := b.network.Layout, b.Heads*b.HeadSize, b.KeyValueHeads*b.HeadSize
		a := &attention{
			cache: layout.Cache(b.KeyValueHeads, b.HeadSize, options.Window),
			heads: b.Heads, headSize: b.HeadSize,
			scale: cmp.Or(options.Scale, 1/math.Sqrt(float64(b.HeadSize))),
		}
		a.queryRotation, a.keyRotation = b.rotation(options.Rope), b.rotation(options.Rope.forKeys())

		rotated := storage{bias: options.InputBias}
		if options.Permuted && b.IsGGUF() {
			rotated.row = pairedNeighbours(b.HeadSize, 0, b.HeadSize)
		}
		if name := (Name{"self_attn.q_proj", "attn_q"}); options.Gated {
			a.query = b.projection(name, 2*querySize, b.HiddenSize, rotated, in)
			a.queries = layout.Buffer(querySize)
		} else {
			a.query = b.projection(name, querySize, b.HiddenSize, rotated, in)
			a.queries = a.query.Out
		}
		a.key = b.projection(Name{"self_attn.k_proj", "attn_k"}, keySize, b.HiddenSize, rotated, in)
		a.value = b.projection(Name{"self_attn.v_proj", "attn_v"}, keySize, b.HiddenSize, storage{bias: options.InputBias}, in, a.key.Out)
		a.attended = layout.Buffer(querySize, a.queries)
		a.output = b.projection(Name{"self_attn.o_proj", "attn_output"}, b.HiddenSize, querySize, storage{bias: options.OutputBias}, a.attended)
		if options.QueryKeyNorm {
			a.queryNorm = b.norm(Name{"self_attn.q_norm", "attn_q_norm"}, b.HeadSize)
			a.keyNorm = b.norm(Name{"self_attn.k_norm", "attn_k_norm"}, b.HeadSize)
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

func (a *attention) remember(p *pass.Pass, in pass.Buffer) {
	p.Project(in, a.key, a.value)
	a.prepareHeads(p, a.key.Out, a.keyNorm, a.keyRotation)
	p.Store(a.cache, a.key.Out, a.value.Out)
}

func (a *attention) forward(p *pass.Pass, in pass.Buffer) pass.Buffer {
	p.Project(in, a.query)
	gated := a.queries != a.query.Out
	halves := kernels.Runs{Count: a.heads, Len: a.headSize, FromStep: 2 * a.headSize, ToStep: a.headSize}
	if gated {
		p.Copy(a.queries, a.query.Out, halves)
	}
	a.prepareHeads(p, a.queries, a.queryNorm, a.queryRotation)
	p.Attend(a.attended, a.queries, a.cache, a.scale)
	if gates := a.queries; gated {
		halves.From = a.headSize
		p.Copy(gates, a.query.Out, halves)
		p.Sigmoid(gates)
		p.MultiplyRows(a.attended, gates)
	}
	p.Project(a.attended, a.output)
	return a.output.Out
}

func (a *attention) prepareHeads(p *pass.Pass, heads pass.Buffer, norm *pass.Norm, rotation *pass.Rotation) {
	if norm != nil {
		p.Normalize(heads, heads, norm)
	}
	if rotation != nil {
		p.RotatePart(heads, rotation, a.headSize, 0)
	}
}
