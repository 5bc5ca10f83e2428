package gpu

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// integerRows is laid out as source/integers.cl describes.
type integerRows struct{ *buffer }

func (r integerRows) Rows(from, to int) kernels.Buffer {
	return integerRows{r.buffer.Rows(from, to).(*buffer)}
}

func (b *backend) Narrow(room, src kernels.Buffer, weights *quant.Type) kernels.Buffer {
	if weights == quant.BF16 {
		b.Round(room, src, kernels.BFloat16)
		return room
	}
	runs := src.Width() / 32
	b.launch("to_integers", across(runs, src.Len()), room, src, runs, kernels.NarrowFormat(weights) == kernels.Int8Block256)
	return integerRows{room.(*buffer)}
}

func (b *backend) linearIntegers(out kernels.Buffer, in *buffer, m *matrix, bias kernels.Buffer) {
	bias, hasBias := orStandIn(bias, in)
	integers, _ := m.weightType.Integers()
	b.launch("linear_integers", Grid{divideUp(m.outputs, integerTile), divideUp(in.rows, integerTile), linearThreads},
		out, in, bias, hasBias, m, in.rows, kernels.NarrowFormat(m.weightType) == kernels.Int8Block256, integers.GroupLen == 16, integers.Offsets)
}
