package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// These keep every size and offset far from overflowing.
const (
	maxTensorValues = min(1<<48, math.MaxInt)
	maxOffset       = math.MaxInt64 / 2
)

// Type is the way in which a tensor's values are stored.
type Type = *quant.Type

// The types that the engine names.
var (
	F32  = quant.F32
	F16  = quant.F16
	BF16 = quant.BF16
	Q8_0 = quant.Q8_0
	Q4_0 = quant.Q4_0
	Q4_1 = quant.Q4_1
	Q5_0 = quant.Q5_0
	Q5_1 = quant.Q5_1
	Q4_K = quant.Q4_K
	Q5_K = quant.Q5_K
	Q6_K = quant.Q6_K
)

// Tensor describes one stored tensor.
type Tensor struct {
	Name   string
	Type   Type
	Shape  []int  // outermost first, as in PyTorch, for GGUF too
	File   string // one of the checkpoint's Files
	Offset int64  // from the start of File
	Size   int64  // in bytes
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

func (t Tensor) end() int64 { return t.Offset + t.Size }

func sortByOffset(tensors []Tensor) {
	slices.SortStableFunc(tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Size, b.Size))
	})
}

// place keeps the tensors, sorted by offset, that lie apart from each other, and notes those that
// do not, and the first that reaches beyond the file.
func (f *weightFile) place(tensors []Tensor) {
	f.tensors = tensors[:0]
	cut := false
	for i, tensor := range tensors {
		if tensor.end() > f.size && !cut {
			cut = true
			message := fmt.Sprintf("the file is truncated or corrupt: it has %d bytes of the %d that its header describes, "+
				"which leaves tensor %.200q out of range", f.size, max(tensor.end(), tensors[len(tensors)-1].end()), tensor.Name)
			if more := len(tensors) - i - 1; more > 0 {
				message += fmt.Sprintf(", and %d after it", more)
			}
			f.note(flaw{error: errors.New(message), tensor: tensor.Name, offset: f.size})
		}
		if last := len(f.tensors) - 1; last >= 0 && tensor.Offset < f.tensors[last].end() {
			err := fmt.Errorf("tensors %.200q and %.200q overlap at byte %d", f.tensors[last].Name, tensor.Name, tensor.Offset)
			f.note(flaw{error: err, tensor: tensor.Name, offset: tensor.Offset})
			continue
		}
		f.tensors = append(f.tensors, tensor)
	}
}
