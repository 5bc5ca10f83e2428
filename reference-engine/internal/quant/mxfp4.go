package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// MXFP4 has blocks of an E8M0 scale and 32 E2M1 values, of which the low nibbles are the first 16.
var MXFP4 = &Type{
	name: "MXFP4", ggufID: 39, storage: inGGUF, blockLen: 32, blockBytes: 17,
	floats: scaled(floats.E8M0, 0), activations: Int8Block32, unpack: unpackMXFP4, form: mxfp4Form,
}

// mxfp4Form doubles the levels, which makes them whole numbers, and halves the scale.
var mxfp4Form = &Form{
	Bits: 4, Code: Int8, Levels: []int8{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, GroupLen: 32, Scale: BFloat16,
}

func unpackMXFP4(b *Block, src []byte) {
	if exponent := uint32(src[0]); exponent > 1 {
		b.Scales[0] = (exponent - 1) << 7
	} else {
		b.Scales[0] = 0x20 << exponent // subnormal
	}
	SplitNibbles(b.Codes[:], src[1:])
}
