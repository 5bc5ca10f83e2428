package cpu

import (
	"math"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// narrowLinear applies a matrix to narrowed inputs, and returns those outputs with one more row, which must be untouched.
func (r *rig) narrowLinear(weights kernels.Matrix, inputs, bias []float32, columns int) []float32 {
	count := len(inputs) / columns
	out := r.empty(count+1, len(bias))
	in := r.Narrow(r.empty(count, columns), r.holding(inputs, columns), weights.Type())
	r.Linear(out.Rows(0, count), in, weights, r.holding(bias, len(bias)))
	return r.read(out)
}

var _ = describeEachSet("A narrowed input", func(r *rig) {
	const outputs = 37
	for _, kind := range quant.Decodable() {
		format := kernels.NarrowFormat(kind)
		if _, whole := kind.Integers(); !whole {
			continue
		}
		columns := 512 + 67/kind.BlockLen()*kind.BlockLen()

		It("times "+kind.String()+" is the product of Round's values and Dequantize's, with the portable code's bits", func() {
			const count = 11
			plain := newRig("portable", 1)
			twin, _ := plain.matrix(kind, outputs, columns)
			matrix, weights := r.matrix(kind, outputs, columns)
			inputs, bias := r.normal(count*columns, 1), r.normal(outputs, 1)
			copy(inputs[columns:], r.normal(256, 1e-37))
			copy(inputs[2*columns:], slices.Repeat([]float32{-3}, columns)) // the largest sums
			got := r.narrowLinear(matrix, inputs, bias, columns)
			expectEach(got, plain.narrowLinear(twin, inputs, bias, columns), sameBits)

			for row, input := range slices.Collect(slices.Chunk(inputs, columns)) {
				portable{}.round(input, input, format)
				for output, first := range bias {
					sum, size := float64(first), math.Abs(float64(first))
					for k, x := range input {
						term := float64(x) * float64(weights[output*columns+k])
						sum, size = sum+term, size+math.Abs(term)
					}
					Expect(got[row*outputs+output]).To(BeNumerically("~", sum, 1e-6*size))
				}
			}
		})
	}

	DescribeTable("gives a row the same bits in a batch of any size, and writes no other row", func(kind *quant.Type) {
		const most, columns = 205, 256
		matrix, _ := r.matrix(kind, outputs, columns)
		inputs, bias := r.normal(most*columns, 1), r.normal(outputs, 1)
		all := r.narrowLinear(matrix, inputs, bias, columns)
		for _, count := range []int{1, 2, 3, 5, 6, 9, 121} {
			want := slices.Clone(all[(most-count)*outputs:])
			spoil(want[count*outputs:])
			expectEach(r.narrowLinear(matrix, inputs[(most-count)*columns:], bias, columns), want, sameBits)
		}
	}, EntryDescription("for %s"), Entry(nil, quant.Q8_0), Entry(nil, quant.Q4_K), Entry(nil, quant.Q6_K), Entry(nil, quant.BF16))

	DescribeTable("of bfloat16 gives Linear's bits", func(columns int, inputSize, weightSize float64) {
		const count = 29
		inputs, weights := r.normal(count*columns, inputSize), r.normal(outputs*columns, weightSize)
		clear(inputs[:40])
		roundRow(weights, weights, kernels.BFloat16)
		matrix, err := r.NewMatrix(kernels.MatrixSource{Type: quant.BF16, Rows: outputs, Columns: columns, ReadRows: func(dst []byte, first int) error {
			for i := range view[uint16](dst) {
				view[uint16](dst)[i] = uint16(math.Float32bits(weights[first*columns+i]) >> 16)
			}
			return nil
		}})
		Expect(err).NotTo(HaveOccurred())
		bias := r.normal(outputs, inputSize*weightSize)
		got := r.narrowLinear(matrix, inputs, bias, columns)
		roundRow(inputs, inputs, kernels.BFloat16)
		expectEach(got[:count*outputs], documentedLinear(inputs, weights, bias), sameBits)
	},
		Entry("on usual values", 544, 1.0, 0.1), Entry("in rows of any length", 259, 1.0, 0.1),
		Entry("where sums are subnormal", 288, 1e-19, 1e-19), Entry("where they nearly are", 288, 1e-13, 1e-13),
		Entry("where inputs are subnormal", 64, 1e-38, 1e20), Entry("where weights are", 64, 1e20, 1e-38),
	)

	It("does not saturate where every level and input is at its extreme", func() {
		for _, kind := range []*quant.Type{quant.Q8_0, quant.Q5_0, quant.Q5_K, quant.Q6_K} {
			for _, fill := range []byte{0xff, 0x80, 0x7f} {
				block, weights := slices.Repeat([]byte{fill}, kind.BlockBytes()), make([]float32, kind.BlockLen())
				for _, scale := range kind.Floats().Scales {
					block[scale+1] = 0x3c
				}
				Expect(kind.Dequantize(weights, block)).To(Succeed())
				matrix, err := r.NewMatrix(kernels.MatrixSource{Type: kind, Rows: 1, Columns: len(weights), ReadRows: func(dst []byte, _ int) error {
					copy(dst, block)
					return nil
				}})
				Expect(err).NotTo(HaveOccurred())
				inputs := slices.Repeat([]float32{-127}, len(weights))
				want := float64(documentedLinear(inputs, weights, []float32{0})[0])
				Expect(r.narrowLinear(matrix, inputs, []float32{0}, len(weights))[0]).To(BeNumerically("~", want, 1e-4*math.Abs(want)), kind.String())
			}
		}
	})

	It("does not hide an overflow", func() {
		for _, kind := range []*quant.Type{quant.Q8_0, quant.Q4_K} {
			matrix, _ := r.matrix(kind, outputs, 256)
			inputs := r.normal(2*256, 1)
			inputs[3], inputs[256+40] = float32(math.Inf(-1)), float32(math.NaN())
			Expect(r.narrowLinear(matrix, inputs, make([]float32, outputs), 256)).NotTo(ContainElement(BeNumerically("~", 0, math.MaxFloat32)))
		}
	})

	It("is rounded to 16 bits as the portable code does, at every tie and extreme", func() {
		var values []float32
		for upper := range uint32(1 << 16) {
			for _, lower := range []uint32{0, 0x1000, 0x3000, 0x7fff, 0x8000, 0xefff, 0xf000} {
				values = append(values, math.Float32frombits(upper<<16|lower))
			}
		}
		for _, format := range []kernels.Format{kernels.Float16, kernels.BFloat16} {
			rows, want := r.holding(values, 56), slices.Clone(values)
			r.Round(rows, rows, format)
			portable{}.round(want, want, format)
			expectEach(r.read(rows), want, sameBits)
		}
	})
})
