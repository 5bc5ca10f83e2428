package quant

import (
	"math"

	"github.com/x448/float16"
)

// e2m1Levels has each E2M1 value as an E4M3 byte. Like GGML, it has no negative zero.
var e2m1Levels = []int8{0, 0x30, 0x38, 0x3c, 0x40, 0x44, 0x48, 0x4c, 0, 0x30 - 128, 0x38 - 128, 0x3c - 128, 0x40 - 128, 0x44 - 128, 0x48 - 128, 0x4c - 128}

// E8M0 returns 2^(code-127), or NaN for 255.
func E8M0(code byte) float32 {
	if code == 255 {
		return float32(math.NaN())
	}
	return math.Float32frombits(max(uint32(code)<<23, 1<<22))
}

// E4M3 returns the value of an eight-bit float that has a bias of 7, two NaNs and no infinity.
func E4M3(code byte) float32 {
	if code&0x7f == 0x7f {
		return float32(math.NaN())
	}
	return finiteE4M3(code)
}

// finiteE4M3 takes the NaNs for ±480. The same exponent and fraction make a float16 that is 256 times smaller.
func finiteE4M3(code byte) float32 {
	return float16.Frombits(uint16(int8(code))<<7&^0x4000).Float32() * 256
}
