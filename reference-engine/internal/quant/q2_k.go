package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// Q2_K has blocks of a byte for each group of 16 values, 256 two-bit levels, a scale and an offset. The low nibble of
// a group's byte multiplies the scale, and the high one the offset.
var Q2_K = &Type{ //nolint:revive // It is the name that users know.
	name: "Q2_K", ggufID: 10, storage: inGGUF, blockLen: 256, blockBytes: 84,
	floats: scaled(floats.F16, 80, 82), activations: Int8Block256, decode: decodeQ2K,
}

func decodeQ2K(dst []float32, src []byte) {
	for ; len(src) >= 84; dst, src = dst[256:], src[84:] {
		blockScale, blockOffset := half(src[80:]), half(src[82:])
		for group, multipliers := range src[:16] {
			scale, offset := blockScale*float32(multipliers&15), float32(blockOffset*float32(multipliers>>4))
			levels, shift := twoBitGroup(src[16:], group)
			for i, four := range levels {
				dst[16*group+i] = float32(scale*float32(four>>shift&3)) - offset
			}
		}
	}
}

// twoBitGroup returns the bytes that hold a group's levels, and where in them. Each run of 32 bytes holds eight
// groups, two at each height.
func twoBitGroup(all []byte, group int) (levels []byte, shift int) {
	return all[group/8*32+group%2*16:][:16], group % 8 / 2 * 2
}
