package pass

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
	"github.com/inferdiff/inferdiff/reference-engine/internal/state"
)

// Layout collects what a network's blocks will need in a pass, before any memory exists.
type Layout struct {
	State     state.Layout
	Rotations []*Rotation

	buffers     []bufferPlan
	inputWidths []int // of the linear layers
	masks       []mask
	layers      []*layerMemory
}

// Buffer names a matrix of activations, with one row for each token.
type Buffer int

// Stream is the residual stream.
const Stream Buffer = 0

type bufferPlan struct {
	width  int
	shared bool
	kept   bool
}

// NewLayout starts a layout whose residual stream has the given width.
func NewLayout(width int) *Layout { return &Layout{buffers: []bufferPlan{{width: width, kept: true}}} }

// Buffer returns scratch memory that may be shared with any other but live, whose values must outlast its writing.
func (l *Layout) Buffer(width int, live ...Buffer) Buffer {
	for index, plan := range l.buffers {
		if plan.shared && plan.width == width && !slices.Contains(live, Buffer(index)) {
			return Buffer(index)
		}
	}
	return l.add(bufferPlan{width: width, shared: true})
}

// Kept returns memory of its own, whose values last from one layer to the next.
func (l *Layout) Kept(width int) Buffer { return l.add(bufferPlan{width: width, kept: true}) }

// Carried lists all that passes from one layer to the next: the Stream, and then the Kept buffers.
func (l *Layout) Carried() (carried []Buffer) {
	for index, plan := range l.buffers {
		if plan.kept {
			carried = append(carried, Buffer(index))
		}
	}
	return carried
}

// Width returns the number of values that a buffer has for each token.
func (l *Layout) Width(b Buffer) int { return l.buffers[b].width }

func (l *Layout) add(plan bufferPlan) Buffer {
	l.buffers = append(l.buffers, plan)
	return Buffer(len(l.buffers) - 1)
}

// Norm is an RMSNorm. Loading sets its weights.
type Norm struct {
	Weights kernels.Buffer
	Epsilon float32
}

// Linear is a linear layer or an embedding. Loading sets its weights, and its bias if it has one.
type Linear struct {
	Weights kernels.Matrix
	Bias    kernels.Buffer
	Input   quant.Input // as the checkpoint declares it
}

// Linear returns a linear layer with so many inputs.
func (l *Layout) Linear(inputs int) *Linear {
	if !slices.Contains(l.inputWidths, inputs) {
		l.inputWidths = append(l.inputWidths, inputs)
	}
	return new(Linear)
}

// Rotation is a rotary embedding, whose angles a pass computes once for all the layers that use it.
type Rotation struct {
	Base        float64
	Frequencies []float32                  // radians per position, for each pair of elements in a head
	Amplitude   func(position int) float32 // multiplies the rotated values

	angles Buffer
}

// AddRotation makes room for a rotation's angles.
func (l *Layout) AddRotation(r *Rotation) {
	r.angles = l.add(bufferPlan{width: 2 * len(r.Frequencies)})
	l.Rotations = append(l.Rotations, r)
}
