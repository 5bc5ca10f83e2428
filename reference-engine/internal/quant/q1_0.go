package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Q1_0 has blocks of a scale and 128 bits, each set for the scale and clear for its negative.
var Q1_0 = &Type{
	name: "Q1_0", ggufID: 41, storage: inGGUF, blockLen: 128, blockBytes: 18,
	floats: scaled(floats.F16, 0), activations: Int8Block32, unpack: unpackQ10,
	form: &Form{Bits: 1, Code: Int8, Levels: []int8{-1, 1}, GroupLen: 128, Scale: Float16},
}

func unpackQ10(b *Block, src []byte) {
	b.Scales[0] = uint32(binary.LittleEndian.Uint16(src))
	for run, eight := range src[2:] {
		b.setRun(run, spreadBits(eight))
	}
}
