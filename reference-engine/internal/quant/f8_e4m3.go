package quant

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"

// F8_E4M3 is plain E4M3 values. Their scales, if they have any, are a tensor of their own.
var F8_E4M3 = &Type{ //nolint:revive // It is the name that users know.
	name: "F8_E4M3", ggufID: 43, storage: inBoth, blockLen: 1, blockBytes: 1,
	floats: plain(floats.E4M3), activations: Float, unpack: unpackF8E4M3,
	form: &Form{Bits: 8, Code: Float8, GroupLen: 256, Scale: Uint8},
}

func unpackF8E4M3(b *Block, src []byte) {
	b.Scales[0] = 1
	clear(b.Codes[copy(b.Codes[:], src):])
}
