package probe

import (
	"fmt"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// dispatch sends every row to one expert, and then some of them to another.
func dispatch(rows, width int) Probe {
	return Probe{fmt.Sprintf("the dispatch of %d rows to experts", rows), func(b *bench) {
		in, sums := b.noisy(rows, width, 9), b.spoiled(rows, width)
		for expert, count := range []int{rows, rows/2 + 1} {
			picks := make([]kernels.Pick, count)
			for i, row := range b.random.Perm(rows)[:count] {
				picks[i] = kernels.Pick{Row: int32(row), Weight: b.random.Float32(), First: expert == 0}
			}
			gathered := b.spoiled(count, width)
			b.Gather(gathered, in, picks)
			b.Combine(sums, gathered, picks)
			b.record(gathered)
			b.record(sums)
		}
	}}
}
