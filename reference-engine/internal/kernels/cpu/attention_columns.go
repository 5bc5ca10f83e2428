package cpu

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// columnRoutines do attention with a query in each lane, so that no step works across a vector or on one query alone.
// They give the bits of attendRows. Queries, scores and totals are rows of one, two or three vectors.
type columnRoutines struct {
	lanes int
	// transpose takes a multiple of eight rows, and of four columns.
	transpose func(dst *float32, dstStride int, src *float32, srcStride, rows, columns int)
	byWidth   [3]columnsOfWidth
}

type columnsOfWidth struct {
	// score sets out's rows to the chains of count keys, and sum merges into them those of count elements of the
	// values. Both round count up to whole strips, and fetch as much of upcoming as they read.
	score, sum func(out, right, strips *float32, stripStride, count, depth int, upcoming, sums *float32)
	// weigh turns count rows of scores, a multiple of kernels.Lanes, into weights, and merges their sums.
	weigh func(scores, sums *float32, count int, scale float32)
	// divide divides count rows by the sums.
	divide func(totals, sums *float32, count int)
}

// columnSums has each query's softmaxSum, and then what the routines work in.
type columnSums struct {
	exponents, sums [attentionRows]float32
	_               [3 + kernels.Lanes][attentionRows]float32
}

func (portable) columns() *columnRoutines { return nil }

// attendColumns computes queries [from, from+count) of one key-value head, none of them a node of a tree.
func (a *attention) attendColumns(s *attentionScratch, c *columnRoutines, head, from, count int) {
	width := roundUp(count, c.lanes)
	run, all, sums := &c.byWidth[width/c.lanes-1], a.findVisible(s, from, count), &s.columns.exponents[0]
	size := roundUp(a.headSize, stripWidth)
	rows, queries, totals := s.parts[:width*size], s.queries[:size*width], s.totals[:size*width]
	for column := range width {
		query := from + min(column, count-1)
		copy(rows[column*size:], a.locate(a.queries, a.headSize, head, query))
		total := a.sink(head, query)
		s.columns.exponents[column], s.columns.sums[column] = total.exponent, total.sum
	}
	c.transpose(&queries[0], width, &rows[0], size, width, size)
	clear(totals)

	for start := all.from - all.from%kernels.PageLen; start < all.to; start += kernels.PageLen {
		slots, p := min(kernels.PageLen, all.to-start), a.page(head, start)
		keys, values, next := p.keys(0), p.values(0), a.page(head, min(start+slots, all.to-1)).keys(0)
		scores := s.weights[:roundUp(slots, kernels.Lanes)*width]
		run.score(&scores[0], &queries[0], &keys.values[0], keys.stride, slots, a.headSize, &values.values[0], sums)
		hideColumns(scores, width, s.visible[:count], start)
		run.weigh(&scores[0], sums, len(scores)/width, a.scale)
		run.sum(&totals[0], &scores[0], &values.values[0], values.stride, a.valueSize, slots, &next.values[0], sums)
	}

	run.divide(&totals[0], sums, a.valueSize)
	c.transpose(&rows[0], size, &totals[0], width, size, width)
	for column := range count {
		copy(a.locate(a.out, a.valueSize, head, from+column), rows[column*size:])
	}
}

// hideColumns hides from each query the keys that it may not see. Later queries see later keys.
func hideColumns(scores []float32, width int, visible []stretch, start int) {
	slots, hidden := len(scores)/width, float32(math.Inf(-1))
	if visible[len(visible)-1].from <= start && visible[0].to >= start+slots {
		return
	}
	for column, seen := range visible {
		for slot := range min(seen.from-start, slots) {
			scores[slot*width+column] = hidden
		}
		for slot := max(0, seen.to-start); slot < slots; slot++ {
			scores[slot*width+column] = hidden
		}
	}
}
