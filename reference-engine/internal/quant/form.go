package quant

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// Form is the shape that a type's blocks take without loss, and in which every back end holds and reads them:
// weight = fma(scale, level, offset). Each weight has a code that gives its level, and a group shares the rest.
type Form struct {
	// Bits is the width of a code: 1 to 6, or 8.
	Bits int
	// Levels, for codes of up to four bits, has the byte that each stands for. Without it, a code is that byte.
	Levels []int8
	// Code says how that byte is read: Uint8, Int8 or Float8.
	Code Number
	// GroupLen is a multiple of MinGroupLen that divides the type's block, or for plain numbers 256.
	GroupLen int
	// Scale and Offset say how those are kept. Without an Offset it is -0, which changes no product.
	Scale, Offset Number
	// Nested says that each scale and offset is multiplied by a float32 of the block.
	Nested bool
}

// MinGroupLen is the fewest weights that share a scale.
const MinGroupLen = 16

// Block is one block, taken apart as its type's form says.
type Block struct {
	Codes [256]uint8
	// Scales and Offsets have the bits of each group's numbers.
	Scales, Offsets [256 / MinGroupLen]uint32
	// OuterScale and OuterOffset are for nested forms.
	OuterScale, OuterOffset float32
}

// Number is a format in which a form keeps a number. The zero value is none.
type Number uint8

// The formats. Those of one byte come first.
const (
	Uint8 Number = iota + 1
	Int8
	Float8 // E4M3. Value, like the back ends, may read its NaNs as ±480: a tensor that has any is refused on loading.
	Float16
	BFloat16
	Float32
)

// Size returns the bytes that a number takes.
func (n Number) Size() int {
	return [...]int{Uint8: 1, Int8: 1, Float8: 1, Float16: 2, BFloat16: 2, Float32: 4}[n]
}

// Value reads the number in the low end of bits.
func (n Number) Value(bits uint32) float32 {
	switch n {
	case Uint8:
		return float32(uint8(bits))
	case Int8:
		return float32(int8(bits))
	case Float8:
		return finiteE4M3(byte(bits))
	case Float16:
		return float16.Frombits(uint16(bits)).Float32()
	case BFloat16:
		return math.Float32frombits(bits << 16)
	case Float32:
		return math.Float32frombits(bits)
	}
	return math.Float32frombits(1 << 31)
}

// Put stores the number in the low end of bits at the start of dst.
func (n Number) Put(dst []byte, bits uint32) {
	switch n.Size() {
	case 1:
		dst[0] = byte(bits)
	case 2:
		binary.LittleEndian.PutUint16(dst, uint16(bits))
	case 4:
		binary.LittleEndian.PutUint32(dst, bits)
	}
}

// LevelByte returns the byte that a code stands for.
func (f *Form) LevelByte(code uint8) uint8 {
	if int(code) < len(f.Levels) {
		return uint8(f.Levels[code])
	}
	return code
}

// Level returns the value of a code before it is scaled.
func (f *Form) Level(code uint8) float32 { return byteValues[f.Code][f.LevelByte(code)] }

var byteValues = func() (values [Float8 + 1][256]float32) {
	for i := range 256 {
		values[Uint8][i], values[Int8][i], values[Float8][i] = float32(i), float32(int8(i)), E4M3(byte(i))
	}
	return values
}()

// Form returns the type's form. It is nil for the types that the back ends have routines of their own for.
func (t *Type) Form() *Form { return t.form }

// UnpackedLen returns the number of weights in a Block of a type that has a form.
func (t *Type) UnpackedLen() int { return max(t.blockLen, t.form.GroupLen) }

// Unpack yields each Block of some stored weights in turn, in b, with its index. Plain numbers may not fill the last one.
func (t *Type) Unpack(b *Block, src []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		size := t.Bytes(t.UnpackedLen())
		for index := 0; index*size < len(src); index++ {
			t.unpack(b, src[index*size:min((index+1)*size, len(src))])
			if !yield(index) {
				return
			}
		}
	}
}

// Parts counts the bytes that a row of weights takes in its form.
type Parts struct{ Codes, Scales, Offsets, OuterScales, OuterOffsets int }

// Total returns the size of all the parts.
func (p Parts) Total() int { return p.Codes + p.Scales + p.Offsets + p.OuterScales + p.OuterOffsets }

// Parts sizes a number of weights of a type that has a form. Codes come in runs of eight.
func (t *Type) Parts(values int) Parts {
	f := t.form
	groups := (values + f.GroupLen - 1) / f.GroupLen
	p := Parts{Codes: (values + 7) / 8 * f.Bits, Scales: groups * f.Scale.Size(), Offsets: groups * f.Offset.Size()}
	if f.Nested {
		p.OuterScales = 4 * values / t.blockLen
		if f.Offset != 0 {
			p.OuterOffsets = p.OuterScales
		}
	}
	return p
}

// HeldBytes returns the memory that a back end needs for a number of weights that fill whole blocks.
func (t *Type) HeldBytes(values int) int {
	if t.form == nil {
		return t.Bytes(values)
	}
	return t.Parts(values).Total()
}

func (t *Type) decodeForm(dst []float32, src []byte) {
	f, b := t.form, new(Block)
	for range t.Unpack(b, src) {
		for group := range t.UnpackedLen() / f.GroupLen {
			scale, offset := f.Scale.Value(b.Scales[group]), f.Offset.Value(b.Offsets[group])
			if f.Nested {
				scale, offset = scale*b.OuterScale, offset*b.OuterOffset
			}
			codes := b.Codes[group*f.GroupLen:][:min(f.GroupLen, len(dst))]
			for i, code := range codes {
				if f.Offset == 0 {
					dst[i] = scale * f.Level(code)
				} else {
					dst[i] = stablemath.FMA(scale, f.Level(code), offset)
				}
			}
			dst = dst[len(codes):]
		}
	}
}

// SplitNibbles puts all the low nibbles of src in dst, and then all the high ones.
func SplitNibbles(dst, src []byte) {
	low, high := dst[:len(src)], dst[len(src):][:len(src)]
	const lowNibbles = 0x0f0f0f0f0f0f0f0f
	for ; len(src) >= 8; src, low, high = src[8:], low[8:], high[8:] {
		pairs := binary.LittleEndian.Uint64(src)
		binary.LittleEndian.PutUint64(low, pairs&lowNibbles)
		binary.LittleEndian.PutUint64(high, pairs>>4&lowNibbles)
	}
	for i, pair := range src {
		low[i], high[i] = pair&15, pair>>4
	}
}
