package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Q5_1 has blocks of a scale, a minimum, 32 fifth bits and 32 nibbles.
var Q5_1 = &Type{
	name: "Q5_1", ggufID: 7, storage: inGGUF, blockLen: 32, blockBytes: 24,
	floats: scaled(floats.F16, 0, 2), activations: Int8Block32, decode: decodeQ51,
}

func decodeQ51(dst []float32, src []byte) {
	for ; len(src) >= 24; dst, src = dst[32:], src[24:] {
		scale, minimum := half(src), half(src[2:])
		fifthBits, out := binary.LittleEndian.Uint32(src[4:]), dst[:32]
		for i, pair := range src[8:24] {
			first, second := fiveBitLevels(pair, fifthBits, i)
			out[i] = float32(scale*float32(first)) + minimum
			out[i+16] = float32(scale*float32(second)) + minimum
		}
	}
}
