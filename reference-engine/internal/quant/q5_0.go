package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Q5_0 has blocks of a scale, 32 fifth bits and 32 nibbles.
var Q5_0 = &Type{
	name: "Q5_0", ggufID: 6, storage: inGGUF, blockLen: 32, blockBytes: 22,
	floats: scaled(floats.F16, 0), activations: Int8Block32, decode: decodeQ50,
}

func decodeQ50(dst []float32, src []byte) {
	for ; len(src) >= 22; dst, src = dst[32:], src[22:] {
		scale, fifthBits, out := half(src), binary.LittleEndian.Uint32(src[2:]), dst[:32]
		for i, pair := range src[6:22] {
			first, second := fiveBitLevels(pair, fifthBits, i)
			out[i] = scale * float32(first-16)
			out[i+16] = scale * float32(second-16)
		}
	}
}

// fiveBitLevels returns levels i and i+16 of a small block.
func fiveBitLevels(pair byte, fifthBits uint32, i int) (first, second int) {
	fifthBits >>= i
	return int(pair&15) | int(fifthBits&1)<<4, int(pair>>4) | int(fifthBits>>16&1)<<4
}
