package probe

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// recurrentProbes has a delta net of the given shape, and hyper-connections as wide as its values.
func recurrentProbes(rows int, shape kernels.DeltaShape) []Probe {
	named := func(name string, run func(*bench)) Probe {
		return Probe{fmt.Sprintf("%s of %d rows", name, rows), run}
	}
	keys, values := shape.KeyHeads*shape.KeySize, shape.ValueHeads*shape.ValueSize
	return []Probe{
		named("the causal convolution", func(b *bench) {
			out, runs := b.spoiled(rows, values), b.runs(rows, b.noisy(1, 3*values, 4))
			b.Convolve(out, b.noisy(rows, values, 4), b.noisy(4, values, 2), runs)
			b.recordRuns(out, runs)
		}),
		named("the L2 norm", func(b *bench) {
			heads := b.noisy(rows, keys, 0.01)
			b.NormalizeL2(heads, shape.KeySize, 1e-6, 0.3)
			b.record(heads)
		}),
		named("the delta rule with a decay for each head", func(b *bench) { b.deltaRule(rows, shape, 1, 0, kernels.BFloat16) }),
		named("the delta rule with a decay for each key", func(b *bench) {
			tiled := shape
			tiled.Tiled = true
			b.deltaRule(rows, tiled, shape.KeySize, -5, kernels.Float32)
		}),
		named("hyper-connections", func(b *bench) {
			const n, width = 4, (2 + 4) * 4
			mix, streams, read := b.noisy(rows, width, 5), b.noisy(rows, n*values, 3), b.spoiled(rows, values)
			b.Sinkhorn(mix, b.noisy(1, width, 2), b.noisy(1, width, 2), n, 3, 1e-6)
			b.ReadStreams(read, streams, mix)
			b.WriteStreams(streams, read, mix)
			b.record(mix)
			b.record(streams)
		}),
	}
}

func (b *bench) deltaRule(rows int, shape kernels.DeltaShape, decaySize int, floor float32, format kernels.Format) {
	keys, values, decays := shape.KeyHeads*shape.KeySize, shape.ValueHeads*shape.ValueSize, shape.ValueHeads*decaySize
	in := kernels.DeltaInputs{
		Queries: b.noisy(rows, keys, 1), Keys: b.noisy(rows, keys, 0.1), Values: b.noisy(rows, values, 3),
		Decays: b.noisy(rows, decays, 9), Strengths: b.noisy(rows, shape.ValueHeads, 9),
	}
	rates := b.noise(decays, 2)
	for i := range rates {
		rates[i] -= 2
	}
	b.DeltaGates(in.Decays, in.Strengths, b.holding(rates, decays), b.noisy(1, decays, 2), floor)
	b.record(in.Decays)
	out, runs := b.spoiled(rows, values), b.runs(rows, must(b.NewBuffer(1, shape.StateSize())))
	b.Upload(runs[0].From, make([]float32, shape.StateSize()))
	b.DeltaRule(out, in, shape, format, runs)
	b.recordRuns(out, runs)
}

// runs cuts rows into a chain, and two branches from its end of which one is shorter than a convolution.
func (b *bench) runs(rows int, start kernels.Buffer) []kernels.Run {
	fork := b.spoiled(1, start.Width())
	return []kernels.Run{
		{First: 0, Rows: rows - 3, From: start, To: fork},
		{First: rows - 3, Rows: 1, From: fork, To: b.spoiled(1, start.Width())},
		{First: rows - 2, Rows: 2, From: fork, To: b.spoiled(1, start.Width())},
	}
}

func (b *bench) recordRuns(out kernels.Buffer, runs []kernels.Run) {
	b.record(out)
	for _, run := range runs {
		b.record(run.To)
	}
}
