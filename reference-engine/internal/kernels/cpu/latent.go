package cpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

// gatheredRows is how many queries may share a page that was gathered for them, which costs as much as about 16 do.
const gatheredRows = 2 * attentionRows

// history is the positions up to one row's own, in pages that are KeysOnly.
type history struct {
	pages     []kernels.Page
	treeStart int
	path      []int
}

func historyOf(span kernels.Span, row int) history {
	return history{span.Pages, span.TreeStart(), span.Path(row)}
}

func (h history) key(layer, position int) []float32 {
	slot := position
	if position >= h.treeStart {
		slot = h.path[position-h.treeStart]
	}
	return h.pages[slot/kernels.PageLen].(*page).key(layer, slot%kernels.PageLen)
}

// gatheredBatches divides a span's queries into batches in which each row sees the start of what the last one sees.
func (a *attention) gatheredBatches() (batches []stretch) {
	chain := a.span.PlainRows()
	batches = appendBatches(batches, stretch{0, chain * a.group}, gatheredRows)
	for row := chain; row < a.span.Rows; row++ {
		batches = appendBatches(batches, stretch{row * a.group, (row + 1) * a.group}, divideUp(a.group, divideUp(a.group, gatheredRows)))
	}
	return batches
}

// gather lays out some of the keys that a row sees, numbered without those that it skips, as sumPage reads them.
func (a *attention) gather(s *attentionScratch, row int, keys stretch) headPage {
	gathered, seen, skipped := headPage{s.path[:], a.headSize}, historyOf(a.span, row), a.span.Skipped(row)
	var pools []float32
	poolLen := 1
	if skipped > 0 {
		pools, poolLen = own(a.span.Selection.Pools).row(row), a.span.Selection.PoolLen
	}
	for index := keys.from; index < keys.to; index++ {
		position := index + skipped
		if index/poolLen < len(pools) {
			position = int(pools[index/poolLen])*poolLen + index%poolLen
		}
		key := seen.key(a.layer, position)
		gathered.store(index-keys.from, key, key[:a.valueSize])
	}
	return gathered
}
