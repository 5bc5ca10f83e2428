package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// TQ1_0 has blocks of 256 ternary digits and a scale. A byte is a fraction of 256, whose digits after the point are
// five values, or in the last four bytes four. A run of bytes gives all its first digits, then all its second, and so on.
var TQ1_0 = &Type{
	name: "TQ1_0", ggufID: 34, storage: inGGUF, blockLen: 256, blockBytes: 54,
	floats: scaled(floats.F16, 52), activations: Int8Block256, unpack: unpackTQ10, form: ternaryForm(256),
}

func ternaryForm(groupLen int) *Form {
	return &Form{Bits: 2, Code: Int8, Levels: []int8{-1, 0, 1, 2}, GroupLen: groupLen, Scale: Float16}
}

func unpackTQ10(b *Block, src []byte) {
	b.Scales[0] = uint32(binary.LittleEndian.Uint16(src[52:]))
	ternaryDigits(b.Codes[:160], src[:32])
	ternaryDigits(b.Codes[160:240], src[32:48])
	ternaryDigits(b.Codes[240:], src[48:52])
}

func ternaryDigits(digits, run []byte) {
	for i, fraction := range run {
		for at := i; at < len(digits); at += len(run) {
			tripled := 3 * uint16(fraction)
			digits[at], fraction = byte(tripled>>8), byte(tripled)
		}
	}
}
