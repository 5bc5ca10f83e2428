package nn

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// maxLatentHeads, in all layers together, bounds the number of matrices that a configuration can ask for.
const maxLatentHeads = 1 << 16

// Latent describes multi-head latent attention (MLA), in which every head's key and value expand from one latent.
type Latent struct {
	Indexer *Indexer // nil if a token sees all before it

	queryRank, rank int // the sizes of the queries' latent, or 0 for none, and of the keys'
	// A head's query and key have a plain part, and then a rotated one. The keys of all heads share that.
	plainSize, rotatedSize, valueSize int

	rope       Rope
	neighbours bool // RoPE pairs neighbouring elements
	scale      float64
	bias       bool
}

// ReadLatent reads the settings of latent attention, and its RoPE if it has one.
func (b *Builder) ReadLatent() Latent {
	m := Latent{
		queryRank:   b.Count("q_lora_rank", "attention.q_lora_rank", 0),
		rank:        b.Size("kv_lora_rank", "attention.kv_lora_rank", Required),
		rotatedSize: b.Count("qk_rope_head_dim", "rope.dimension_count", 0),
		neighbours:  b.Flag("rope_interleave", "", true),
		bias:        b.Flag("attention_bias", "", false),
	}
	// Where a GGUF file has the keys that end in _mla, the plain ones are the sizes of the latent.
	m.valueSize = b.Size("v_head_dim", "attention.value_length_mla", b.Count("", "attention.value_length", 0))
	m.plainSize = b.Size("qk_nope_head_dim", "attention.key_length_mla", b.Count("", "attention.key_length", 0))
	if b.IsGGUF() {
		m.plainSize -= m.rotatedSize
	}
	b.Ignore("qk_head_dim") // the sum of the two parts
	b.Refuse("mla_use_nope", "", m.rotatedSize == 0, "disagreeing with qk_rope_head_dim")

	switch {
	case m.rank%2 != 0 || m.rotatedSize%2 != 0 || m.rank+m.rotatedSize > kernels.MaxHeadSize:
		b.Failf("a latent of %d and a rotated part of %d are not even numbers that add up to at most %d", m.rank, m.rotatedSize, kernels.MaxHeadSize)
	case m.plainSize < 1:
		b.Failf("RoPE on %d elements leaves none of a head to come from the latent", m.rotatedSize)
	case b.Heads > maxLatentHeads/b.LayerCount:
		b.Failf("%d heads exceed the limit of %d for %d layers", b.Heads, maxLatentHeads/b.LayerCount, b.LayerCount)
	}
	if b.Err() != nil {
		return Latent{rank: 2, plainSize: 1, valueSize: 1}
	}
	m.scale = 1
	if m.rotatedSize > 0 {
		m.rope, m.scale = b.LatentRope(m.rotatedSize)
	}
	m.scale /= math.Sqrt(float64(m.plainSize + m.rotatedSize))
	return m
}

// latentAttention never expands a key or a value. Each head's query is taken into the latent's space instead, and what
// it gathers there is expanded.
type latentAttention struct {
	Latent
	rotation *pass.Rotation // may be nil
	indexer  *indexer       // may be nil
	selected *pass.Selected // may be nil

	key     pass.Projection // the latent, and then the rotated part
	latent  pass.Buffer
	keyNorm *pass.Norm
	cache   pass.KeyCache

	queryLatent     pass.Projection
	queryNorm       *pass.Norm // nil if the queries have no latent
	query           pass.Projection
	absorb, expand  headwise
	absorbed        pass.Buffer
	attended, value pass.Buffer
	output          pass.Projection
}

