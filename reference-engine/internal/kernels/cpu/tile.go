package cpu

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// tile holds the weights of one panel for one block of up to kernels.SumBlock inputs, in their stored precision but
// transposed, so that a vector load fetches the same input for neighbouring outputs.
//
// F32 and F16 are laid out [input][output]. So is BF16, but with outputs i and i+16 sharing a 32-bit word.
//
// Every tuned quantized type becomes weight = scale×field + offset, which float32 holds exactly. A field is an unsigned
// integer; a group of consecutive inputs shares a scale and an offset. The tile is a header, which encodes those,
// followed by the fields: each output's form one little-endian bit stream, laid out [32-bit word][output].
// fieldStart gives their order.
type tile struct {
	*encoding
	depth int // the number of inputs
	bytes []byte
}

// encoding describes how a weight type is stored in a tile.
type encoding struct {
	fields fieldKind
	bits   int // per field
	header headerKind
	zero   float32 // the field that stands for 0, where the header has no offsets
	// unpack parses one of the file's blocks; it is nil for the float types.
	unpack func(dst *unpackedBlock, src []byte)
}

// fieldKind and headerKind index the tables of assembly routines.
type (
	fieldKind  int
	headerKind int
)

const (
	fieldsF32 fieldKind = iota
	fieldsF16
	fieldsBF16
	fields4
	fields5
	fields6
	fields8
	fieldKinds
)

// A header is made of rows, each with one number per output. Where it has no offsets, offset = scale × -zero.
const (
	noHeader headerKind = iota
	// headerScales has a float16 row of scales per group.
	headerScales
	// headerScalesOffsets has, per group, a float16 row of scales and one of offsets.
	headerScalesOffsets
	// headerNestedScales has one float16 row, then per group an int8 row that multiplies it.
	headerNestedScales
	// headerNestedScalesOffsets has float16 rows for scales and offsets, then per group an int8 row to multiply each.
	headerNestedScalesOffsets
	headerKinds
)

const smallestGroup = 16

// encodings has the types that the routines are tuned for.
func encodings() map[*quant.Type]*encoding {
	return map[*quant.Type]*encoding{
		quant.F32:  {fields: fieldsF32, bits: 32},
		quant.F16:  {fields: fieldsF16, bits: 16},
		quant.BF16: {fields: fieldsBF16, bits: 16},
		quant.Q8_0: {fields8, 8, headerScales, 128, unpackQ80},
		quant.Q4_0: {fields4, 4, headerScales, 8, unpackQ40},
		quant.Q5_0: {fields5, 5, headerScales, 16, unpackQ50},
		quant.Q4_1: {fields4, 4, headerScalesOffsets, 0, unpackQ41},
		quant.Q5_1: {fields5, 5, headerScalesOffsets, 0, unpackQ51},
		quant.Q4_K: {fields4, 4, headerNestedScalesOffsets, 0, unpackQ4K},
		quant.Q5_K: {fields5, 5, headerNestedScalesOffsets, 0, unpackQ5K},
		quant.Q6_K: {fields6, 6, headerNestedScales, 32, unpackQ6K},
	}
}

// groupLen returns the number of inputs that one step of an inner loop covers.
func (e *encoding) groupLen() int {
	switch {
	case e.header == noHeader:
		return 1
	case e.fields == fields6:
		return smallestGroup
	default:
		return 32
	}
}

// dealt reports whether a group's fields are dealt to its words in turn. Neighbouring inputs then lie at the same
// height in their words, which lets the x86 routines convert them without a shift.
func (e *encoding) dealt() bool { return e.fields == fields4 || e.fields == fields8 }

// fieldStart returns the first bit of an input's field in its output's stream.
func (e *encoding) fieldStart(input int) int {
	if !e.dealt() {
		return input * e.bits
	}
	words := e.bits // in a group of 32
	return (input/32*words+input%words)*32 + input%32/words*e.bits
}

// parts returns how many numbers the header gives per group: a scale, and perhaps an offset.
func (e *encoding) parts() int {
	if e.header == headerScalesOffsets || e.header == headerNestedScalesOffsets {
		return 2
	}
	return 1
}

func (e *encoding) nested() bool {
	return e.header == headerNestedScales || e.header == headerNestedScalesOffsets
}

func (e *encoding) headerBytes(depth int) int {
	switch {
	case e.header == noHeader:
		return 0
	case e.nested():
		return (2 + kernels.SumBlock/e.groupLen()) * e.parts() * panelWidth
	default:
		return depth / e.groupLen() * 2 * e.parts() * panelWidth
	}
}

func (e *encoding) tileBytes(depth int) int {
	return e.headerBytes(depth) + depth*e.bits*panelWidth/8
}

func (t tile) movedBy(bytes int) tile { return tile{t.encoding, t.depth, t.bytes[bytes:]} }

func (t tile) fieldBytes() []byte { return t.bytes[t.headerBytes(t.depth):] }

// halves returns the float16 rows at the start of the header.
func (t tile) halves() []uint16 { return view[uint16](t.bytes) }

// multipliers returns the int8 rows of a nested header.
func (t tile) multipliers() []int8 { return view[int8](t.bytes[2*t.parts()*panelWidth:]) }

// bfloatSlot returns where an output sits in a row of a BF16 tile.
func bfloatSlot(output int) int { return output%stripWidth*2 + output/stripWidth }
