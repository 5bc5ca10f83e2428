package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// IQ2_XS has blocks of a scale, 32 words of a nine-bit codebook entry and seven signs, and a four-bit multiplier for
// each group of 16 values.
var IQ2_XS = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ2_XS", ggufID: 17, storage: inGGUF, blockLen: 256, blockBytes: 74,
	floats: scaled(floats.F16, 0), activations: Int8Block256, unpack: unpackIQ2XS, form: iq2Form(16),
}

func unpackIQ2XS(b *Block, src []byte) {
	b.OuterScale = half(src) / 8
	b.setOddScales(src[66:])
	entries := iq2xsCodebook()
	for run := range 32 {
		word := uint32(binary.LittleEndian.Uint16(src[2+2*run:]))
		b.setSigned(run, entries[word&511], evenSigns(word>>9), 3)
	}
}
