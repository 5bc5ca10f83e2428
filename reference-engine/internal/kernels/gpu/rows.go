package gpu

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// across is a grid with so many threads for each row.
func across(threads, rows int) Grid { return Grid{divideUp(threads, rowThreads), rows, rowThreads} }

func eachValue(of kernels.Buffer) Grid { return across(of.Width(), of.Len()) }

func (b *backend) Normalize(out, in, weight kernels.Buffer, epsilon float32) {
	runsPerRow := in.Width() / weight.Width()
	runs := in.Len() * runsPerRow
	b.launch("normalize_runs", across(runs*kernels.Lanes, 1), out, in, weight, weight.Width(), runsPerRow, runs, epsilon)
}

func (b *backend) Rotate(x, angles kernels.Buffer) {
	b.launch("rotate_heads", across(x.Width()/2, x.Len()), x, angles, x.Width()/2, angles.Width()/2)
}

func (b *backend) Hadamard(x kernels.Buffer, size int) {
	b.launch("hadamard", eachValue(x), x, x.Width(), size, 1/float32(math.Sqrt(float64(size))))
}

func (b *backend) Gate(gate, up kernels.Buffer) {
	b.launch("gate", eachValue(gate), gate, up, gate.Width())
}

func (b *backend) Add(dst, src kernels.Buffer) {
	b.launch("add", eachValue(dst), dst, src, dst.Width())
}

func (b *backend) Scale(x kernels.Buffer, factor float32) {
	b.launch("scale_values", eachValue(x), x, x.Width(), factor)
}

func (b *backend) Round(dst, src kernels.Buffer, format kernels.Format) {
	kernel := "round_blocks"
	if format == kernels.Float32 || format == kernels.Float16 || format == kernels.BFloat16 || format == kernels.Float8 {
		kernel = "round_values"
	}
	b.launch(kernel, eachValue(src), dst, src, src.Width(), int(format))
}