// LatentAttention declares a block of latent attention, and the norm before it.
func (b *Builder) LatentAttention(m Latent) Residual {
	return b.residual(Name{"input_layernorm", "attn_norm"}, func(in pass.Buffer) Block {
		s, keySize, headSize := b.newScratch(in), m.rank+m.rotatedSize, m.plainSize+m.rotatedSize
		project := func(name Name, outputs, inputs int, stored storage) pass.Projection {
			return pass.Projection{Linear: b.linear(name.within(Name{"self_attn.", "attn_"}), outputs, inputs, stored), Out: s.buffer(outputs)}
		}
		key, query := storage{bias: m.bias}, storage{}
		if m.neighbours && m.rotatedSize > 0 {
			key.row, query.row = pairedNeighbours(keySize, m.rank, m.rotatedSize), pairedNeighbours(headSize, m.plainSize, m.rotatedSize)
		}

		a := &latentAttention{Latent: m, rotation: b.rotation(m.rope), cache: s.layout.KeyCache(keySize), latent: s.buffer(m.rank)}
		a.key = project(Name{"kv_a_proj_with_mqa", "kv_a_mqa"}, keySize, b.HiddenSize, key)
		// transformers gives these two norms an epsilon of 1e-6 in some families. vLLM and llama.cpp give them the model's.
		a.keyNorm = b.norm(Name{"self_attn.kv_a_layernorm", "attn_kv_a_norm"}, m.rank)
		if m.queryRank == 0 {
			a.query = project(Name{"q_proj", "q"}, b.Heads*headSize, b.HiddenSize, query)
		} else {
			a.queryLatent = project(Name{"q_a_proj", "q_a"}, m.queryRank, b.HiddenSize, storage{bias: m.bias})
			a.queryNorm = b.norm(Name{"self_attn.q_a_layernorm", "attn_q_a_norm"}, m.queryRank)
			a.query = project(Name{"q_b_proj", "q_b"}, b.Heads*headSize, m.queryRank, query)
		}
		if m.Indexer != nil {
			a.indexer, a.selected = b.indexer(m, s)
		}
		a.absorb, a.expand = b.latentHeads(m, s)
		a.absorbed, a.attended, a.value = s.buffer(b.Heads*keySize), s.buffer(b.Heads*m.rank), s.buffer(b.Heads*m.valueSize)
		a.output = project(Name{"o_proj", "output"}, b.HiddenSize, b.Heads*m.valueSize, storage{bias: m.bias})
		return a
	})
}

func (a *latentAttention) remember(p *pass.Pass, in pass.Buffer) {
	p.Project(in, a.key)
	p.Copy(a.latent, a.key.Out, kernels.Runs{Len: a.rank})
	p.Normalize(a.latent, a.latent, a.keyNorm)
	p.Copy(a.key.Out, a.latent, kernels.Runs{Len: a.rank})
	if a.rotation != nil {
		p.Rotate(a.key.Out, a.rotation, a.rank+a.rotatedSize, a.rank)
	}
	p.StoreKeys(a.cache, a.key.Out)
	if a.indexer != nil {
		a.indexer.remember(p, in)
	}
}

func (a *latentAttention) forward(p *pass.Pass, in pass.Buffer) pass.Buffer {
	source, keySize, headSize := in, a.rank+a.rotatedSize, a.plainSize+a.rotatedSize
	if a.queryNorm != nil {
		source = a.queryLatent.Out
		p.Project(in, a.queryLatent)
		p.Normalize(source, source, a.queryNorm)
	}
	if a.indexer != nil {
		a.indexer.choose(p, a.selected, in, source)
	}
	p.Project(source, a.query)
	if a.rotation != nil {
		p.Rotate(a.query.Out, a.rotation, headSize, a.plainSize)
		p.Copy(a.absorbed, a.query.Out, kernels.Runs{
			Count: len(a.absorb.heads), Len: a.rotatedSize, From: a.plainSize, FromStep: headSize, To: a.rank, ToStep: keySize,
		})
	}
	a.absorb.project(p, a.absorbed, keySize, a.query.Out, headSize)
	p.AttendLatent(a.attended, a.absorbed, a.cache, a.scale, a.selected)
	a.expand.project(p, a.value, a.valueSize, a.attended, a.rank)
	p.Project(a.value, a.output)
	return a.output.Out
}
