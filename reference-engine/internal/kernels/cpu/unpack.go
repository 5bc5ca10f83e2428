package cpu

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// eachByte times a byte repeats it eight times.
const eachByte = 0x0101010101010101

// unpackedBlock is one of GGML's quantized blocks, taken apart into the numbers that a tile stores.
type unpackedBlock struct {
	_           [0]uint64 // aligns the fields for eights
	fields      [256]uint8
	halves      [2]uint16   // float16 scale and offset
	multipliers [16][2]int8 // of the scale and the offset, per group; K-quants only
}

// eights returns the fields eight to a word, in which they are moved at once.
func (b *unpackedBlock) eights() *[32]uint64 { return (*[32]uint64)(view[uint64](b.fields[:])) }

func eight(bytes []byte, index int) uint64 { return binary.LittleEndian.Uint64(bytes[8*index:]) }

func (b *unpackedBlock) readHalves(src []byte, count int) (rest []byte) {
	for i := range count {
		b.halves[i] = binary.LittleEndian.Uint16(src[2*i:])
	}
	return src[2*count:]
}

func (b *unpackedBlock) readFiveBitFields(src []byte) {
	quant.SplitNibbles(b.fields[:], src[4:20])
	for i, fifthBits := range src[:4] {
		// Byte k keeps bit k, which the addition carries to its top.
		b.eights()[i] |= (uint64(fifthBits)*eachByte&0x8040201008040201 + 0x7f*eachByte) >> 3 & (16 * eachByte)
	}
}

func unpackQ80(b *unpackedBlock, src []byte) {
	signed := b.readHalves(src, 1)
	for i := range 4 {
		b.eights()[i] = eight(signed, i) ^ 128*eachByte
	}
}

func unpackQ40(b *unpackedBlock, src []byte) {
	quant.SplitNibbles(b.fields[:], b.readHalves(src, 1)[:16])
}
func unpackQ41(b *unpackedBlock, src []byte) {
	quant.SplitNibbles(b.fields[:], b.readHalves(src, 2)[:16])
}
func unpackQ50(b *unpackedBlock, src []byte) { b.readFiveBitFields(b.readHalves(src, 1)) }
func unpackQ51(b *unpackedBlock, src []byte) { b.readFiveBitFields(b.readHalves(src, 2)) }

// readK reads what Q4_K and Q5_K share: eight pairs of 6-bit multipliers, and the fields' low four bits.
// The file's minimums are subtracted, so their multipliers are negated here.
func (b *unpackedBlock) readK(src, nibbles []byte) {
	packed := b.readHalves(src, 2)
	for i := range 4 {
		b.multipliers[i] = [2]int8{int8(packed[i] & 63), -int8(packed[i+4] & 63)}
		b.multipliers[i+4] = [2]int8{int8(packed[i+8]&15 | packed[i]>>6<<4), -int8(packed[i+8]>>4 | packed[i+4]>>6<<4)}
		quant.SplitNibbles(b.fields[64*i:], nibbles[32*i:][:32])
	}
}

func unpackQ4K(b *unpackedBlock, src []byte) { b.readK(src, src[16:]) }

func unpackQ5K(b *unpackedBlock, src []byte) {
	b.readK(src, src[48:])
	fifthBits := src[16:48]
	for i := range b.eights() {
		b.eights()[i] |= eight(fifthBits, i%4) >> (i / 4) & eachByte << 4
	}
}

func unpackQ6K(b *unpackedBlock, src []byte) {
	for half := range 2 {
		fields, topBits := b.fields[128*half:][:128], src[128+32*half:][:32]
		quant.SplitNibbles(fields, src[64*half:][:64])
		for i := range 16 {
			b.eights()[16*half+i] |= eight(topBits, i%4) >> (i / 4 * 2) & (3 * eachByte) << 4
		}
	}
	for group, multiplier := range src[192:208] {
		b.multipliers[group][0] = int8(multiplier)
	}
	b.readHalves(src[208:], 1)
}
