package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// NVFP4 has blocks of four E4M3 scales, and for each 16 E2M1 values, of which the low nibbles are the first eight.
// The scale of the whole matrix is a tensor of its own.
var NVFP4 = &Type{
	name: "NVFP4", ggufID: 40, storage: inGGUF, blockLen: 64, blockBytes: 36,
	floats: scaled(floats.E4M3, 0, 1, 2, 3), activations: Int8Block32, unpack: unpackNVFP4,
	form: &Form{Bits: 4, Code: Float8, Levels: e2m1Levels, GroupLen: 16, Scale: Float8},
}

func unpackNVFP4(b *Block, src []byte) {
	for group, scale := range src[:4] {
		// GGML takes this NaN for zero, and ignores a scale's sign.
		if scale == 0x7f {
			scale = 0
		}
		b.Scales[group] = uint32(scale & 0x7f)
		SplitNibbles(b.Codes[16*group:], src[4+8*group:][:8])
	}
}
