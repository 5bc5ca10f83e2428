package nn

import (
	"cmp"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// storage is how a checkpoint keeps a linear layer. The zero value is a matrix of its own, with one row for each output.
type storage struct {
	bias bool
	// Output i is row firstRow + row(i) of a matrix that has fusedRows, and its bias lies likewise. Each may be left out.
	fusedRows, firstRow int
	row                 func(output int) int
	// If stack is not 0, the tensor holds so many matrices, and rows count on from the start of the one at index.
	stack, index int
	// transposed means that the matrix has a column for each output. The inputs are then the stored rows from
	// firstInput on, of fusedInputs if that is not 0.
	transposed              bool
	fusedInputs, firstInput int
	// bare leaves ".weight" off the name in safetensors, where biasSuffix, if set, takes the place of ".bias".
	bare       bool
	biasSuffix string
}

// pairedNeighbours is the row of a file in which RoPE pairs neighbours, where the engine pairs the two halves of the
// rotated elements that start at first in each head.
func pairedNeighbours(headSize, first, rotated int) func(int) int {
	return func(row int) int {
		element, half := row%headSize-first, rotated/2
		if element < 0 || element >= rotated {
			return row
		}
		return row - element + element%half*2 + element/half
	}
}

// inRuns is the row of a layer that has the first length rows of every stride: a part of each head, or with
// inRuns(1, 2) every other row.
func inRuns(length, stride int) func(int) int {
	return func(row int) int { return row/length*stride + row%length }
}

func (b *Builder) linear(name Name, outputs, inputs int, stored storage) *pass.Linear {
	layer, rows := b.network.Layout.Linear(inputs), cmp.Or(stored.fusedRows, outputs)
	first := stored.index*rows + stored.firstRow
	weights := Slot{Rows: outputs, Columns: inputs, Matrix: &layer.Weights, shape: []int{rows, inputs}, first: first, order: stored.row}
	bias := Slot{Rows: 1, Columns: outputs, Vector: &layer.Bias, shape: []int{rows}, first: first, order: stored.row}
	if stored.transposed {
		weights.Transposed, weights.FirstInput, weights.shape = true, stored.firstInput, []int{cmp.Or(stored.fusedInputs, inputs), rows}
	} else {
		weights.input = &layer.Input
	}
	if stored.stack > 0 {
		weights.shape, bias.shape = append([]int{stored.stack}, weights.shape...), []int{stored.stack, rows}
	}

	weightsName, biasName := name.suffixed(".weight"), Name{name.HF + cmp.Or(stored.biasSuffix, ".bias"), name.GGUF + ".bias"}
	if stored.bare {
		weightsName.HF = name.HF
	}
	b.declare(weightsName, weights)
	// GGUF has no setting for biases, so the first layer's tensors tell.
	if stored.bias || b.IsGGUF() && b.outsideLayers().hasTensor(biasName.within(b.names.layer(0))) {
		b.declare(biasName, bias)
	}
	return layer
}

// projection is a linear layer whose output overwrites none of the live buffers, among which must be its input.
func (b *Builder) projection(name Name, outputs, inputs int, stored storage, live ...pass.Buffer) pass.Projection {
	return pass.Projection{Linear: b.linear(name, outputs, inputs, stored), Out: b.network.Layout.Buffer(outputs, live...)}
}

// small is how a checkpoint keeps a tensor that is loaded as float32. The zero value is a vector of just those values.
type small struct {
	shape     []int                 // empty, but not nil, for a scalar
	element   func(index int) int   // where a value lies among all that are stored
	transform func(float32) float32 // must give the same bits on every platform
}

func (s small) slot(rows, width int) Slot {
	if s.shape == nil {
		s.shape = []int{rows * width}
	}
	return Slot{Rows: rows, Columns: width, Transform: s.transform, shape: s.shape, order: s.element}
}

// buffer declares rows × width values that loading puts in dst, row after row. The name is whole: nothing is appended.
func (b *Builder) buffer(dst *kernels.Buffer, name Name, rows, width int, stored small) {
	s := stored.slot(rows, width)
	s.Vector = dst
	b.declare(name, s)
}

// values is like buffer, for values that stay on the host.
func (b *Builder) values(name Name, count int, stored small, take func([]float32) error) {
	s := stored.slot(1, count)
	s.Values = take
	b.declare(name, s)
}

// onePlus is the transform of a norm that is stored as its distance from 1.
func onePlus(weight float32) float32 { return 1 + weight }

func (b *Builder) storedNorm(name Name, size int, stored small) *pass.Norm {
	norm := &pass.Norm{Epsilon: b.NormEpsilon}
	b.buffer(&norm.Weights, name.suffixed(".weight"), 1, size, stored)
	return norm
}
