package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// IQ4_XS has blocks of a scale, a six-bit multiplier for each group of 32 values, and the groups' nibbles as in IQ4_NL.
// The multipliers' top bits take two bytes, and their low nibbles four.
var IQ4_XS = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ4_XS", ggufID: 23, storage: inGGUF, blockLen: 256, blockBytes: 136,
	floats: scaled(floats.F16, 0), activations: Int8Block256, unpack: unpackIQ4XS,
	form: &Form{Bits: 4, Code: Int8, Levels: iq4Levels, GroupLen: 32, Scale: Int8, Nested: true},
}

func unpackIQ4XS(b *Block, src []byte) {
	b.OuterScale = half(src)
	for group := range 8 {
		multiplier := src[4+group/2]>>(group%2*4)&15 | src[2+group/4]>>(group%4*2)&3<<4
		b.Scales[group] = uint32(multiplier - 32)
		SplitNibbles(b.Codes[32*group:], src[8+16*group:][:16])
	}
}
