package gpu

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

func (b *backend) Gather(out, in kernels.Buffer, picks []kernels.Pick) {
	b.launch("gather_rows", eachValue(out), out, in, out.Width(), b.sendPicks(picks))
}

func (b *backend) Combine(sums, in kernels.Buffer, picks []kernels.Pick) {
	b.launch("combine_rows", eachValue(in), sums, in, in.Width(), b.sendPicks(picks))
}

// sendPicks lays picks out as experts.cl reads them. An expert's Gather and Combine share one upload.
func (b *backend) sendPicks(picks []kernels.Pick) Memory {
	words := make([]uint32, 0, 3*len(picks))
	for _, pick := range picks {
		var first uint32
		if pick.First {
			first = 1
		}
		words = append(words, uint32(pick.Row), math.Float32bits(pick.Weight), first)
	}
	return b.send(&b.tokens, words)
}
