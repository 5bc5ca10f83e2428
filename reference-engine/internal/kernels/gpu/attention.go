package gpu

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// tiledQueriesFrom is the least number of consecutive queries that attend_tile takes. It pays for a whole tile.
const tiledQueriesFrom = 8

// job is Job in source/attention.cl.
type job struct{ row, rows, position, window, pages, treeStart, path, skipped, chosen int }

const jobWords = 9

// attentionPlan divides a batch into jobs.
type attentionPlan struct {
	words          []uint32 // the lists that jobs point to
	tiles, singles []job
}

func planAttention(spans []kernels.Span, tiled bool) (plan attentionPlan) {
	row := 0
	for _, span := range spans {
		plan.add(span, row, tiled)
		row += span.Rows
	}
	return plan
}

func (p *attentionPlan) add(span kernels.Span, firstRow int, tiled bool) {
	base := job{window: cmp.Or(span.Window, math.MaxInt32), pages: len(p.words), treeStart: span.TreeStart()}
	for _, held := range span.Pages {
		p.words = appendWords(p.words, held.(*page).number)
	}
	chain := span.PlainRows()
	for row := 0; row < span.Rows; {
		j := base
		j.row, j.rows, j.position = firstRow+row, 1, span.PositionOf(row)
		if tiled && chain-row >= tiledQueriesFrom {
			j.rows = min(queryTile, chain-row)
			p.tiles = append(p.tiles, j)
		} else {
			j.path, p.words = len(p.words), appendWords(p.words, span.Path(row)...)
			if j.skipped = span.Skipped(row); j.skipped > 0 {
				j.chosen = span.Selection.Pools.Rows(row, row+1).(*buffer).start
			}
			p.singles = append(p.singles, j)
		}
		row += j.rows
	}
}

// write adds jobs to the words, and returns their offset. The longest go first, so that short ones fill in at the end.
func (p *attentionPlan) write(jobs []job) int {
	offset := len(p.words)
	slices.SortStableFunc(jobs, func(a, b job) int { return b.position - a.position })
	for _, j := range jobs {
		p.words = appendWords(p.words, j.row, j.rows, j.position, j.window, j.pages, j.treeStart, j.path, j.skipped, j.chosen)
	}
	return offset
}

func (b *backend) Attend(out, queries kernels.Buffer, layer int, softmax kernels.Softmax, spans []kernels.Span) {
	plan := planAttention(spans, true)
	tiles, singles := plan.write(plan.tiles), plan.write(plan.singles)
	jobs, cache := b.send(&b.jobs, plan.words), spans[0].Pages[0].(*page).layer(layer)
	heads := queries.Width() / cache.HeadSize

	sinks, hasSinks := orStandIn(softmax.Sinks, queries)
	selection := cmp.Or(spans[0].Selection, &kernels.Selection{PoolLen: 1, Pools: queries})
	common := []any{
		out, queries, cache, selection.Pools.(*buffer).memory, selection.Pools.Width(), selection.PoolLen,
		sinks, hasSinks, heads / cache.Heads, out.Width() / heads, float32(math.Log2E * softmax.Scale), jobs,
	}
	b.launch("attend_tile", Grid{heads, len(plan.tiles), kernels.PageLen}, append(common, tiles, 0)...)
	if cache.KeysOnly && min(heads, len(plan.singles)) >= tiledQueriesFrom {
		b.launch("attend_tile", Grid{divideUp(heads, queryTile), len(plan.singles), kernels.PageLen}, append(common, singles, 1)...)
	} else {
		b.launch("attend_row", Grid{heads, len(plan.singles), kernels.PageLen}, append(common, singles)...)
	}
}
