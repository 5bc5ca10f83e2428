package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// Q4_1 has blocks of a scale, a minimum and 32 nibbles.
var Q4_1 = &Type{
	name: "Q4_1", ggufID: 3, storage: inGGUF, blockLen: 32, blockBytes: 20,
	floats: scaled(floats.F16, 0, 2), activations: Int8Block32, decode: decodeQ41,
}

func decodeQ41(dst []float32, src []byte) {
	for ; len(src) >= 20; dst, src = dst[32:], src[20:] {
		scale, minimum, out := half(src), half(src[2:]), dst[:32]
		for i, pair := range src[4:20] {
			out[i] = float32(scale*float32(pair&15)) + minimum
			out[i+16] = float32(scale*float32(pair>>4)) + minimum
		}
	}
}
