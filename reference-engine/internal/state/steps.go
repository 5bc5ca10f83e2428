package state

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Growth is the slots that one pass adds to a cache.
type Growth struct {
	Count int
	// Split is how many of them come in a first chunk, if the pass has them in two.
	Split int
	// Parents makes the last of them a tree, as in kernels.Span.
	Parents []int
}

// follows returns the row that comes before the given one in its sequence, or -1 for what the cache held.
func (g Growth) follows(row int) int {
	if chain := g.Count - len(g.Parents); row >= chain {
		return chain + g.Parents[row-chain] // Root is -1
	}
	return row - 1
}

// trunk returns how many rows form a chain from the first, and so are in the slots of their positions.
func (g Growth) trunk() (rows int) {
	for rows < g.Count && g.follows(rows) == rows-1 {
		rows++
	}
	return rows
}

// Step is consecutive slots that take the recurrent layers from one state to another.
type Step struct {
	Slot, Rows int
	from, to   *recurrent
}

// Run returns the step in one layer, for a batch that has its slots from row first on.
func (s Step) Run(place Place, first int) kernels.Run {
	return kernels.Run{First: first, Rows: s.Rows, From: s.from.layer(place), To: s.to.layer(place)}
}

// Steps returns those of one chunk of the last growth, in order. A model without recurrent layers has none.
func (c *Cache) Steps(slot, rows int) (steps []Step) {
	covered := 0
	for _, step := range c.steps {
		if step.Slot >= slot && step.Slot < slot+rows {
			steps, covered = append(steps, step), covered+step.Rows
		}
	}
	if c.pool.isRecurrent() && covered != rows {
		panic(fmt.Sprintf("the cache did not grow by a chunk of %d slots from %d", rows, slot))
	}
	return steps
}

// plan divides a growth into steps. One ends wherever its state is needed: for a snapshot, by a later chunk, or by
// another branch. Only snapshots take memory for every layer, so the size of a tree hardly matters.
func (c *Cache) plan(g Growth) (err error) {
	// Both are indexed by row+1.
	states, lastReader := make([]*recurrent, g.Count+1), make([]int, g.Count+1)
	if states[0], err = c.current(); err != nil {
		return err
	}
	for row := range g.Count {
		lastReader[g.follows(row)+1] = row
	}
	trunk, first := g.trunk(), 0
	var idle []*recurrent // borrowed, and read for the last time
	for end := 1; end <= g.Count; end++ {
		isSnapshot := end == trunk || end < trunk && c.wants(c.length+end)
		switch {
		case isSnapshot:
			if states[end], err = c.pool.snapshots.take(); err != nil {
				return err
			}
			c.snapshots = append(c.snapshots, snapshot{c.length + end, states[end]})
		case lastReader[end] == end && end != g.Split:
			continue // Only the next row reads it.
		case len(idle) > 0:
			states[end], idle = idle[len(idle)-1], idle[:len(idle)-1]
		default:
			if states[end], err = c.pool.scratch.take(); err != nil {
				return err
			}
			c.borrowed = append(c.borrowed, states[end])
		}
		start := g.follows(first) + 1
		c.steps = append(c.steps, Step{c.length + first, end - first, states[start], states[end]})
		for _, index := range []int{start, end} {
			if index > 0 && lastReader[index] < end && states[index].from.oneLayer {
				idle = append(idle, states[index])
			}
		}
		first = end
	}
	return nil
}

func (c *Cache) forgetSteps() {
	for _, r := range c.borrowed {
		r.release()
	}
	c.steps, c.borrowed = nil, nil
}
