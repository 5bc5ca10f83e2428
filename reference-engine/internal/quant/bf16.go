package quant

import (
	"encoding/binary"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// BF16 is the upper half of an F32.
var BF16 = &Type{
	name: "BF16", ggufID: 30, storage: inBoth, blockLen: 1, blockBytes: 2,
	floats: plain(floats.BF16), activations: Float, decode: decodeBF16,
}

func decodeBF16(dst []float32, src []byte) {
	for i := range dst {
		dst[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(src[2*i:])) << 16)
	}
}
