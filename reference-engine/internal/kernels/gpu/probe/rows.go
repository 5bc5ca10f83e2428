package probe

import (
	"fmt"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/sample"
)

func rowProbes(rows, width int) []Probe {
	named := func(name string, run func(*bench)) Probe {
		return Probe{fmt.Sprintf("%s of %d rows", name, rows), run}
	}
	return []Probe{
		named("sums of subnormal numbers", func(b *bench) {
			sums := b.noisy(rows, width, 0x1p-127)
			b.Add(sums, b.noisy(rows, width, 0x1p-125))
			b.record(sums)
		}),
		named("scaling", func(b *bench) {
			for _, limit := range []float32{9, 0x1p-124} {
				values := b.noisy(rows, width, limit)
				b.Scale(values, 0.22)
				b.record(values)
			}
		}),
		named("RMSNorm", func(b *bench) {
			out, heads := b.spoiled(rows, width), b.noisy(rows, 60, 3)
			b.Normalize(out, b.noisy(rows, width, 9), b.noisy(1, width, 2), 1e-5)
			b.Normalize(heads, heads, b.noisy(1, 6, 2), 1e-6)
			b.record(out)
			b.NormalizeBare(out, b.noisy(rows, width, 9), width, 1e-5)
			b.NormalizeBare(heads, heads, 20, 1e-6)
			b.record(out)
			b.record(heads)
		}),
		named("RoPE", func(b *bench) {
			heads := b.noisy(rows, width/6*6, 4)
			b.Rotate(heads, b.noisy(rows, 6, 1), 6, 0)
			b.Rotate(heads, b.noisy(rows, 4, 1), 6, 2)
			b.record(heads)
		}),
		named("the Hadamard transform", func(b *bench) {
			for _, shape := range [][2]int{{64, 320}, {512, 1024}} {
				values := b.noisy(rows, shape[1], 4)
				b.Hadamard(values, shape[0])
				b.record(values)
			}
		}),
		named("gates", func(b *bench) {
			for _, activation := range []kernels.Activation{
				{}, {Curve: kernels.GELU}, {Curve: kernels.Sigmoid}, {Limit: 1.5}, {Limit: 1.5, Slope: 1.702, UpOffset: 1},
			} {
				for _, limit := range []float32{3, 50} {
					gates := b.noisy(rows, width, limit)
					b.Gate(gates, b.noisy(rows, width, 2), activation)
					b.record(gates)
				}
			}
		}),
		named("the soft cap", func(b *bench) {
			logits := b.noisy(rows, width, 200)
			b.SoftCap(logits, 30)
			b.record(logits)
		}),
		named("copying columns", func(b *bench) {
			out := b.noisy(rows, width, 1)
			b.Copy(out, b.noisy(rows, width, 9), kernels.Runs{Count: width / 10, Len: 7, From: 3, FromStep: 9, To: 1, ToStep: 8})
			b.record(out)
		}),
		named("rounding", func(b *bench) {
			values := b.noise(rows*width, 1)
			for i := range values { // Blocks range from those that round to zero to those that overflow float16.
				values[i] *= [...]float32{1, 0x1p-124, 0x1p-20, 0, 70000, 30, 0x1p-12}[i/64%7]
			}
			copy(values, []float32{2, -2, 1 + 0x1p-8, 1 + 0x1p-11, 1 + 0x3p-11}) // ties
			for format := kernels.Float32; format <= kernels.Float8; format++ {
				rounded := b.holding(values, width)
				b.Round(rounded, rounded, format)
				b.record(rounded)
			}
		}),
	}
}

func summary(rows, width, top int) Probe {
	return Probe{fmt.Sprintf("the top %d of %d logits", top, width), func(b *bench) {
		logits, questions := b.noise(rows*width, 20), make([]kernels.Question, rows)
		for i := range width / 2 {
			logits[i] = float32(math.Round(float64(logits[i]))) // ties
		}
		logits[0], logits[1] = float32(math.Copysign(0, -1)), 0
		logits[len(logits)-1], logits[len(logits)-1-width/2] = float32(math.NaN()), float32(math.Inf(-1))
		for row := range questions {
			questions[row] = kernels.Question{Top: top, Scale: [...]float32{math.Log2E, 4.1, 0}[row%3]}
			for range 1 + row%9*40 {
				questions[row].IDs = append(questions[row].IDs, b.random.Int32N(int32(width)))
			}
		}
		if accelerator, is := b.Backend.(kernels.Accelerator); is {
			for _, s := range must(accelerator.Summarize(b.holding(logits, width), questions)) {
				b.recordSummary(s)
			}
			return
		}
		for row, question := range questions {
			b.recordSummary(sample.Summarize(logits[row*width:][:width], question))
		}
	}}
}

func (b *bench) recordSummary(s kernels.Summary) {
	b.results = append(b.results, s.Largest)
	for _, sum := range []float64{s.Sum, s.ScaledSum, s.TailSum} {
		for bits := math.Float64bits(sum); bits > 0; bits >>= 16 {
			b.results = append(b.results, float32(uint16(bits)))
		}
	}
	if s.NonFinite != nil {
		b.results = append(b.results, float32(s.NonFinite.ID), s.NonFinite.Value)
	}
	for _, logit := range append(s.Asked, s.Top...) {
		b.results = append(b.results, float32(logit.ID), logit.Value)
	}
}
