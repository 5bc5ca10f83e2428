package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// IQ4_NL has the blocks of Q4_0, but its levels are closer together near zero.
var IQ4_NL = &Type{ //nolint:revive // It is the name that users know.
	name: "IQ4_NL", ggufID: 20, storage: inGGUF, blockLen: 32, blockBytes: 18,
	floats: scaled(floats.F16, 0), activations: Int8Block32, unpack: unpackIQ4NL,
	form: &Form{Bits: 4, Code: Int8, Levels: iq4Levels, GroupLen: 32, Scale: Float16},
}

var iq4Levels = []int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

func unpackIQ4NL(b *Block, src []byte) {
	b.Scales[0] = uint32(binary.LittleEndian.Uint16(src))
	SplitNibbles(b.Codes[:], src[2:])
}
