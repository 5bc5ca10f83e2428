package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// Q4_K has blocks of group scales and 256 nibbles. Each run of 32 bytes
// holds one group in its low nibbles and the next in its high ones.
var Q4_K = &Type{ //nolint:revive // It is the name that users know.
	name: "Q4_K", ggufID: 12, storage: inGGUF, blockLen: 256, blockBytes: 144,
	floats: scaled(floats.F16, 0, 2), activations: Int8Block256, decode: decodeQ4K,
}

func decodeQ4K(dst []float32, src []byte) {
	for ; len(src) >= 144; dst, src = dst[256:], src[144:] {
		scales, offsets := groupScales(src)
		for group := range 8 {
			scale, offset, out := scales[group], offsets[group], dst[32*group:][:32]
			shift := group & 1 * 4
			for i, pair := range src[16+group/2*32:][:32] {
				out[i] = float32(scale*float32(pair>>shift&15)) - offset
			}
		}
	}
}

// groupScales unpacks the head that Q4_K and Q5_K blocks share: two halves,
// then a six-bit multiplier of each for all eight groups of 32 values. The
// last four groups keep their top two bits in the bytes of the first four.
func groupScales(block []byte) (scales, offsets [8]float32) {
	scale, offset, packed := half(block), half(block[2:]), block[4:16]
	for i := range 4 {
		scales[i] = scale * float32(packed[i]&63)
		offsets[i] = float32(offset * float32(packed[i+4]&63))
		scales[i+4] = scale * float32(packed[i+8]&15|packed[i]>>6<<4)
		offsets[i+4] = float32(offset * float32(packed[i+8]>>4|packed[i+4]>>6<<4))
	}
	return scales, offsets
}
