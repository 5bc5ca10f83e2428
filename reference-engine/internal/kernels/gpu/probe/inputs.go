package probe

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

func quantizedInputs(rows, width int) Probe {
	return Probe{fmt.Sprintf("quantizing %d rows of %d inputs", rows, width), func(b *bench) {
		values := b.noise(rows*width, 1)
		for i := range values { // Groups range from those that become zero to those that are clipped.
			values[i] *= [...]float32{1, 0x1p-124, 0, 0x1p-12, 700, 30}[i/48%6]
		}
		in := b.holding(values, width)
		for _, input := range []quant.Input{
			{Level: quant.InputInt8},
			{Level: quant.InputInt8, Scale: 0.11, Zero: -20},
			{Level: quant.InputFloat8, Scale: 0.3},
			{Level: quant.InputFloat8, GroupLen: 128},
			{Level: quant.InputFloat4, GroupLen: 32, PowerOfTwo: true},
			{Level: quant.InputFloat4, GroupLen: 16, Scale: 0.03},
		} {
			out := b.spoiled(rows, width)
			b.Quantize(out, in, input)
			b.record(out)
		}
	}}
}
