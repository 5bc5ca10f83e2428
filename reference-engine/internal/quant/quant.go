// Package quant describes the ways in which weights are stored, with one file for each type that can be decoded. That
// file and its line in the table are all that a type needs to work on every back end, as long as it has a Form.
package quant

import (
	"encoding/binary"
	"fmt"

	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Type is the way in which a tensor's values are stored. There is one of each, so pointers can be compared.
type Type struct {
	name    string
	ggufID  uint32
	storage storage
	// blockLen values are stored together in blockBytes. To be decoded, it must divide 256, the depth of a tile.
	blockLen, blockBytes int
	// floats says where NaN and infinity can be. Integers, and floats of under eight bits, have neither.
	floats      floats.Layout
	activations Activations
	// decode takes whole blocks, whose lengths Dequantize has checked. It wraps a product that feeds a sum in
	// float32(), which forbids the compiler to fuse the two operations as it otherwise does on arm64.
	decode func(dst []float32, src []byte)
	// form, with unpack to bring one block into it, takes the place of decode.
	form   *Form
	unpack func(dst *Block, src []byte)
}

// storage says which formats can hold a type.
type storage uint8

const (
	inGGUF storage = 1 << iota
	inSafetensors
	inBoth = inGGUF | inSafetensors
)

// Activations is the precision to which servers round the input of a layer with such weights. It decides which control
// a server is compared with.
type Activations uint8

// The precisions.
const (
	Float        Activations = iota // no lower than 16 bits
	Int8Block32                     // GGML's Q8_0 or Q8_1
	Int8Block256                    // GGML's Q8_K
)

var finite floats.Layout

func plain(format floats.Float) floats.Layout { return floats.Layout{Float: format} }

// scaled takes the offsets of the scales within a block.
func scaled(format floats.Float, offsets ...int) floats.Layout {
	return floats.Layout{Float: format, Scales: offsets}
}

// String returns the type's usual name, such as "Q4_K".
func (t *Type) String() string { return t.name }

// BlockLen returns the number of values that are stored together.
func (t *Type) BlockLen() int { return t.blockLen }

// BlockBytes returns the size of one block of BlockLen values.
func (t *Type) BlockBytes() int { return t.blockBytes }

// Bytes returns the size of a number of values that fill whole blocks.
func (t *Type) Bytes(values int) int { return values / t.blockLen * t.blockBytes }

// InGGUF reports whether a GGUF file can hold the type.
func (t *Type) InGGUF() bool { return t.storage&inGGUF != 0 }

// Decodable reports whether Dequantize supports the type.
func (t *Type) Decodable() bool { return t.decode != nil || t.form != nil }

// Quantized reports whether values are packed in blocks, as opposed to being plain numbers.
func (t *Type) Quantized() bool { return t.blockLen > 1 }

// Activations says how servers compute with a decodable type.
func (t *Type) Activations() Activations { return t.activations }

// Floats says where the type can hold a NaN or an infinity.
func (t *Type) Floats() floats.Layout {
	layout := t.floats
	layout.BlockBytes = t.blockBytes
	return layout
}

// FirstNonFinite returns the number of the first of some whole blocks that holds a NaN or an infinity.
func (t *Type) FirstNonFinite(blocks []byte) (block int, found bool) {
	for offset := range t.Floats().NonFinite(blocks) {
		return offset / t.blockBytes, true
	}
	return 0, false
}

// Dequantize decodes the whole blocks in src into dst, which must have room
// for exactly their values. The result is the same on every platform.
func (t *Type) Dequantize(dst []float32, src []byte) error {
	if !t.Decodable() {
		return fmt.Errorf("tensor type %s cannot be decoded", t)
	}
	if len(dst)%t.blockLen != 0 || t.Bytes(len(dst)) != len(src) {
		return fmt.Errorf("cannot decode %d bytes of %s into %d values: a block is %d bytes and %d values",
			len(src), t, len(dst), t.blockBytes, t.blockLen)
	}
	if t.form != nil {
		t.decodeForm(dst, src)
	} else {
		t.decode(dst, src)
	}
	return nil
}

func half(src []byte) float32 {
	return float16.Frombits(binary.LittleEndian.Uint16(src)).Float32()
}
