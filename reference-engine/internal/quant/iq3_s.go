package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// IQ3_S has blocks of a scale, the low bytes of 64 codebook entries of four values, the entries' top bits, 256 signs,
// and a four-bit multiplier for each group of 32 values.
var IQ3_S = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ3_S", ggufID: 21, storage: inGGUF, blockLen: 256, blockBytes: 110,
	floats: scaled(floats.F16, 0), activations: Int8Block256, unpack: unpackIQ3S,
	form: &Form{
		Bits: 4, Code: Int8, Levels: []int8{1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15},
		GroupLen: 32, Scale: Int8, Nested: true,
	},
}

func unpackIQ3S(b *Block, src []byte) {
	b.OuterScale = half(src)
	b.setOddScales(src[106:])
	entries := iq3sCodebook()
	entry := func(i int) uint64 { return entries[int(src[2+i])|int(src[66+i/8]>>(i%8)&1)<<8] }
	for run, signs := range src[74:106] {
		b.setSigned(run, entry(2*run)|entry(2*run+1)<<32, signs, 4)
	}
}
