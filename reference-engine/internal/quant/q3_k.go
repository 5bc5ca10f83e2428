package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// Q3_K has blocks of 256 third bits, 256 two-bit levels as in Q2_K, a six-bit multiplier for each group of 16 values,
// and a scale. The multipliers' low nibbles take eight bytes, and their top bits four.
var Q3_K = &Type{ //nolint:revive // It is the name that users know.
	name: "Q3_K", ggufID: 11, storage: inGGUF, blockLen: 256, blockBytes: 110,
	floats: scaled(floats.F16, 108), activations: Int8Block256, decode: decodeQ3K,
}

func decodeQ3K(dst []float32, src []byte) {
	for ; len(src) >= 110; dst, src = dst[256:], src[110:] {
		blockScale, packed := half(src[108:]), src[96:108]
		for group := range 16 {
			multiplier := packed[group%8]>>(group/8*4)&15 | packed[8+group%4]>>(group/4*2)&3<<4
			scale, thirdBits := blockScale*float32(int(multiplier)-32), src[group%2*16:][:16]
			levels, shift := twoBitGroup(src[32:], group)
			for i, four := range levels {
				level := four>>shift&3 | thirdBits[i]>>(group/2)&1<<2
				dst[16*group+i] = scale * float32(int(level)-4)
			}
		}
	}
}
