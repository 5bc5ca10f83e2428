package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// IQ2_S has blocks of a scale, the low bytes of 32 codebook entries, 256 signs, the entries' two top bits, and a
// four-bit multiplier for each group of 16 values.
var IQ2_S = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ2_S", ggufID: 22, storage: inGGUF, blockLen: 256, blockBytes: 82,
	floats: scaled(floats.F16, 0), activations: Int8Block256, unpack: unpackIQ2S, form: iq2Form(16),
}

func unpackIQ2S(b *Block, src []byte) {
	b.OuterScale = half(src) / 8
	b.setOddScales(src[74:])
	entries := iq2sCodebook()
	for run, signs := range src[34:66] {
		b.setSigned(run, entries[int(src[2+run])|int(src[66+run/4]>>(run%4*2)&3)<<8], signs, 3)
	}
}
