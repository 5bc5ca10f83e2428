package cpu

import (
	"cmp"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

const exponentBits = 0x7f800000

func (b *backend) Quantize(dst, src kernels.Buffer, input quant.Input) {
	to, from := own(dst), own(src)
	groupLen := cmp.Or(input.GroupLen, from.width)
	b.eachRow(from, func(row int) {
		for start := 0; start < from.width; start += groupLen {
			quantizeGroup(to.row(row)[start:], from.row(row)[start:min(start+groupLen, from.width)], input)
		}
	})
}

func quantizeGroup(dst, src []float32, input quant.Input) {
	var largestBits uint32 // magnitudes order as their bits do
	for _, x := range src {
		largestBits = max(largestBits, math.Float32bits(x)&^signBit)
	}
	top, least, most := input.Range()
	scale := math.Float32frombits(largestBits) / top
	switch {
	case input.PowerOfTwo:
		scale = math.Float32frombits((math.Float32bits(scale) + 1<<23 - 1) & exponentBits)
	case input.Scale != 0 && input.GroupLen == 0:
		scale = input.Scale
	case input.Scale != 0:
		scale = stablemath.RoundF8(min(scale/input.Scale, 448)) * input.Scale
	}
	if scale < 0x1p-120 {
		clear(dst[:len(src)])
		return
	}
	for i, x := range src {
		level := max(least, min(x/scale, most))
		switch input.Level {
		case quant.InputFloat8:
			level = stablemath.RoundF8(level)
		case quant.InputFloat4:
			// Adding 1.5 times a power of two that is 2^22 times larger leaves one bit of the fraction.
			larger := math.Float32frombits(max(math.Float32bits(level)&exponentBits, 127<<23) + 22<<23 + 1<<22)
			level = level + larger - larger
		default:
			level = level + roundingBias - roundingBias
		}
		dst[i] = level * scale
	}
}
