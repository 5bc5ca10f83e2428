package nn

import (
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// NoLayer is the Layer of a slot that belongs to the whole model, such as the embedding.
const NoLayer = -1

// Slot ties a tensor in the checkpoint, or a part of it, to its place in the network.
type Slot struct {
	Name  Name
	Layer int // its index, or NoLayer
	// Rows and Columns are the size of what is loaded.
	Rows, Columns int
	// Transposed means that a matrix's rows are the tensor's columns, from their element FirstInput on.
	Transposed bool
	FirstInput int
	// Transform, which may be nil, is applied to each value of a slot that is not a matrix.
	Transform func(float32) float32

	// One of these takes the weights.
	Matrix *kernels.Matrix
	Vector *kernels.Buffer
	Values func([]float32) error

	Tensor checkpoint.Tensor // set by Bind

	shape []int // of the tensor
	first int
	order func(int) int // may be nil
	input *quant.Input  // set by Bind, unless it is nil
}

// Shape returns the shape that the tensor must have.
func (s Slot) Shape() []int { return s.shape }

// Stored returns where the tensor keeps a row of a matrix, or a value of any other slot. It counts through all the
// matrices of a stack.
func (s *Slot) Stored(index int) int {
	if s.order != nil {
		index = s.order(index)
	}
	return s.first + index
}

// Type returns the precision in which a matrix is loaded. Blocks run along the stored rows, so they cannot be transposed.
func (s Slot) Type() checkpoint.Type {
	if s.Transposed && s.Tensor.Type.Quantized() {
		return checkpoint.F32
	}
	return s.Tensor.Type
}

// Bytes returns the memory that a back end needs for the slot's values.
func (s Slot) Bytes() int64 { return int64(s.Type().HeldBytes(s.Rows * s.Columns)) }

// Offset returns where the tensor keeps one of the slot's values, among all of its own.
func (s *Slot) Offset(row, column int) int {
	if s.Matrix == nil {
		return s.Stored(row*s.Columns + column)
	}
	stored := s.Stored(row)
	if !s.Transposed {
		return stored*s.Columns + column
	}
	inputs, outputs := s.shape[len(s.shape)-2], s.shape[len(s.shape)-1]
	return (stored/outputs*inputs+s.FirstInput+column)*outputs + stored%outputs
}

// StoredLen returns how many values the tensor has.
func (s Slot) StoredLen() int { return checkpoint.Tensor{Shape: s.shape}.Len() }
