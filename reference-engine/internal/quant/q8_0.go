package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// Q8_0 has blocks of a scale and 32 signed bytes.
var Q8_0 = &Type{
	name: "Q8_0", ggufID: 8, storage: inGGUF, blockLen: 32, blockBytes: 34,
	floats: scaled(floats.F16, 0), activations: Int8Block32, decode: decodeQ80,
}

func decodeQ80(dst []float32, src []byte) {
	for ; len(src) >= 34; dst, src = dst[32:], src[34:] {
		scale, out := half(src), dst[:32]
		for i, level := range src[2:34] {
			out[i] = scale * float32(int8(level))
		}
	}
}
