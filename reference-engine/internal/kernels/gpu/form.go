package gpu

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// formLayout says where in a row the parts of a type with a quant.Form start, in bytes. The codes come first, as a
// stream of bits.
type formLayout struct {
	weightType                                       *quant.Type
	scales, offsets, outerScales, outerOffsets, size int
}

func layOutForm(weightType *quant.Type, inputs int) *formLayout {
	l, parts := &formLayout{weightType: weightType}, weightType.Parts(inputs)
	l.scales = roundUp(parts.Codes, 4)
	l.offsets = roundUp(l.scales+parts.Scales, 4)
	l.outerScales = roundUp(l.offsets+parts.Offsets, 4)
	l.outerOffsets = l.outerScales + parts.OuterScales
	l.size = l.outerOffsets + parts.OuterOffsets
	return l
}

// description returns the Form of source/weights.cl.
func (l *formLayout) description() []uint32 {
	f, nested := l.weightType.Form(), 0
	if f.Nested {
		nested = 1
	}
	words := appendWords(nil, f.Bits, bits.TrailingZeros(uint(f.GroupLen)), bits.TrailingZeros(uint(l.weightType.UnpackedLen())),
		int(f.Scale), int(f.Offset), nested, l.scales, l.offsets, l.outerScales, l.outerOffsets)
	for code := range 1 << f.Bits {
		words = append(words, math.Float32bits(f.Level(uint8(code))))
	}
	return words
}

// pack turns a row of the file's blocks into one of the matrix.
func (l *formLayout) pack(row, src []byte, block *quant.Block) {
	f, blockLen := l.weightType.Form(), l.weightType.UnpackedLen()
	groups, codes := blockLen/f.GroupLen, row[:l.scales]
	for index := range l.weightType.Unpack(block, src) {
		for run := 0; run < blockLen && len(codes) >= f.Bits; run += step {
			var joined [8]byte
			binary.LittleEndian.PutUint64(joined[:], joinCodes(binary.LittleEndian.Uint64(block.Codes[run:]), f.Bits))
			codes = codes[copy(codes, joined[:f.Bits]):]
		}
		for group := range groups {
			f.Scale.Put(row[l.scales+(index*groups+group)*f.Scale.Size():], block.Scales[group])
			f.Offset.Put(row[l.offsets+(index*groups+group)*f.Offset.Size():], block.Offsets[group])
		}
		if f.Nested {
			quant.Float32.Put(row[l.outerScales+4*index:], math.Float32bits(block.OuterScale))
		}
		if f.Nested && f.Offset != 0 {
			quant.Float32.Put(row[l.outerOffsets+4*index:], math.Float32bits(block.OuterOffset))
		}
	}
}

// joinCodes closes the gaps between eight codes that have a byte each.
func joinCodes(codes uint64, width int) uint64 {
	codes = codes&0x00ff00ff00ff00ff | codes&0xff00ff00ff00ff00>>(8-width)
	codes = codes&0x0000ffff0000ffff | codes&0xffff0000ffff0000>>(16-2*width)
	return codes&0x00000000ffffffff | codes&0xffffffff00000000>>(32-4*width)
}
