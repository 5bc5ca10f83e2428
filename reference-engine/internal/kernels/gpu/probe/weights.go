package probe

import (
	"fmt"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// matrix returns weights made of random bits, drawn again until a block's values are finite and of a plausible size.
func (b *bench) matrix(weightType *quant.Type, rows, columns int) kernels.Matrix {
	blockBytes, decoded := weightType.BlockBytes(), make([]float32, weightType.BlockLen())
	rowBytes := columns / weightType.BlockLen() * blockBytes
	stored := make([]byte, rows*rowBytes)
	for rest := stored; len(rest) > 0; {
		for i := range blockBytes {
			rest[i] = byte(b.random.Uint32())
		}
		largest := float32(0)
		for _, weight := range must(decoded, weightType.Dequantize(decoded, rest[:blockBytes])) {
			largest = max(largest, weight, -weight)
		}
		if largest > 0x1p-20 && largest < 4 {
			rest = rest[blockBytes:]
		}
	}
	return must(b.NewMatrix(kernels.MatrixSource{Type: weightType, Rows: rows, Columns: columns, ReadRows: func(dst []byte, first int) error {
		copy(dst, stored[first*rowBytes:])
		return nil
	}}))
}

// whole rounds a number of inputs up to whole blocks.
func whole(weightType *quant.Type, inputs int) int {
	return (inputs + weightType.BlockLen() - 1) / weightType.BlockLen() * weightType.BlockLen()
}

// sortTypes puts first the types that between them take every path through the kernels: those that have no form, and
// each whose form has a part that none before it has.
func sortTypes() (covering, others []*quant.Type) {
	seen := map[[2]int]bool{}
	for _, weightType := range quant.Decodable() {
		f, known := weightType.Form(), len(seen)
		if f != nil {
			parts := weightType.Parts(weightType.BlockLen())
			for i, part := range []int{f.Bits, int(f.Scale), int(f.Offset), parts.OuterScales + parts.OuterOffsets} {
				seen[[2]int{i, part}] = true
			}
		}
		if f == nil || len(seen) > known {
			covering = append(covering, weightType)
		} else {
			others = append(others, weightType)
		}
	}
	return covering, others
}

func weightProbes() []Probe {
	covering, _ := sortTypes()
	return typeProbes(covering)
}

func typeProbes(types []*quant.Type) (probes []Probe) {
	for _, weightType := range types {
		probes = append(probes, Probe{weightType.String() + " weights", func(b *bench) {
			const outputs = 5
			inputs := whole(weightType, 259)
			weights, embedded, out := b.matrix(weightType, outputs, inputs), b.spoiled(2, inputs), b.spoiled(2, outputs)
			b.Embed(embedded, weights, []int32{4, 1})
			b.Linear(out, b.noisy(2, inputs, 1), weights, nil)
			b.record(embedded)
			b.record(out)
		}})
	}
	return probes
}

func linearProbes() []Probe {
	probes := []Probe{{"a linear layer after one that overflowed", func(b *bench) {
		const width = 37
		weights, hidden, out := b.matrix(quant.F32, width, width), b.spoiled(40, width), b.spoiled(2, width)
		b.Linear(hidden, b.noisy(40, width, float32(math.Inf(1))), weights, nil)
		b.Linear(hidden.Rows(0, 2), b.noisy(2, width, 1), weights, nil)
		b.Linear(out, hidden.Rows(0, 2), weights, nil)
		b.record(out)
	}}}
	covering, others := sortTypes()
	probes = append(probes, typeProbes(others)...)
	for _, weightType := range covering {
		probes = append(probes, linear(weightType, 7, 45, 2100), linear(weightType, 33, 131, 515))
	}
	return append(probes, linear(quant.BF16, 1, 1, 1), linear(quant.BF16, 32, 600, 64), linear(quant.F16, 261, 600, 33))
}

func linear(weightType *quant.Type, rows, outputs, inputs int) Probe {
	inputs = whole(weightType, inputs)
	return Probe{fmt.Sprintf("%d rows times %d by %d %s weights", rows, inputs, outputs, weightType), func(b *bench) {
		weights, in, out := b.matrix(weightType, outputs, inputs), b.noisy(rows, inputs, 1), b.spoiled(rows, outputs)
		var bias kernels.Buffer
		if outputs%2 == 1 {
			bias = b.noisy(1, outputs, 1)
		}
		b.Linear(out, in, weights, bias)
		b.record(out)
	}}
}
