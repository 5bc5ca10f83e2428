package state

import (
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Layout lists the layers of a model that remember something. Those of one shape are a group, and share memory.
type Layout struct {
	Pages  []kernels.PageShape // of the attention layers
	States []Shape             // of the recurrent layers
}

// Shape describes a group of recurrent layers.
type Shape struct{ Layers, Size int }

// Place says where a layer's keys and values are, or its state.
type Place struct{ Group, Layer int }

// Add makes room for one more attention layer, whose shape has no Layers.
func (l *Layout) Add(shape kernels.PageShape) Place {
	group := slices.IndexFunc(l.Pages, func(other kernels.PageShape) bool {
		other.Layers = 0
		return other == shape
	})
	if group < 0 {
		group, l.Pages = len(l.Pages), append(l.Pages, shape)
	}
	l.Pages[group].Layers++
	return Place{group, l.Pages[group].Layers - 1}
}

// AddRecurrent makes room for one more state of so many values.
func (l *Layout) AddRecurrent(size int) Place {
	group := slices.IndexFunc(l.States, func(shape Shape) bool { return shape.Size == size })
	if group < 0 {
		group, l.States = len(l.States), append(l.States, Shape{Size: size})
	}
	l.States[group].Layers++
	return Place{group, l.States[group].Layers - 1}
}

// Bytes returns the memory that a sequence of so many positions cannot do without.
func (l Layout) Bytes(positions int) int64 {
	const states = 5 // before and after a pass, and the three landmarks that the scheduler keeps
	return l.positionBytes()*int64(positions) + states*l.snapshotBytes()
}

// SnapshotInterval returns how far apart snapshots must be to take no more memory than the keys and values between
// them, within bounds. It is 0 if no layer is recurrent.
func (l Layout) SnapshotInterval() int {
	const mostPages = 16
	if len(l.States) == 0 {
		return 0
	}
	pageBytes := max(1, l.positionBytes()*kernels.PageLen)
	return kernels.PageLen * int(min((l.snapshotBytes()+pageBytes-1)/pageBytes, mostPages))
}

func (l Layout) positionBytes() (total int64) {
	for _, shape := range l.Pages {
		total += int64(shape.Layers) * int64(shape.SlotValues()) * 4
	}
	return total
}

func (l Layout) snapshotBytes() (total int64) {
	for _, shape := range l.States {
		total += int64(shape.Layers) * int64(shape.Size) * 4
	}
	return total
}
