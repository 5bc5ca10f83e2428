package packing

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant/floats"
)

// Part is a stored tensor.
type Part struct {
	Name  string
	Type  *quant.Type
	Shape []int
	Data  io.ReaderAt
}

// NonFinite is the error for a part that holds a NaN or an infinity.
type NonFinite struct{ error }

var (
	e4m3 = quant.OfSafetensors("F8_E4M3")
	e8m0 = quant.OfSafetensors("F8_E8M0")
)

// present tells a part from the zero value, which stands for none.
func (p Part) present() bool { return p.Type != nil }

func (p Part) is(types ...string) bool { return p.present() && slices.Contains(types, p.Type.String()) }

func (p Part) len() int { return product(p.Shape) }

func (p Part) size() int { return p.Type.Bytes(p.len()) }

// rowBytes is the size of the last dimension.
func (p Part) rowBytes() int { return p.Type.Bytes(p.Shape[len(p.Shape)-1]) }

// as gives the part's bytes a type of one byte.
func (p Part) as(kind *quant.Type) Part {
	p.Shape = append(slices.Clone(p.Shape[:len(p.Shape)-1]), p.rowBytes())
	p.Type = kind
	return p
}

func product(lengths []int) int {
	count := 1
	for _, length := range lengths {
		count *= length
	}
	return count
}

// read returns size bytes from offset on, and refuses any that are not finite.
func (p Part) read(offset, size int) ([]byte, error) {
	data := make([]byte, size)
	if count, err := p.Data.ReadAt(data, int64(offset)); count < size {
		return nil, fmt.Errorf("reading tensor %q: %w", p.Name, err)
	}
	if block, found := p.Type.FirstNonFinite(data); found {
		element := (offset/p.Type.BlockBytes() + block) * p.Type.BlockLen()
		return nil, NonFinite{fmt.Errorf("tensor %q has a non-finite value (NaN or infinity) at element %d", p.Name, element)}
	}
	return data, nil
}

// number returns the form in which a block keeps the part's values, or 0 if they cannot be scales.
func (p Part) number() quant.Number {
	return map[floats.Float]quant.Number{
		floats.F32: quant.Float32, floats.F16: quant.Float16, floats.BF16: quant.BFloat16, floats.E4M3: quant.Float8, floats.E8M0: quant.BFloat16,
	}[p.Type.Floats().Float]
}

// numbers returns count values from first on, in the form that number gives.
func (p Part) numbers(first, count int) ([]byte, error) {
	data, err := p.read(p.Type.Bytes(first), p.Type.Bytes(count))
	if p.Type != e8m0 || err != nil {
		return data, err
	}
	wide := make([]byte, 0, 2*count)
	for _, exponent := range data {
		wide = binary.LittleEndian.AppendUint16(wide, uint16(math.Float32bits(quant.E8M0(exponent))>>16))
	}
	return wide, nil
}

// values decodes a whole part of floats or of signed integers.
func (p Part) values() ([]float32, error) {
	data, err := p.read(0, p.size())
	if err != nil {
		return nil, err
	}
	values := make([]float32, p.len())
	switch {
	case p.is("I8"):
		for i := range values {
			values[i] = float32(int8(data[i]))
		}
	case p.is("I32"):
		for i := range values {
			values[i] = float32(int32(binary.LittleEndian.Uint32(data[4*i:])))
		}
	default:
		if err := p.Type.Dequantize(values, data); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", p.Name, err)
		}
	}
	return values, nil
}

// held is a part's data in memory.
type held []byte

func (h held) ReadAt(dst []byte, offset int64) (int, error) { return copy(dst, h[offset:]), nil }

// holding returns a part with the given values, whose errors name the part that they were computed from.
func (p Part) holding(values []float32) Part {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // It fails only for other types.
	return Part{p.Name, quant.F32, []int{len(values)}, held(data)}
}

// transposed swaps the two dimensions of a part, in memory.
func (p Part) transposed() (Part, error) {
	data, err := p.read(0, p.size())
	if err != nil {
		return Part{}, err
	}
	return Part{p.Name, p.Type, []int{p.Shape[1], p.Shape[0]}, held(transpose(data, p.Shape[0], p.Shape[1], p.Type.BlockBytes()))}, nil
}

// transpose works in strips, which stay in the processor's cache.
func transpose(data []byte, rows, columns, size int) []byte {
	const strip = 32
	swapped := make([]byte, len(data))
	for top := 0; top < rows; top += strip {
		for column := range columns {
			for row := top; row < min(top+strip, rows); row++ {
				for i := range size {
					swapped[(column*rows+row)*size+i] = data[(row*columns+column)*size+i]
				}
			}
		}
	}
	return swapped
}
