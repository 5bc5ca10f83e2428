package quant

import (
	"encoding/binary"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// F32 is IEEE single precision.
var F32 = &Type{
	name: "F32", ggufID: 0, storage: inBoth, blockLen: 1, blockBytes: 4,
	floats: plain(floats.F32), activations: Float, decode: decodeF32,
}

func decodeF32(dst []float32, src []byte) {
	for i := range dst {
		dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(src[4*i:]))
	}
}
