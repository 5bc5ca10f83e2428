package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// IQ3_XXS has blocks of a scale, 64 codebook entries of four values, and for each group of 32 a word as in IQ2_XXS.
var IQ3_XXS = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ3_XXS", ggufID: 18, storage: inGGUF, blockLen: 256, blockBytes: 98,
	floats: scaled(floats.F16, 0), activations: Int8Block256, unpack: unpackIQ3XXS,
	form: &Form{
		Bits: 4, Code: Int8, Levels: []int8{4, 12, 20, 28, 36, 44, 52, 62, -4, -12, -20, -28, -36, -44, -52, -62},
		GroupLen: 32, Scale: Int8, Nested: true,
	},
}

func unpackIQ3XXS(b *Block, src []byte) {
	b.OuterScale = half(src) / 4
	entries := iq3xxsCodebook()
	for run := range 32 {
		word := binary.LittleEndian.Uint32(src[66+run/4*4:])
		b.Scales[run/4] = word>>28*2 + 1
		b.setSigned(run, entries[src[2+2*run]]|entries[src[3+2*run]]<<32, evenSigns(word>>(run%4*7)), 4)
	}
}
