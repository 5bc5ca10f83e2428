package cpu

import (
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

var _ = describeEachSet("An operation on rows", func(r *rig) {
	It("gates by SiLU, with the portable code's bits even at the extremes", func() {
		extremes := []float32{0, float32(math.Copysign(0, -1)), 1e-42, -1e-42, 44.3, -44.3, -44.4, 200, -200, 1e37, -3e38}
		gates := slices.Concat(extremes, r.normal(3*1001-len(extremes), 6))
		ups := r.normal(len(gates), 1)
		run := func(r *rig) []float32 {
			out := r.holding(gates, 1001)
			r.Gate(out, r.holding(ups, 1001), kernels.Activation{})
			return r.read(out)
		}
		want := make([]float64, len(gates))
		for i, x := range gates {
			want[i] = float64(x) / (1 + math.Exp(-float64(x))) * float64(ups[i])
		}
		expectEach(run(r), want, within(3e-6, 1e-16))
		expectEach(run(r), run(newRig("portable", 1)), sameBits)
	})

	DescribeTable("gates", func(activation kernels.Activation, exact func(x, up float64) float64) {
		gates, ups := r.normal(3*1001, 4), r.normal(3*1001, 4)
		out, want := r.holding(gates, 1001), make([]float64, len(gates))
		r.Gate(out, r.holding(ups, 1001), activation)
		for i, x := range gates {
			want[i] = exact(float64(x), float64(ups[i]))
		}
		expectEach(r.read(out), want, within(3e-6, 1e-7))
	},
		Entry("by GELU", kernels.Activation{Curve: kernels.GELU}, func(x, up float64) float64 {
			return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) * up
		}),
		Entry("by the sigmoid", kernels.Activation{Curve: kernels.Sigmoid}, func(x, up float64) float64 { return up / (1 + math.Exp(-x)) }),
		Entry("as gpt-oss does", kernels.Activation{Limit: 7, Slope: 1.702, UpOffset: 1}, func(x, up float64) float64 {
			return min(x, 7) / (1 + math.Exp(-1.702*min(x, 7))) * (max(-7, min(up, 7)) + 1)
		}),
	)

	It("caps softly", func() {
		values := append(r.normal(2*1200-3, 40), 0, 1e30, -1e30)
		out, want := r.holding(values, 1200), make([]float64, len(values))
		r.SoftCap(out, 30)
		for i, x := range values {
			want[i] = 30 * math.Tanh(float64(x)/30)
		}
		expectEach(r.read(out), want, within(3e-7, 6e-6))
	})

	It("copies runs of columns", func() {
		out := r.holding(slices.Repeat([]float32{9}, 8), 8)
		r.Copy(out, r.holding([]float32{1, 2, 3, 4, 5, 6}, 6), kernels.Runs{Count: 2, Len: 2, From: 1, FromStep: 3, To: 1, ToStep: 4})
		Expect(r.read(out)).To(Equal([]float32{9, 2, 3, 9, 9, 5, 6, 9}))
	})

	It("rotates part of each head", func() {
		heads := r.holding([]float32{1, 2, 3, 4, 5, 6}, 6)
		r.Rotate(heads, r.holding([]float32{0, 1}, 2), 3, 1)
		Expect(r.read(heads)).To(Equal([]float32{1, -3, 2, 4, -6, 5}))
	})

	It("adds", func() {
		a, b := r.normal(400*45, 1), r.normal(400*45, 1)
		sum := r.holding(a, 45)
		r.Add(sum, r.holding(b, 45))
		for i := range a {
			a[i] += b[i]
		}
		expectEach(r.read(sum), a, sameBits)
	})

	It("scales", func() {
		values := r.holding([]float32{1, -5, 0, 0.5}, 2)
		r.Scale(values, 12)
		Expect(r.read(values)).To(Equal([]float32{12, -60, 0, 6}))
	})

	It("normalizes each run of values by itself", func() {
		values := r.holding([]float32{1, -5, 0, 0}, 4)
		r.Normalize(values, values, r.holding([]float32{2, 4}, 2), 3) // sqrt((1+25)/2 + 3) = 4
		Expect(r.read(values)).To(Equal([]float32{0.5, -5, 0, 0}))
		r.NormalizeBare(values, r.holding([]float32{1, -5, 0, 0}, 4), 2, 3)
		Expect(r.read(values)).To(Equal([]float32{0.25, -1.25, 0, 0}))
	})

	It("rotates element i of each head with element i + size/2", func() {
		heads := r.holding([]float32{1, 2, 3, 4, 5, 6, 7, 8}, 8)
		r.Rotate(heads, r.holding([]float32{0, -1, 1, 0}, 4), 4, 0) // a quarter turn and a half turn
		Expect(r.read(heads)).To(Equal([]float32{-3, -2, 1, -4, -7, -6, 5, -8}))
	})

	DescribeTable("normalizes and rotates with the portable code's bits", func(head int) {
		values, weights, angles := r.normal(5*3*head, 4), r.normal(head, 1), r.normal(5*head, 1)
		run := func(r *rig) []float32 {
			heads := r.holding(values, 3*head)
			r.Normalize(heads, heads, r.holding(weights, head), 1e-5)
			r.Rotate(heads, r.holding(angles, head), head, 0)
			return r.read(heads)
		}
		expectEach(run(r), run(newRig("portable", 1)), sameBits)
	}, Entry(nil, 24), Entry(nil, 32), Entry(nil, 80), Entry(nil, 576))

	It("applies the Hadamard transform to each run", func() {
		values := r.holding([]float32{1, 2, 3, 5, 0, 0, 0, 8}, 8)
		r.Hadamard(values, 4)
		Expect(r.read(values)).To(Equal([]float32{5.5, -1.5, -2.5, 0.5, 4, -4, -4, 4}))
	})

	DescribeTable("rounds", func(format kernels.Format, values, want []float32) {
		buffer := r.holding(values, len(values))
		r.Round(buffer, buffer, format)
		expectEach(r.read(buffer), want, sameBits)
	},
		Entry("to float16", kernels.Float16, []float32{2049, 2051, 1e5}, []float32{2048, 2052, float32(math.Inf(1))}),
		Entry("to bfloat16", kernels.BFloat16, []float32{257, 259, 1e5}, []float32{256, 260, 99840}),
		Entry("ties to even in int8", kernels.Int8Block32, []float32{-254, 1, 3, 5.1}, []float32{-254, 0, 4, 6}),
		Entry("a block of zeros", kernels.Int8Block32, []float32{0, 0}, []float32{0, 0}),
		Entry("the scale of a block of 32 to float16", kernels.Int8Block32, []float32{127 * 2049}, []float32{127 * 2048}),
		Entry("each block of 32 by itself", kernels.Int8Block32,
			append(slices.Repeat([]float32{1270}, 32), 127, 3), append(slices.Repeat([]float32{1270}, 32), 127, 3)),
		Entry("to int4, which has one more step on the side of the extreme", kernels.Int4Block32,
			append(slices.Repeat([]float32{-16}, 29), 16, 2.9, -3.1, 0.8), append(slices.Repeat([]float32{-16}, 29), 14, 2, -4, 0.7998047)),
		Entry("a block of 256 as one", kernels.Int8Block256,
			append(slices.Repeat([]float32{1270}, 32), 127, 3), append(slices.Repeat([]float32{1270}, 32), 130, 0)),
	)
})

var _ = Describe("exp2", func() {
	It("is within 3e-7 down to its cutoff, exact at whole numbers, and 0 below", func() {
		var got []float32
		var want []float64
		for x := float32(exp2Cutoff); x < 1; x += 0.00037 {
			got, want = append(got, exp2(x)), append(want, math.Exp2(float64(x)))
		}
		expectEach(got, want, within(3e-7, 0))
		Expect([]float32{exp2(0), exp2(-64), exp2(-64.01), exp2(float32(math.Inf(-1)))}).To(Equal([]float32{1, 0x1p-64, 0, 0}))
	})
})
