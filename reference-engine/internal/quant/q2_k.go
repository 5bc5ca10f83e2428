package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Q2_K has blocks of a byte for each group of 16 values, 256 two-bit levels, a scale and an offset. The low nibble of
// a group's byte multiplies the scale, and the high one the offset, which is subtracted.
var Q2_K = &Type{ //nolint:revive // It is the name that users know.
	name: "Q2_K", ggufID: 10, storage: inGGUF, blockLen: 256, blockBytes: 84,
	floats: scaled(floats.F16, 80, 82), activations: Int8Block256, unpack: unpackQ2K,
	form: &Form{Bits: 2, Code: Uint8, GroupLen: 16, Scale: Uint8, Offset: Uint8, Nested: true},
}

func unpackQ2K(b *Block, src []byte) {
	b.OuterScale, b.OuterOffset = half(src[80:]), -half(src[82:])
	for group, multipliers := range src[:16] {
		b.Scales[group], b.Offsets[group] = uint32(multipliers&15), uint32(multipliers>>4)
	}
	for run := range 32 {
		b.setRun(run, twoBitRun(src[16:], run))
	}
}

// twoBitRun returns the numbered run of eight levels, with one in each byte. Every 32 bytes hold 128 levels, of which
// the first 32 are their lowest bits.
func twoBitRun(levels []byte, run int) uint64 {
	return binary.LittleEndian.Uint64(levels[run/16*32+run%4*8:]) >> (run % 16 / 4 * 2) & (3 * eachByte)
}
