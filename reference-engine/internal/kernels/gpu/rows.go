package gpu

import (
	"cmp"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// across is a grid with so many threads for each row.
func across(threads, rows int) Grid { return Grid{divideUp(threads, rowThreads), rows, rowThreads} }

func eachValue(of kernels.Buffer) Grid { return across(of.Width(), of.Len()) }

// orStandIn returns a buffer that may be nil as a kernel takes it: with a flag, and else with another that is not read.
func orStandIn(optional, standIn kernels.Buffer) (buffer kernels.Buffer, present int) {
	if optional == nil {
		return standIn, 0
	}
	return optional, 1
}

func (b *backend) Normalize(out, in, weight kernels.Buffer, epsilon float32) {
	b.normalize(out, in, weight, weight.Width(), epsilon)
}

func (b *backend) NormalizeBare(out, in kernels.Buffer, size int, epsilon float32) {
	b.normalize(out, in, nil, size, epsilon)
}

func (b *backend) normalize(out, in, weight kernels.Buffer, size int, epsilon float32) {
	weight, weighted := orStandIn(weight, in)
	runsPerRow := in.Width() / size
	runs := in.Len() * runsPerRow
	b.launch("normalize_runs", across(runs*kernels.Lanes, 1), out, in, weight, weighted, size, runsPerRow, runs, epsilon)
}

func (b *backend) Rotate(x, angles kernels.Buffer, headSize, offset int) {
	pairs := x.Width() / headSize * angles.Width() / 2
	b.launch("rotate_heads", across(pairs, x.Len()), x, angles, pairs, angles.Width()/2, headSize, offset)
}

func (b *backend) Copy(dst, src kernels.Buffer, r kernels.Runs) {
	count := max(r.Count, 1)
	b.launch("copy_runs", across(count*r.Len, dst.Len()), dst, src, count, r.Len, r.From, r.FromStep, r.To, r.ToStep)
}

func (b *backend) SoftCap(x kernels.Buffer, limit float32) {
	b.launch("soft_cap", eachValue(x), x, x.Width(), kernels.SoftCapRate(limit), limit)
}

func (b *backend) Hadamard(x kernels.Buffer, size int) {
	b.launch("hadamard", across(x.Width()/2, x.Len()), x, x.Width(), size, 1/float32(math.Sqrt(float64(size))))
}

func (b *backend) Gate(gate, up kernels.Buffer, activation kernels.Activation) {
	switch {
	case activation == kernels.Activation{}:
		b.launch("gate", eachValue(gate), gate, up, gate.Width())
	case activation.Curve == kernels.Sigmoid:
		b.launch("sigmoid_gate", eachValue(gate), gate, up, gate.Width())
	default:
		constant, quadratic := activation.Coefficients()
		limit := cmp.Or(activation.Limit, float32(math.Inf(1)))
		b.launch("shaped_gate", eachValue(gate), gate, up, gate.Width(), limit, constant, quadratic, activation.UpOffset)
	}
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
