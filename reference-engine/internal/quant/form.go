package quant

import (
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
	// GroupLen is a multiple of MinGroupLen that divides the type's block.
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
	Float8 // E4M3, whose NaNs are read as ±480: tensors that have any are refused before they are decoded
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
	for n := Uint8; n <= Float8; n++ {
		for bits := range uint32(256) {
			values[n][bits] = n.Value(bits)
		}
	}
	return values
}()

// OuterBytes returns the size of a block's float32 factors.
func (f *Form) OuterBytes() int {
	switch {
	case !f.Nested:
		return 0
	case f.Offset == 0:
		return 4
	}
	return 8
}

// Form returns the type's form. It is nil for the types that the back ends have routines of their own for.
func (t *Type) Form() *Form { return t.form }

// Unpack takes apart the block at the start of src, for a type that has a form.
func (t *Type) Unpack(dst *Block, src []byte) { t.unpack(dst, src[:t.blockBytes]) }

// HeldBytes returns the memory that a back end needs for a number of weights that fill whole blocks.
func (t *Type) HeldBytes(values int) int {
	f := t.form
	if f == nil {
		return t.Bytes(values)
	}
	return values/8*f.Bits + values/f.GroupLen*(f.Scale.Size()+f.Offset.Size()) + values/t.blockLen*f.OuterBytes()
}

func (t *Type) decodeForm(dst []float32, src []byte) {
	f, b := t.form, new(Block)
	for ; len(src) > 0; dst, src = dst[t.blockLen:], src[t.blockBytes:] {
		t.Unpack(b, src)
		for group := range t.blockLen / f.GroupLen {
			scale, offset := f.Scale.Value(b.Scales[group]), f.Offset.Value(b.Offsets[group])
			if f.Nested {
				scale, offset = scale*b.OuterScale, offset*b.OuterOffset
			}
			out := dst[group*f.GroupLen:][:f.GroupLen]
			for i, code := range b.Codes[group*f.GroupLen:][:len(out)] {
				if f.Offset == 0 {
					out[i] = scale * f.Level(code)
				} else {
					out[i] = stablemath.FMA(scale, f.Level(code), offset)
				}
			}
		}
	}
}

// SplitNibbles puts all the low nibbles of src in dst, and then all the high ones.
func SplitNibbles(dst, src []byte) {
	low, high := dst[:len(src)], dst[len(src):][:len(src)]
	for i, pair := range src {
		low[i], high[i] = pair&15, pair>>4
	}
}
