package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// IQ2_XXS has blocks of a scale and eight groups. A group is four codebook entries of eight values, and a word with
// seven signs for each and a four-bit multiplier.
var IQ2_XXS = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ2_XXS", ggufID: 16, storage: inGGUF, blockLen: 256, blockBytes: 66,
	floats: scaled(floats.F16, 0), activations: Int8Block256, unpack: unpackIQ2XXS, form: iq2Form(32),
}

func iq2Form(groupLen int) *Form {
	return &Form{Bits: 3, Code: Int8, Levels: []int8{8, 25, 43, 0, -8, -25, -43, 0}, GroupLen: groupLen, Scale: Int8, Nested: true}
}

func unpackIQ2XXS(b *Block, src []byte) {
	b.OuterScale = half(src) / 8
	entries := iq2xxsCodebook()
	for group := range 8 {
		word := binary.LittleEndian.Uint32(src[6+8*group:])
		b.Scales[group] = word>>28*2 + 1
		for i, index := range src[2+8*group:][:4] {
			b.setSigned(4*group+i, entries[index], evenSigns(word>>(7*i)), 3)
		}
	}
}
