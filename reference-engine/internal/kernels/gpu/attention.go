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
type job struct{ row, rows, position, window, pages, treeStart, path int }

// attentionPlan divides a batch into jobs.
type attentionPlan struct {
	words          []uint32 // the lists that jobs point to
	tiles, singles []job
}

func (p *attentionPlan) add(span kernels.Span, firstRow int) {
	base := job{window: cmp.Or(span.Window, math.MaxInt32), pages: len(p.words), treeStart: span.TreeStart()}
	for _, held := range span.Pages {
		p.words = appendWords(p.words, held.(*page).number)
	}
	chain := span.Rows - len(span.Parents)
	for row := 0; row < span.Rows; {
		j := base
		j.row, j.rows, j.position = firstRow+row, 1, span.PositionOf(row)
		if chain-row >= tiledQueriesFrom {
			j.rows = min(queryTile, chain-row)
			p.tiles = append(p.tiles, j)
		} else {
			j.path = len(p.words)
			for node := row - chain; node >= 0; node = span.Parents[node] {
				p.words = appendWords(p.words, j.treeStart+node)
			}
			slices.Reverse(p.words[j.path:])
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
		p.words = appendWords(p.words, j.row, j.rows, j.position, j.window, j.pages, j.treeStart, j.path)
	}
	return offset
}

func (b *backend) Attend(out, queries kernels.Buffer, layer int, scale float64, spans []kernels.Span) {
	var plan attentionPlan
	row := 0
	for _, span := range spans {
		plan.add(span, row)
		row += span.Rows
	}
	tiles, singles := plan.write(plan.tiles), plan.write(plan.singles)
	jobs, cache := b.send(&b.jobs, plan.words), spans[0].Pages[0].(*page).layer(layer)
	heads, factor := queries.Width()/cache.HeadSize, float32(math.Log2E*scale)
	b.launch("attend_tile", Grid{heads, len(plan.tiles), kernels.PageLen}, out, queries, cache, jobs, tiles, heads/cache.Heads, factor)
	b.launch("attend_row", Grid{heads, len(plan.singles), kernels.PageLen}, out, queries, cache, jobs, singles, heads/cache.Heads, factor)
}
