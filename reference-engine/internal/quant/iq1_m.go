package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// IQ1_M has IQ1_S's codebook. Its blocks are the low bytes of 32 entries, a nibble for each with its top bits and its
// shift, and four words. Each word has the three-bit multipliers of four groups of 16 values, and a nibble of the scale.
var IQ1_M = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ1_M", ggufID: 29, storage: inGGUF, blockLen: 256, blockBytes: 56,
	floats: scaled(floats.NibbleF16, 48), activations: Int8Block256, unpack: unpackIQ1M, form: iq1Form(16),
}

func unpackIQ1M(b *Block, src []byte) {
	var scale uint32
	for i := range 4 {
		word := uint32(binary.LittleEndian.Uint16(src[48+2*i:]))
		scale |= word >> 12 << (4 * i)
		for group := range 4 {
			b.Scales[4*i+group] = word>>(3*group)&7*2 + 1
		}
	}
	b.OuterScale = Float16.Value(scale) / 8
	entries := iq1Codebook()
	for run, low := range src[:32] {
		nibble := uint64(src[32+run/2] >> (run % 2 * 4) & 15)
		b.setRun(run, entries[uint64(low)|nibble&7<<8]|nibble>>3*eachByte<<2)
	}
}
