package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// IQ1_S has blocks of a scale, the low bytes of 32 codebook entries, and a word for each group of 32 values. That holds
// its entries' three top bits, a three-bit multiplier, and whether its levels are shifted down by an eighth, or up.
var IQ1_S = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ1_S", ggufID: 19, storage: inGGUF, blockLen: 256, blockBytes: 50,
	floats: scaled(floats.F16, 0), activations: Int8Block256, unpack: unpackIQ1S, form: iq1Form(32),
}

// iq1Form counts in eighths: -1, 0 and 1 shifted up, and then shifted down.
func iq1Form(groupLen int) *Form {
	return &Form{Bits: 3, Code: Int8, Levels: []int8{-7, 1, 9, 0, -9, -1, 7, 0}, GroupLen: groupLen, Scale: Int8, Nested: true}
}

func unpackIQ1S(b *Block, src []byte) {
	b.OuterScale = half(src) / 8
	entries := iq1Codebook()
	for run, low := range src[2:34] {
		word := uint32(binary.LittleEndian.Uint16(src[34+run/4*2:]))
		b.Scales[run/4] = word>>12&7*2 + 1
		b.setRun(run, entries[uint32(low)|word>>(run%4*3)&7<<8]|uint64(word>>15)*eachByte<<2)
	}
}
