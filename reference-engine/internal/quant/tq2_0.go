package quant

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// TQ2_0 has blocks of 256 two-bit levels as in Q2_K, and a scale.
var TQ2_0 = &Type{
	name: "TQ2_0", ggufID: 35, storage: inGGUF, blockLen: 256, blockBytes: 66,
	floats: scaled(floats.F16, 64), activations: Int8Block256, unpack: unpackTQ20, form: ternaryForm(256),
}

func unpackTQ20(b *Block, src []byte) {
	b.Scales[0] = uint32(binary.LittleEndian.Uint16(src[64:]))
	for run := range 32 {
		b.setRun(run, twoBitRun(src, run))
	}
}
