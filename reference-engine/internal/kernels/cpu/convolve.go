package cpu

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// The operations in this file prepare the inputs of the delta rule.

// convolvedAtOnce is the number of columns in a task.
const convolvedAtOnce = 512

func (b *backend) Convolve(out, in, weights kernels.Buffer, runs []kernels.Run) {
	to, from, taps := own(out), own(in), own(weights)
	kept := taps.rows - 1
	b.run(from.rows*from.width*taps.rows, divideUp(from.width, convolvedAtOnce), func(task, thread int) {
		start := task * convolvedAtOnce
		columns := min(convolvedAtOnce, from.width-start)
		products := b.scratch[thread].widened[:roundUp(columns, stripWidth)]
		for _, run := range runs {
			// input numbers the state's rows first, and then the run's.
			input := func(row int) []float32 {
				if row < kept {
					return own(run.From).row(0)[row*from.width+start:][:columns]
				}
				return from.row(run.First + row - kept)[start:][:columns]
			}
			for row := range run.Rows {
				sums := to.row(run.First + row)[start:][:len(products)]
				b.routines.rescale(sums, input(row), taps.row(0)[start:][:columns], 1)
				for tap := 1; tap <= kept; tap++ {
					b.routines.rescale(products, input(row+tap), taps.row(tap)[start:][:columns], 1)
					b.routines.merge(sums, products, 1, 1)
				}
				b.routines.gate(sums, ones)
			}
			for row := range kept {
				copy(own(run.To).row(0)[row*from.width+start:], input(run.Rows+row))
			}
		}
	})
}

func (b *backend) NormalizeL2(x kernels.Buffer, size int, epsilon, scale float32) {
	rows := own(x)
	b.eachRow(rows, func(row int) {
		for head := rows.row(row); len(head) > 0; head = head[size:] {
			b.routines.rescale(head, head, ones[:size], scale/float32(math.Sqrt(float64(b.routines.sumSquares(head[:size])+epsilon))))
		}
	})
}

func (b *backend) DeltaGates(decays, strengths, rates, bias kernels.Buffer, floor float32) {
	rate, offset := own(rates).row(0), own(bias).row(0)
	b.eachRow(own(decays), func(row int) {
		values := own(decays).row(row)
		for i, x := range values {
			if x += offset[i]; floor == 0 {
				values[i] = rate[i] * softplus(x)
			} else {
				values[i] = -rate[i] * x
			}
		}
	})
	if floor != 0 {
		b.sigmoid(own(decays))
		b.Scale(decays, floor)
	}
	b.withDecays(own(decays), math.Log2E, func(values, powers []float32) { copy(values, powers) })
	b.sigmoid(own(strengths))
}

// expOfNegated returns exp(-|x|), which cannot overflow.
func expOfNegated(x float32) float32 {
	return exp2(float32(math.Float32frombits(math.Float32bits(x)|signBit) * math.Log2E))
}

// softplus is max(x, 0) + ln(1 + e), and that logarithm is 2 atanh(e / (2 + e)), whose series is short.
func softplus(x float32) float32 {
	e := expOfNegated(x)
	ratio, series := e/(2+e), float32(0)
	for odd := float32(13); odd > 0; odd -= 2 {
		series = stablemath.FMA(series, float32(ratio*ratio), 2/odd)
	}
	return stablemath.FMA(series, ratio, max(x, 0))
}
