package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// Q4_0 has blocks of a scale and 16 bytes. As in all the small blocks,
// the low nibbles are the first 16 values and the high nibbles the last.
var Q4_0 = &Type{
	name: "Q4_0", ggufID: 2, storage: inGGUF, blockLen: 32, blockBytes: 18,
	floats: scaled(floats.F16, 0), activations: Int8Block32, decode: decodeQ40,
}

func decodeQ40(dst []float32, src []byte) {
	for ; len(src) >= 18; dst, src = dst[32:], src[18:] {
		scale, out := half(src), dst[:32]
		for i, pair := range src[2:18] {
			out[i] = scale * float32(int(pair&15)-8)
			out[i+16] = scale * float32(int(pair>>4)-8)
		}
	}
}
