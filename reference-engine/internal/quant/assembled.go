package quant

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"
)

// Safetensors keeps codes and scales in separate tensors. They are read as blocks of an assembled type, which has its
// codes as a little-endian stream of bits, then each group's scale, each group's offset, and the outer scale.

// Codes says what the codes of an assembled type stand for.
type Codes string

// The kinds of codes.
const (
	Unsigned Codes = "U"
	Centered Codes = "C" // less half their range; of 8 bits, or up to 4
	Signed   Codes = "I" // of 8 bits
	Floating Codes = "F" // E2M1 or E4M3
)

// Assembly describes an assembled type. The fields that it shares with Form mean the same.
type Assembly struct {
	Codes                    Codes
	Bits, GroupLen, BlockLen int
	Scale, Offset            Number
	Nested                   bool
}

var assembled sync.Map

// Type returns the one type of this description.
func (a Assembly) Type() *Type {
	if known, found := assembled.Load(a); found {
		return known.(*Type)
	}
	form := &Form{Bits: a.Bits, Code: Int8, GroupLen: a.GroupLen, Scale: a.Scale, Offset: a.Offset, Nested: a.Nested}
	switch {
	case a.Codes == Unsigned:
		form.Code = Uint8
	case a.Codes == Floating && a.Bits == 4:
		form.Code, form.Levels = Float8, e2m1Levels
	case a.Codes == Floating:
		form.Code = Float8
	case a.Codes == Centered && a.Bits <= 4:
		for code := range int8(1) << a.Bits {
			form.Levels = append(form.Levels, code-1<<(a.Bits-1))
		}
	}
	t := &Type{name: a.name(), blockLen: a.BlockLen, form: form, unpack: a.unpack}
	t.blockBytes = t.Parts(a.BlockLen).Codes + a.BlockLen/a.GroupLen*(a.Scale.Size()+a.Offset.Size())
	if a.Nested {
		t.blockBytes += Float32.Size()
	}
	known, _ := assembled.LoadOrStore(a, t)
	return known.(*Type)
}

// name gives "U4_G64_BF16_BF16" for MLX's usual type.
func (a Assembly) name() string {
	numbers := map[Number]string{Float8: "_E4M3", Float16: "_F16", BFloat16: "_BF16", Float32: "_F32"}
	name := fmt.Sprintf("%s%d_G%d%s%s", a.Codes, a.Bits, a.GroupLen, numbers[a.Scale], numbers[a.Offset])
	if a.Nested {
		name += fmt.Sprintf("_B%d", a.BlockLen)
	}
	return name
}

func (a Assembly) unpack(b *Block, src []byte) {
	codes, groups := b.Codes[:a.BlockLen], a.BlockLen/a.GroupLen
	UnpackBits(codes, src, a.Bits)
	if a.Codes == Centered && a.Bits == 8 {
		for i := range codes {
			codes[i] ^= 0x80
		}
	}
	src = readNumbers(b.Scales[:groups], src[a.BlockLen/8*a.Bits:], a.Scale.Size())
	if src = readNumbers(b.Offsets[:groups], src, a.Offset.Size()); a.Nested {
		b.OuterScale = math.Float32frombits(binary.LittleEndian.Uint32(src))
	}
}

func readNumbers(dst []uint32, src []byte, size int) (rest []byte) {
	for i := range dst {
		dst[i] = 0
		for place, part := range src[i*size:][:size] {
			dst[i] |= uint32(part) << (8 * place)
		}
	}
	return src[len(dst)*size:]
}

// UnpackBits fills dst with the codes of a little-endian stream of bits.
func UnpackBits(dst, src []byte, bits int) {
	switch {
	case bits == 8:
		copy(dst, src)
	case bits == 4 && len(dst)%2 == 0:
		for i, pair := range src[:len(dst)/2] {
			dst[2*i], dst[2*i+1] = pair&15, pair>>4
		}
	default:
		pending, held := uint(0), 0
		for i := range dst {
			if held < bits {
				pending, held, src = pending|uint(src[0])<<held, held+8, src[1:]
			}
			dst[i], pending, held = byte(pending&(1<<bits-1)), pending>>bits, held-bits
		}
	}
}

// ScaledNVFP4 is a block of GGUF's NVFP4, followed by its matrix's scale.
var ScaledNVFP4 = &Type{
	name: "NVFP4_SCALED", blockLen: 64, blockBytes: 40, activations: Int8Block32,
	form: &Form{Bits: 4, Code: Float8, Levels: e2m1Levels, GroupLen: 16, Scale: Float8, Nested: true},
	unpack: func(b *Block, src []byte) {
		unpackNVFP4(b, src)
		b.OuterScale = math.Float32frombits(binary.LittleEndian.Uint32(src[36:]))
	},
}

// The commonest assembled types are in the table, so that every back end is probed with them.
var (
	mlxAffine    = Assembly{Codes: Unsigned, Bits: 4, GroupLen: 64, BlockLen: 64, Scale: BFloat16, Offset: BFloat16}.Type()
	mlxAffine5   = Assembly{Codes: Unsigned, Bits: 5, GroupLen: 32, BlockLen: 32, Scale: Float16, Offset: Float16}.Type()
	mlxAffine6   = Assembly{Codes: Unsigned, Bits: 6, GroupLen: 128, BlockLen: 128, Scale: BFloat16, Offset: BFloat16}.Type()
	blockFP8     = Assembly{Codes: Floating, Bits: 8, GroupLen: 128, BlockLen: 128, Scale: Float32}.Type()
	zeroPointed  = Assembly{Codes: Unsigned, Bits: 3, GroupLen: 32, BlockLen: 32, Scale: Float16, Offset: Float32}.Type()
	nestedFloat4 = Assembly{Codes: Floating, Bits: 4, GroupLen: 16, BlockLen: 16, Scale: Float8, Nested: true}.Type()
)
