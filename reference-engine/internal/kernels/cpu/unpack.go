package cpu

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// unpackedBlock is one of GGML's quantized blocks, taken apart into the numbers that a tile stores.
type unpackedBlock struct {
	halves      [2]uint16   // float16 scale and offset
	multipliers [16][2]int8 // of the scale and the offset, per group; K-quants only
	fields      [256]uint8
}

func (b *unpackedBlock) readHalves(src []byte, count int) (rest []byte) {
	for i := range count {
		b.halves[i] = binary.LittleEndian.Uint16(src[2*i:])
	}
	return src[2*count:]
}

func (b *unpackedBlock) readFiveBitFields(src []byte) {
	quant.SplitNibbles(b.fields[:], src[4:20])
	fifthBits := binary.LittleEndian.Uint32(src)
	for i := range 32 {
		b.fields[i] |= uint8(fifthBits>>i&1) << 4
	}
}

func unpackQ80(b *unpackedBlock, src []byte) {
	for i, signed := range b.readHalves(src, 1)[:32] {
		b.fields[i] = signed + 128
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
	for i := range b.fields {
		b.fields[i] |= fifthBits[i%32] >> (i / 32) & 1 << 4
	}
}

func unpackQ6K(b *unpackedBlock, src []byte) {
	for half := range 2 {
		fields, topBits := b.fields[128*half:][:128], src[128+32*half:][:32]
		quant.SplitNibbles(fields, src[64*half:][:64])
		for i := range fields {
			fields[i] |= topBits[i%32] >> (i / 32 * 2) & 3 << 4
		}
	}
	for group, multiplier := range src[192:208] {
		b.multipliers[group][0] = int8(multiplier)
	}
	b.readHalves(src[208:], 1)
}
