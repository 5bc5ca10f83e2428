package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// F16 is IEEE half precision.
var F16 = &Type{
	name: "F16", ggufID: 1, storage: inBoth, blockLen: 1, blockBytes: 2,
	floats: plain(floats.F16), activations: Float, decode: decodeF16,
}

func decodeF16(dst []float32, src []byte) {
	for i := range dst {
		dst[i] = half(src[2*i:])
	}
}
