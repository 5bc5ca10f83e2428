package model

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn"
)

// tensorReader reads a slot's part of a tensor in the order that the model uses, and refuses values that are not finite.
type tensorReader struct {
	stored *io.SectionReader
	nn.Slot
}

// readRows fills dst with whole rows of a matrix, still encoded. It reads neighbours together.
func (r tensorReader) readRows(dst []byte, first int) error {
	rowBytes := r.Tensor.Type.Bytes(r.Columns)
	for len(dst) > 0 {
		start, count := r.Stored(first), 1
		for count*rowBytes < len(dst) && r.Stored(first+count) == start+count {
			count++
		}
		if err := r.read(dst[:count*rowBytes], int64(start)*int64(rowBytes)); err != nil {
			return err
		}
		dst, first = dst[count*rowBytes:], first+count
	}
	return nil
}

// transpose returns the readRows of a matrix whose rows are the tensor's columns. It holds the matrix in memory.
func (r tensorReader) transpose() (func(dst []byte, first int) error, error) {
	shape, size := r.Tensor.Shape, r.Type().BlockBytes()
	height, width := shape[len(shape)-2], shape[len(shape)-1]
	transposed, held := make([]byte, r.Rows*r.Columns*size), -1
	var stored []byte
	for row := range r.Rows {
		matrix, column := r.Stored(row)/width, r.Stored(row)%width
		if matrix != held {
			var err error
			if stored, err = r.readUnpacked((matrix*height+r.FirstInput)*width, r.Columns*width); err != nil {
				return nil, err
			}
			held = matrix
		}
		for input := range r.Columns {
			copy(transposed[(row*r.Columns+input)*size:][:size], stored[(input*width+column)*size:])
		}
	}
	return func(dst []byte, first int) error {
		copy(dst, transposed[first*r.Columns*size:])
		return nil
	}, nil
}

// readUnpacked returns some of the tensor's values in the slot's type, which has no blocks.
func (r tensorReader) readUnpacked(first, count int) ([]byte, error) {
	if kind := r.Tensor.Type; !kind.Quantized() {
		stored := make([]byte, kind.Bytes(count))
		return stored, r.read(stored, int64(kind.Bytes(first)))
	}
	values, err := r.decode(first, count)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.LittleEndian, values)
}

// readValues decodes and transforms a slot that is not a matrix.
func (r tensorReader) readValues() ([]float32, error) {
	values := make([]float32, r.Rows*r.Columns)
	first, last := math.MaxInt, 0
	for index := range values {
		first, last = min(first, r.Stored(index)), max(last, r.Stored(index))
	}
	stored, err := r.decode(first, last+1-first)
	if err != nil {
		return nil, err
	}
	for index := range values {
		value := stored[r.Stored(index)-first]
		if values[index] = value; r.Transform != nil {
			values[index] = r.Transform(value)
		}
		if result := float64(values[index]); math.IsNaN(result) || math.IsInf(result, 0) {
			return nil, nonFinite{fmt.Errorf("tensor %q has the value %g at element %d, from which the model computes %g", r.Tensor.Name, value, r.Stored(index), result)}
		}
	}
	return values, nil
}

// decode returns count of the tensor's values, from first on.
func (r tensorReader) decode(first, count int) ([]float32, error) {
	kind := r.Tensor.Type
	skipped := first % kind.BlockLen()
	values := make([]float32, (skipped+count+kind.BlockLen()-1)/kind.BlockLen()*kind.BlockLen())
	encoded := make([]byte, kind.Bytes(len(values)))
	if err := r.read(encoded, int64(kind.Bytes(first))); err != nil {
		return nil, err
	}
	if err := kind.Dequantize(values, encoded); err != nil {
		return nil, fmt.Errorf("tensor %q: %w", r.Tensor.Name, err)
	}
	return values[skipped:][:count], nil
}

func (r tensorReader) read(dst []byte, offset int64) error {
	if count, err := r.stored.ReadAt(dst, offset); count < len(dst) {
		return fmt.Errorf("reading tensor %q: %w", r.Tensor.Name, err)
	}
	kind := r.Tensor.Type
	block, found := kind.FirstNonFinite(dst)
	if !found {
		return nil
	}
	what := "weight"
	if kind.Quantized() {
		what = "block scale"
	}
	element := (offset/int64(kind.BlockBytes()) + int64(block)) * int64(kind.BlockLen())
	return nonFinite{fmt.Errorf("tensor %q has a non-finite %s (NaN or infinity) at element %d", r.Tensor.Name, what, element)}
}

type nonFinite struct{ error }

func (nonFinite) Is(target error) bool { return target == checkpoint.ErrDamaged }
