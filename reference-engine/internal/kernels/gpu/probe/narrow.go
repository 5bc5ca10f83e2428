package probe

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

func narrowProbes() (probes []Probe) {
	for _, weightType := range quant.Decodable() {
		if kernels.NarrowFormat(weightType) != kernels.Float32 {
			probes = append(probes, narrowLinear(weightType, 3, 6, 288))
		}
	}
	return append(probes, narrowLinear(quant.Q4_1, 67, 69, 64))
}

func narrowLinear(weightType *quant.Type, rows, outputs, inputs int) Probe {
	inputs = whole(weightType, inputs)
	return Probe{fmt.Sprintf("%d narrowed rows times %d by %d %s weights", rows, inputs, outputs, weightType), func(b *bench) {
		values := b.noise((rows+1)*inputs, 1)
		for i := range values { // Some blocks become zeros, or get a scale that float16 barely holds.
			values[i] *= [...]float32{1, 30, 0x1p-124, 0x1p-12, 0, 1, 1}[i/256%7]
		}
		weights, out := b.matrix(weightType, outputs, inputs), b.spoiled(rows, outputs)
		var bias kernels.Buffer
		if outputs%2 == 1 {
			bias = b.noisy(1, outputs, 1)
		}
		b.Linear(out, b.Narrow(b.spoiled(rows+1, inputs), b.holding(values, inputs), weightType).Rows(1, rows+1), weights, bias)
		b.record(out)
	}}
}
