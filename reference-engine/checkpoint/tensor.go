package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint/internal/packing"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// These keep every size and offset far from overflowing.
const (
	maxTensorValues = min(1<<48, math.MaxInt)
	maxOffset       = math.MaxInt64 / 2
)

// Type is the way in which a tensor's values are stored.
type Type = *quant.Type

// The commonest types. Package quant has them all.
var (
	F32  = quant.F32
	F16  = quant.F16
	BF16 = quant.BF16
	Q8_0 = quant.Q8_0
	Q4_0 = quant.Q4_0
	Q4_K = quant.Q4_K //nolint:revive // It is the name that users know.
)

// Tensor describes one stored tensor.
type Tensor struct {
	Name   string
	Type   Type
	Shape  []int  // outermost first, as in PyTorch, for GGUF too
	File   string // one of the checkpoint's Files
	Offset int64  // from the start of File
	Size   int64  // in bytes

	matrix *packing.Matrix // if the tensor is assembled from several
	parts  []Tensor        // those
}

// Len returns the number of values in the tensor.
func (t Tensor) Len() int {
	values := 1
	for _, length := range t.Shape {
		values *= length
	}
	return values
}

// newTensor checks a header entry, whose offset counts from dataStart.
func newTensor(name string, kind Type, shape []uint64, dataStart int64, offset uint64) (Tensor, error) {
	tensor := Tensor{Name: name, Type: kind, Shape: make([]int, len(shape))}
	bound := uint64(1)
	for i, length := range shape {
		var overflow uint64
		if overflow, bound = bits.Mul64(bound, max(length, 1)); overflow != 0 || bound > maxTensorValues {
			return Tensor{}, fmt.Errorf("tensor %.200q: shape %v is over the limit of %d values", name, shape, maxTensorValues)
		}
		tensor.Shape[i] = int(length)
	}
	if tensor.Len()%kind.BlockLen() != 0 {
		return Tensor{}, fmt.Errorf("tensor %.200q: shape %v is not a whole number of %s blocks of %d values",
			name, shape, kind, kind.BlockLen())
	}
	if offset > maxOffset {
		return Tensor{}, fmt.Errorf("tensor %.200q: offset %d is out of range", name, offset)
	}
	tensor.Offset = dataStart + int64(offset)
	tensor.Size = int64(tensor.Len()/kind.BlockLen()) * int64(kind.BlockBytes())
	return tensor, nil
}

// End returns the offset that follows the tensor.
func (t Tensor) End() int64 { return t.Offset + t.Size }

func sortByOffset(tensors []Tensor) {
	slices.SortStableFunc(tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size))
	})
}

// place keeps the tensors, sorted by offset, that lie apart from each other, and notes those that
// do not, and the first that reaches beyond the file.
func (h *Header) place(tensors []Tensor) {
	h.Tensors = tensors[:0]
	cut := false
	for i, tensor := range tensors {
		if tensor.End() > h.size && !cut {
			cut = true
			message := fmt.Sprintf("the file is truncated or corrupt: it has %d bytes of the %d that its header describes, "+
				"which leaves tensor %.200q out of range", h.size, max(tensor.End(), tensors[len(tensors)-1].End()), tensor.Name)
			if more := len(tensors) - i - 1; more > 0 {
				message += fmt.Sprintf(", and %d after it", more)
			}
			h.note(Flaw{Err: errors.New(message), Tensor: tensor.Name, Offset: h.size})
		}
		if last := len(h.Tensors) - 1; last >= 0 && tensor.Offset < h.Tensors[last].End() {
			err := fmt.Errorf("tensors %.200q and %.200q overlap at byte %d", h.Tensors[last].Name, tensor.Name, tensor.Offset)
			h.note(Flaw{Err: err, Tensor: tensor.Name, Offset: tensor.Offset})
			continue
		}
		h.Tensors = append(h.Tensors, tensor)
	}
}
