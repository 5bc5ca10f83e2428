package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Q3_K has blocks of 256 third bits, 256 two-bit levels as in Q2_K, a six-bit multiplier for each group of 16 values,
// and a scale. The multipliers' low nibbles take eight bytes, and their top bits four.
var Q3_K = &Type{ //nolint:revive // It is the name that users know.
	name: "Q3_K", ggufID: 11, storage: inGGUF, blockLen: 256, blockBytes: 110,
	floats: scaled(floats.F16, 108), activations: Int8Block256, unpack: unpackQ3K,
	form: &Form{Bits: 3, Code: Int8, Levels: []int8{-4, -3, -2, -1, 0, 1, 2, 3}, GroupLen: 16, Scale: Int8, Nested: true},
}

func unpackQ3K(b *Block, src []byte) {
	b.OuterScale = half(src[108:])
	for group := range 16 {
		multiplier := src[96+group%8]>>(group/8*4)&15 | src[104+group%4]>>(group/4*2)&3<<4
		b.Scales[group] = uint32(multiplier - 32)
	}
	for run := range 32 {
		thirdBits := binary.LittleEndian.Uint64(src[run%4*8:]) >> (run / 4) & eachByte
		b.setRun(run, twoBitRun(src[32:], run)|thirdBits<<2)
	}
}
