package nn

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// headwise is a linear layer for each head.
type headwise struct {
	heads           []*pass.Linear
	inputs, outputs int
	in, out         pass.Buffer // one head's
}

// project reads the start of each head of in, and writes the start of each head of out.
func (h headwise) project(p *pass.Pass, out pass.Buffer, outHeadSize int, in pass.Buffer, inHeadSize int) {
	for head, linear := range h.heads {
		p.Copy(h.in, in, kernels.Runs{Len: h.inputs, From: head * inHeadSize})
		p.Project(h.in, pass.Projection{Linear: linear, Out: h.out})
		p.Copy(out, h.out, kernels.Runs{Len: h.outputs, To: head * outHeadSize})
	}
}

// latentHeads declares the layers that take a head's query to the latent, and the latent to its value. Checkpoints have
// one matrix that gives each head's key and then its value. Converters split it, and transpose the keys' part.
func (b *Builder) latentHeads(m Latent, s *scratch) (absorb, expand headwise) {
	absorb = headwise{inputs: m.plainSize, outputs: m.rank, in: s.buffer(m.plainSize), out: s.buffer(m.rank)}
	expand = headwise{inputs: m.rank, outputs: m.valueSize, in: absorb.out, out: s.buffer(m.valueSize)}

	whole, keys, values := Name{"self_attn.kv_b_proj", "attn_kv_b"}, Name{"self_attn.embed_q", "attn_k_b"}, Name{"self_attn.unembed_out", "attn_v_b"}
	split := b.hasTensor(keys.suffixed(".weight"))
	if b.IsGGUF() {
		// A file may have both forms, of which llama.cpp reads the one that this key calls for.
		split = b.Has("", "attention.key_length_mla")
		for _, name := range []Name{whole, keys, values} {
			b.IgnoreTensors(name.within(b.layer).GGUF + ".weight")
		}
	}
	rows := m.plainSize + m.valueSize
	for head := 0; head < b.Heads && b.Err() == nil; head++ {
		key, value := storage{stack: b.Heads, index: head}, storage{stack: b.Heads, index: head}
		if !split {
			keys, key = whole, storage{transposed: true, fusedInputs: b.Heads * rows, firstInput: head * rows}
			values, value = whole, storage{fusedRows: b.Heads * rows, firstRow: head*rows + m.plainSize}
		}
		absorb.heads = append(absorb.heads, b.linear(keys, m.rank, m.plainSize, key))
		expand.heads = append(expand.heads, b.linear(values, m.valueSize, m.rank, value))
	}
	return absorb, expand
}
