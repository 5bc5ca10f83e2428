package model

import (
	"encoding/binary"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

// findNonFinite returns the first block that holds a NaN or an infinity. Only floats can, so for quantized types it
// looks only at the scales.
func findNonFinite(kind checkpoint.Type, blocks []byte) (block int, found bool) {
	// A float is not finite if all its exponent bits are set. They lie in its last two bytes.
	exponent, first, last := uint16(0x7c00), 0, 0
	switch kind {
	case checkpoint.F32:
		exponent, first, last = 0x7f80, 2, 2
	case checkpoint.BF16:
		exponent = 0x7f80
	case checkpoint.Q4_1, checkpoint.Q5_1, checkpoint.Q4_K, checkpoint.Q5_K:
		last = 2
	case checkpoint.Q6_K:
		first, last = 208, 208
	}
	size, start := kind.BlockBytes(), 0
	if !kind.Quantized() {
		start = skipFinite(blocks, exponent, size)
	}
	for ; start < len(blocks); start += size {
		if binary.LittleEndian.Uint16(blocks[start+first:])&exponent == exponent ||
			binary.LittleEndian.Uint16(blocks[start+last:])&exponent == exponent {
			return start / size, true
		}
	}
	return 0, false
}

// skipFinite tests floats of 2 or 4 bytes a word at a time, and returns the offset of the first word left in doubt.
func skipFinite(floats []byte, exponent uint16, size int) int {
	each := uint64(0x0001_0001_0001_0001)
	if size == 4 {
		each = 0x0001_0000_0001_0000
	}
	// Adding 1 to an exponent that is all ones carries into the place of the sign.
	exponents, ones, signs := uint64(exponent)*each, uint64(exponent&-exponent)*each, 0x8000*each
	rest := floats
	for len(rest) >= 8 && (binary.LittleEndian.Uint64(rest)&exponents+ones)&signs == 0 {
		rest = rest[8:]
	}
	return len(floats) - len(rest)
}
