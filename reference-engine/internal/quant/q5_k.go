package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// Q5_K has Q4_K blocks with 32 more bytes before the nibbles, in which
// bit g of byte i is the fifth bit of value i in group g.
var Q5_K = &Type{ //nolint:revive // It is the name that users know.
	name: "Q5_K", ggufID: 13, storage: inGGUF, blockLen: 256, blockBytes: 176,
	floats: scaled(floats.F16, 0, 2), activations: Int8Block256, decode: decodeQ5K,
}

func decodeQ5K(dst []float32, src []byte) {
	for ; len(src) >= 176; dst, src = dst[256:], src[176:] {
		scales, offsets := groupScales(src)
		fifthBits := src[16:48]
		for group := range 8 {
			scale, offset, out := scales[group], offsets[group], dst[32*group:][:32]
			shift := group & 1 * 4
			for i, pair := range src[48+group/2*32:][:32] {
				level := pair>>shift&15 | fifthBits[i]>>group&1<<4
				out[i] = float32(scale*float32(level)) - offset
			}
		}
	}
}
