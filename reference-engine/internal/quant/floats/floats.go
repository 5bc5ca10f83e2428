// Package floats finds NaN and infinity among stored floating-point numbers.
package floats

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// Float is a floating-point format that can hold NaN or infinity. The zero value is no such format.
type Float uint8

// The formats, all little-endian.
const (
	F64 Float = iota + 1
	F32
	F16
	BF16
	E5M2
	E4M3
	// FNUZ stands for both eight-bit formats whose one NaN takes the place of negative zero.
	FNUZ
	E8M0
	// NibbleF16 is an F16 that lies in the top nibbles of four 16-bit words, lowest first.
	NibbleF16
)

// pattern says that a value is not finite if its bits under mask equal special. It is then
// infinite if the format has a fraction and that is zero, and otherwise NaN.
type pattern struct {
	size                    int
	mask, special, fraction uint64
}

var patterns = [...]pattern{
	F64:       {8, 0x7ff << 52, 0x7ff << 52, 1<<52 - 1},
	F32:       {4, 0xff << 23, 0xff << 23, 1<<23 - 1},
	F16:       {2, 0x7c00, 0x7c00, 0x03ff},
	BF16:      {2, 0x7f80, 0x7f80, 0x007f},
	E5M2:      {1, 0x7c, 0x7c, 0x03},
	E4M3:      {1, 0x7f, 0x7f, 0},
	FNUZ:      {1, 0xff, 0x80, 0},
	E8M0:      {1, 0xff, 0xff, 0},
	NibbleF16: {8, 0x7000_c000_0000_0000, 0x7000_c000_0000_0000, 0x0000_3000_f000_f000},
}

// Size returns the bytes that one value spans.
func (f Float) Size() int { return patterns[f].size }

// Layout says where the floats of a tensor are.
type Layout struct {
	Float Float
	// Scales has the floats' offsets within each block of BlockBytes. If it is nil, there is nothing but floats.
	Scales     []int
	BlockBytes int
}

// Unit is the least number of bytes that can be looked at by themselves.
func (l Layout) Unit() int64 {
	if l.Scales != nil {
		return int64(l.BlockBytes)
	}
	return int64(max(l.Float.Size(), 1))
}

// NonFinite yields the offset of each NaN or infinity among whole units, and whether it is an infinity.
func (l Layout) NonFinite(data []byte) iter.Seq2[int, bool] {
	e := &patterns[l.Float]
	return func(yield func(offset int, infinite bool) bool) {
		switch {
		case l.Float == 0:
		case l.Scales != nil:
			for block := 0; block < len(data); block += l.BlockBytes {
				for _, scale := range l.Scales {
					if value := e.load(data[block+scale:]); value&e.mask == e.special && !yield(block+scale, e.isInfinite(value)) {
						return
					}
				}
			}
		default:
			for at := e.skipFinite(data); at < len(data); at += e.skipFinite(data[at:]) {
				for end := min(at+strideBytes, len(data)); at < end; at += e.size {
					if value := e.load(data[at:]); value&e.mask == e.special && !yield(at, e.isInfinite(value)) {
						return
					}
				}
			}
		}
	}
}

func (e *pattern) isInfinite(value uint64) bool { return e.fraction != 0 && value&e.fraction == 0 }

func (e *pattern) load(data []byte) uint64 {
	switch e.size {
	case 1:
		return uint64(data[0])
	case 2:
		return uint64(binary.LittleEndian.Uint16(data))
	case 4:
		return uint64(binary.LittleEndian.Uint32(data))
	}
	return binary.LittleEndian.Uint64(data)
}

const strideBytes = 32

// skipFinite returns a number of leading bytes that hold only finite values.
func (e *pattern) skipFinite(data []byte) int {
	if e.size == 1 && e.mask == 0xff {
		if at := bytes.IndexByte(data, byte(e.special)); at >= 0 {
			return at
		}
		return len(data)
	}
	// Adding 1 to an exponent that is all ones carries into the place of the sign, for all of a word's values at once.
	each := ^uint64(0) / (^uint64(0) >> (64 - 8*e.size))
	exponents, ones, signs := e.mask*each, (e.mask&-e.mask)*each, each<<(8*e.size-1)
	rest := data
	for ; len(rest) >= strideBytes; rest = rest[strideBytes:] {
		a, b := binary.LittleEndian.Uint64(rest)&exponents+ones, binary.LittleEndian.Uint64(rest[8:])&exponents+ones
		c, d := binary.LittleEndian.Uint64(rest[16:])&exponents+ones, binary.LittleEndian.Uint64(rest[24:])&exponents+ones
		if (a|b|c|d)&signs != 0 {
			break
		}
	}
	return len(data) - len(rest)
}
