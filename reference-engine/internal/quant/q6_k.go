package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// Q6_K has blocks of 256 nibbles, 256 pairs of top bits, a signed
// multiplier for each group of 16 values, and a scale. Each half of the block
// takes 64 bytes of nibbles and 32 bytes of top bits.
var Q6_K = &Type{ //nolint:revive // It is the name that users know.
	name: "Q6_K", ggufID: 14, storage: inGGUF, blockLen: 256, blockBytes: 210,
	floats: scaled(floats.F16, 208), activations: Int8Block256, decode: decodeQ6K,
}

func decodeQ6K(dst []float32, src []byte) {
	for ; len(src) >= 210; dst, src = dst[256:], src[210:] {
		blockScale := half(src[208:])
		for group, multiplier := range src[192:208] {
			scale, out := blockScale*float32(int8(multiplier)), dst[16*group:][:16]
			side, place := group/8, group%8*16
			lowShift, topShift := place/64*4, place/32*2
			topBits := src[128+32*side+place%32:][:16]
			for i, pair := range src[64*side+place%64:][:16] {
				level := pair>>lowShift&15 | topBits[i]>>topShift&3<<4
				out[i] = scale * float32(int(level)-32)
			}
		}
	}
}
