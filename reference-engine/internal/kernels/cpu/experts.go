package cpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

func (b *backend) Gather(out, in kernels.Buffer, picks []kernels.Pick) {
	to, from := own(out), own(in)
	b.eachRow(to, func(row int) { copy(to.row(row), from.row(int(picks[row].Row))) })
}

func (b *backend) Combine(sums, in kernels.Buffer, picks []kernels.Pick) {
	to, from := own(sums), own(in)
	padded := roundUp(to.width, stripWidth)
	b.eachRow(from, func(row int) {
		pick := picks[row]
		sum := to.row(int(pick.Row))[:padded]
		if pick.First {
			clear(sum)
		}
		b.routines.merge(sum, from.row(row)[:padded], 1, pick.Weight)
	})
}
