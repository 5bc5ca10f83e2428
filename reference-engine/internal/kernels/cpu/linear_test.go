package cpu

import (
	"errors"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// matrix loads random blocks, and also returns the quant package's decoding of them.
func (r *rig) matrix(kind *quant.Type, rows, columns int) (kernels.Matrix, []float32) {
	GinkgoHelper()
	weights := make([]float32, rows*columns)
	var stored []byte
	for values := range slices.Chunk(weights, kind.BlockLen()) {
		block := make([]byte, kind.BlockBytes())
		for again := true; again; {
			for i := range block {
				block[i] = byte(r.random.Uint32())
			}
			if err := kind.Dequantize(values, block); err != nil {
				Fail(err.Error())
			}
			again = slices.ContainsFunc(values, func(x float32) bool { return !within(0, 1e4)(x, 0) })
		}
		stored = append(stored, block...)
	}
	matrix, err := r.NewMatrix(kernels.MatrixSource{
		Type: kind, Rows: rows, Columns: columns,
		ReadRows: func(dst []byte, first int) error {
			copy(dst, stored[first*len(stored)/rows:])
			return nil
		},
	})
	Expect(err).NotTo(HaveOccurred())
	return matrix, weights
}

// documentedLinear sums in the order that the interface promises.
func documentedLinear(inputs, weights, bias []float32) []float32 {
	var outputs []float32
	columns := len(weights) / len(bias)
	for input := range slices.Chunk(inputs, columns) {
		for output, sum := range bias {
			for start := 0; start < columns; start += 256 {
				var chain float32
				for k := start; k < min(start+256, columns); k++ {
					chain = stablemath.FMA(input[k], weights[output*columns+k], chain)
				}
				sum += chain
			}
			outputs = append(outputs, sum)
		}
	}
	return outputs
}

var _ = describeEachSet("A matrix", func(r *rig) {
	for _, kind := range quant.Decodable() {
		// Two whole blocks and, where the type allows, a part of one; two whole panels and a part of one.
		const rows = 69
		columns := 512 + 67/kind.BlockLen()*kind.BlockLen()

		It("of "+kind.String()+" widens to the values that Dequantize gives", func() {
			matrix, weights := r.matrix(kind, rows, columns)
			tokens := make([]int32, rows)
			for i := range tokens {
				tokens[i] = int32(i)
			}
			out := r.empty(rows, columns)
			r.Embed(out, matrix, tokens)
			// Not the same bits, because a quantized zero may have either sign.
			expectEach(r.read(out), weights, func(got, want float32) bool { return got == want })
		})

		It("of "+kind.String()+" multiplies in the documented order, one row or several", func() {
			matrix, weights := r.matrix(kind, rows, columns)
			bias := r.normal(rows, 100)
			for _, count := range []int{1, 7} {
				inputs, out := r.normal(count*columns, 1), r.empty(count, rows)
				r.Linear(out, r.holding(inputs, columns), matrix, r.holding(bias, rows))
				expectEach(r.read(out), documentedLinear(inputs, weights, bias), sameBits)
			}
		})
	}

	It("multiplies one row by four panels at a time, and by those left over", func() {
		const rows = 12*panelWidth + 5
		for kind := range encodings() {
			columns := 512 + 36/kind.BlockLen()*kind.BlockLen()
			matrix, weights := r.matrix(kind, rows, columns)
			inputs, bias, out := r.normal(columns, 1), r.normal(rows, 100), r.empty(1, rows)
			r.Linear(out, r.holding(inputs, columns), matrix, r.holding(bias, rows))
			expectEach(r.read(out), documentedLinear(inputs, weights, bias), sameBits)
		}
	})

	It("takes the memory that its type says, which is within 2.25 times the file's", func() {
		for _, kind := range quant.Decodable() {
			loaded, _ := r.matrix(kind, panelWidth, 256)
			// The tuned K-quants' six-bit multipliers become bytes.
			Expect(loaded.(*matrix).panelBytes/panelWidth).To(BeNumerically("~", kind.HeldBytes(256), 4), kind.String())
			Expect(4*kind.HeldBytes(256)).To(BeNumerically("<=", 9*kind.Bytes(256)), kind.String())
		}
	})

	It("gives a row the same bits in a batch of any size, and writes no other row", func() {
		const most, rows = 26, 33
		for _, columns := range []int{1, 3, 4, 258} {
			matrix, weights := r.matrix(quant.F16, rows, columns)
			inputs := r.normal(most*columns, 1)
			in, all := r.holding(inputs, columns), documentedLinear(inputs, weights, make([]float32, rows))
			for count := 1; count <= most; count++ {
				out, want := r.empty(most, rows), slices.Clone(all)
				r.Linear(out.Rows(0, count), in.Rows(0, count), matrix, nil)
				spoil(want[count*rows:])
				expectEach(r.read(out), want, sameBits)
			}
		}
	})

	DescribeTable("gives the same bits when threads split the rows", func(count, columns int) {
		const rows = 33
		matrix, weights := r.matrix(quant.F16, rows, columns)
		inputs, bias, out := r.normal(count*columns, 1), r.normal(rows, 1), r.empty(count+1, rows)
		r.Linear(out.Rows(0, count), r.holding(inputs, columns), matrix, r.holding(bias, rows))
		want := append(documentedLinear(inputs, weights, bias), make([]float32, rows)...)
		spoil(want[count*rows:])
		expectEach(r.read(out), want, sameBits)
	}, Entry(nil, 121, 258), Entry(nil, 192, 1700), Entry(nil, 373, 20))

	It("keeps subnormal numbers", func() {
		matrix, weights := r.matrix(quant.BF16, 5, 40)
		inputs, out := r.normal(2*40, 1e-43), r.empty(2, 5)
		r.Linear(out, r.holding(inputs, 40), matrix, nil)
		want := documentedLinear(inputs, weights, make([]float32, 5))
		Expect(want).To(ContainElement(And(BeNumerically(">", 0), BeNumerically("<", 0x1p-126))))
		expectEach(r.read(out), want, sameBits)
	})

	It("passes on a failure to read, and keeps no memory", func() {
		memory, broken := r.Backend.(*backend).memory, errors.New("broken")
		before := len(memory.live)
		Expect(r.NewMatrix(kernels.MatrixSource{
			Type: quant.F32, Rows: 200, Columns: 4, ReadRows: func([]byte, int) error { return broken },
		})).Error().To(MatchError(broken))
		Expect(memory.live).To(HaveLen(before))
	})
})
