package cpu

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

func (b *backend) Round(dst, src kernels.Buffer, format kernels.Format) {
	to, from := own(dst), own(src)
	b.eachRow(from, func(row int) { b.routines.round(to.row(row), from.row(row), format) })
}

func (portable) round(dst, src []float32, format kernels.Format) { roundRow(dst, src, format) }

func roundRow(dst, src []float32, format kernels.Format) {
	switch format {
	case kernels.Float32:
		copy(dst, src)
	case kernels.Float16:
		for i, x := range src {
			dst[i] = stablemath.RoundF16(x)
		}
	case kernels.BFloat16:
		for i, x := range src {
			dst[i] = stablemath.RoundBF16(x)
		}
	case kernels.Float8:
		for i, x := range src {
			dst[i] = stablemath.RoundF8(x)
		}
	case kernels.Int8Block32:
		roundInt8(dst, src, 32)
	case kernels.Int8Block256:
		roundInt8(dst, src, 256)
	case kernels.Int4Block32:
		for start := 0; start < len(src); start += 32 {
			roundInt4(dst[start:], src[start:min(start+32, len(src))])
		}
	}
}

// roundInt8 rounds each block to multiples of 1/127 of its largest magnitude. The last block may be short.
func roundInt8(dst, src []float32, blockLen int) {
	for start := 0; start < len(src); start += blockLen {
		in := src[start:min(start+blockLen, len(src))]
		out := dst[start:][:len(in)]
		inverse, scale := int8Scales(in, blockLen)
		for i, x := range in {
			out[i] = (float32(x*inverse) + roundingBias - roundingBias) * scale
		}
	}
}

// int8Scales returns the factors that take a block to whole numbers, and back.
func int8Scales(block []float32, blockLen int) (inverse, scale float32) {
	var largestBits uint32 // magnitudes order as their bits do
	for _, x := range block {
		largestBits = max(largestBits, math.Float32bits(x)&^signBit)
	}
	switch largest := math.Float32frombits(largestBits); {
	case largest < 0x1p-120: // 127/largest could overflow
		return 0, 0
	case blockLen == 32:
		return 127 / largest, stablemath.RoundF16(largest / 127)
	default:
		return 127 / largest, largest / 127
	}
}

// roundInt4 rounds a block to -8...7 times a scale that makes its first value of the largest magnitude -8.
func roundInt4(dst, src []float32) {
	var extreme float32
	for _, x := range src {
		if math.Float32bits(x)&^signBit > math.Float32bits(extreme)&^signBit {
			extreme = x
		}
	}
	if extreme > -0x1p-120 && extreme < 0x1p-120 { // -8/extreme could overflow
		clear(dst[:len(src)])
		return
	}
	inverse, scale := -8/extreme, stablemath.RoundF16(extreme/-8)
	for i, x := range src {
		dst[i] = min(7, float32(x*inverse)+roundingBias-roundingBias) * scale
	}
}
