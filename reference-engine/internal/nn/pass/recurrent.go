package pass

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

// Recurrent is what one operation of one layer carries from each token of a sequence to the next.
type Recurrent struct{ place }

// Recurrent adds a state of so many values, which are zeros at the start of a sequence.
func (l *Layout) Recurrent(size int) Recurrent {
	return Recurrent{place{l.State.AddRecurrent(size), l.lastLayer().AddRecurrent(size)}}
}

// runs tells a recurrent operation how to take the pass's rows through a state. It must see all of them.
func (p *Pass) runs(r Recurrent) []kernels.Run {
	runs, rows := make([]kernels.Run, len(p.steps)), 0
	for i, step := range p.steps {
		runs[i] = step.Run(p.find(r.place), rows)
		rows += step.Rows
	}
	if rows != p.Len() {
		panic("a recurrent operation came after rows had left the pass")
	}
	return runs
}
