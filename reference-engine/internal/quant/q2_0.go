package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Q2_0 has blocks of a scale and 64 two-bit levels, in order.
var Q2_0 = &Type{
	name: "Q2_0", ggufID: 42, storage: inGGUF, blockLen: 64, blockBytes: 18,
	floats: scaled(floats.F16, 0), activations: Int8Block32, unpack: unpackQ20, form: ternaryForm(64),
}

func unpackQ20(b *Block, src []byte) {
	b.Scales[0] = uint32(binary.LittleEndian.Uint16(src))
	for i := range 64 {
		b.Codes[i] = src[2+i/4] >> (i % 4 * 2) & 3
	}
}
