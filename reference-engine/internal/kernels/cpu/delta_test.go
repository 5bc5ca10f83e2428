package cpu

import (
	"math"

	. "github.com/onsi/ginkgo/v2"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// cut returns runs of the given lengths that follow one another from a state of zeros.
func (r *rig) cut(stateSize int, lengths ...int) (runs []kernels.Run) {
	first, from := 0, r.holding(make([]float32, stateSize), stateSize)
	for _, rows := range lengths {
		to := r.empty(1, stateSize)
		runs = append(runs, kernels.Run{First: first, Rows: rows, From: from, To: to})
		first, from = first+rows, to
	}
	return runs
}

var _ = describeEachSet("A delta net", func(r *rig) {
	const rows = 9

	It("convolves each column with its past, however the rows are cut", func() {
		const width, taps = convolvedAtOnce + 21, 4
		in, weights, want := r.normal(rows*width, 2), r.normal(taps*width, 1), make([]float64, rows*width)
		for i := range want {
			for back := range min(taps, i/width+1) {
				want[i] += float64(in[i-back*width]) * float64(weights[(taps-1-back)*width+i%width])
			}
			want[i] /= 1 + math.Exp(-want[i])
		}
		convolve := func(lengths ...int) []float32 {
			out := r.empty(rows, width)
			r.Convolve(out, r.holding(in, width), r.holding(weights, width), r.cut((taps-1)*width, lengths...))
			return r.read(out)
		}
		expectEach(convolve(rows), want, within(1e-5, 2e-6))
		expectEach(convolve(1, 1, 4, 2, 1), convolve(rows), sameBits)
	})

	DescribeTable("turns logits of any size into decays", func(floor float32, logarithm func(x float64) float64) {
		logits, want := append(r.normal(500, 8), 0, -1e30, 1e30, -100, 100), []float64{}
		for _, x := range logits {
			want = append(want, math.Exp(logarithm(float64(x+0.25))))
		}
		decays := r.holding(logits, 1)
		r.DeltaGates(decays, r.holding(logits, 1), r.holding([]float32{-3}, 1), r.holding([]float32{0.25}, 1), floor)
		expectEach(r.read(decays), want, within(1e-6, 1e-7))
	},
		Entry("by softplus", float32(0), func(x float64) float64 { return -3 * math.Log1p(math.Exp(x)) }),
		Entry("above a floor", float32(-5), func(x float64) float64 { return -5 / (1 + math.Exp(-3*x)) }))

	DescribeTable("follows the delta rule, however the rows are cut,", func(tiled bool, decaySize int, format kernels.Format) {
		const keySize, valueSize, keys, values = 7, 40, 2 * 7, 4 * 40
		shape := kernels.DeltaShape{KeyHeads: 2, ValueHeads: 4, KeySize: keySize, ValueSize: valueSize, Tiled: tiled}
		query, key, value := r.normal(rows*keys, 1), r.normal(rows*keys, 0.3), r.normal(rows*values, 1)
		decay, strength, want := r.normal(rows*4*decaySize, 0.5), r.normal(rows*4, 0.5), make([]float32, rows*values)
		for column := range values {
			head, state := column/valueSize, [keySize]float32{}
			keyHead := map[bool]int{false: head / 2, true: head % 2}[tiled]
			for row := range rows {
				q, k, d := query[row*keys+keyHead*keySize:], key[row*keys+keyHead*keySize:], decay[(row*4+head)*decaySize:]
				var recalled float32
				for i, s := range state {
					recalled = stablemath.FMA(k[i]*d[i%decaySize], s, recalled)
				}
				for i, s := range state {
					state[i] = stablemath.FMA(k[i], (value[row*values+column]-recalled)*strength[row*4+head], s*d[i%decaySize])
					roundRow(state[i:], state[i:i+1], format)
					want[row*values+column] = stablemath.FMA(q[i], state[i], want[row*values+column])
				}
			}
		}
		in := kernels.DeltaInputs{
			Queries: r.holding(query, keys), Keys: r.holding(key, keys), Values: r.holding(value, values),
			Decays: r.holding(decay, 4*decaySize), Strengths: r.holding(strength, 4),
		}
		for _, lengths := range [][]int{{rows}, {1, 5, 1, 2}} {
			out := r.empty(rows, values)
			r.DeltaRule(out, in, shape, format, r.cut(shape.StateSize(), lengths...))
			expectEach(r.read(out), want, sameBits)
		}
	},
		Entry("with a decay for each head", false, 1, kernels.Float32),
		Entry("with a decay for each key, and heads in turn", true, 7, kernels.Float32),
		Entry("with a state of bfloat16", false, 1, kernels.BFloat16))
})
