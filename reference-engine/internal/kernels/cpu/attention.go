package cpu

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// attentionRows is how many queries share one pass over the keys and values. It is a multiple of every row tile,
// and the widest row of columnRoutines.
const attentionRows = 48

// attentionScratch holds a batch of queries of one key-value head, and their sums so far.
type attentionScratch struct {
	queries [gatheredRows * kernels.MaxHeadSize]float32
	weights [gatheredRows * kernels.PageLen]float32     // scores, then weights, for one page
	parts   [gatheredRows * kernels.MaxHeadSize]float32 // weighted sums of one page's values
	totals  [gatheredRows * kernels.MaxHeadSize]float32 // the same over all pages so far
	part    [gatheredRows]softmaxSum
	total   [gatheredRows]softmaxSum
	visible [gatheredRows]stretch
	columns columnSums
	path    [2 * kernels.PageLen * kernels.MaxHeadSize]float32 // a head's page, gathered or as one node of a tree sees it
}

// stretch is the range [from, to).
type stretch struct{ from, to int }

func (s stretch) touchesPage(start int) bool { return s.to > start && s.from < start+kernels.PageLen }

// softmaxSum is a sum of weights, which like the sum of values that goes with it is in units of 2^exponent.
type softmaxSum struct{ exponent, sum float32 }

// attention is the work of Attend for one span. The queries of a key-value head are numbered row by row.
type attention struct {
	routines     routines
	out, queries *buffer
	layer        int
	scale        float32 // takes a score to a power of two
	span         kernels.Span
	headSize     int
	valueSize    int
	paddedSize   int       // of a value
	group        int       // query heads per key-value head
	gathers      bool      // the pages are KeysOnly
	sinks        []float32 // may be nil
}

func (b *backend) Attend(out, queries kernels.Buffer, layer int, softmax kernels.Softmax, spans []kernels.Span) {
	first := 0
	for _, span := range spans {
		shape := span.Pages[0].(*page)
		heads := queries.Width() / shape.HeadSize
		a := attention{
			routines: b.routines, layer: layer, scale: float32(math.Log2E * softmax.Scale), span: span,
			out:      own(out.Rows(first, first+span.Rows)),
			queries:  own(queries.Rows(first, first+span.Rows)),
			headSize: shape.HeadSize, valueSize: out.Width() / heads, paddedSize: roundUp(out.Width()/heads, panelWidth),
			group: heads / shape.Heads, gathers: shape.KeysOnly,
		}
		if softmax.Sinks != nil {
			a.sinks = own(softmax.Sinks).row(0)
		}
		batches := a.batches()
		b.run(2*span.Rows*queries.Width()*(span.Position+span.Rows), shape.Heads*len(batches), func(task, thread int) {
			// Later queries see more keys, so they go first and the short tasks fill in at the end.
			batch := batches[len(batches)-1-task%len(batches)]
			a.attend(&b.scratch[thread], task/len(batches), batch.from, batch.to-batch.from)
		})
		first += span.Rows
	}
}

// batches divides the queries of a key-value head among tasks.
func (a *attention) batches() []stretch {
	if a.gathers {
		return a.gatheredBatches()
	}
	return appendBatches(nil, stretch{0, a.span.Rows * a.group}, attentionRows)
}

func appendBatches(batches []stretch, queries stretch, size int) []stretch {
	for from := queries.from; from < queries.to; from += size {
		batches = append(batches, stretch{from, min(from+size, queries.to)})
	}
	return batches
}

// locate returns the part of a buffer, with heads of the given size, that belongs to a query.
func (a *attention) locate(in *buffer, size, head, query int) []float32 {
	return in.row(query / a.group)[(head*a.group+query%a.group)*size:][:size]
}

// sink returns a query's sum before its first page.
func (a *attention) sink(head, query int) softmaxSum {
	if a.sinks == nil {
		return softmaxSum{exponent: float32(math.Inf(-1))}
	}
	logit := a.sinks[head*a.group+query%a.group]
	exponent := float32(math.RoundToEven(float64(logit * math.Log2E)))
	return softmaxSum{exponent, exp2(stablemath.FMA(logit, math.Log2E, -exponent))}
}

// attend computes queries [from, from+rows) of one key-value head.
func (a *attention) attend(thread *scratch, head, from, rows int) {
	if c := a.routines.columns(); c != nil && !a.gathers {
		// Columns repay only if they fill most of their lanes.
		if count := min(rows, a.span.PlainRows()*a.group-from); count > 0 && 4*count >= 3*roundUp(count, c.lanes) {
			a.attendColumns(&thread.attention, c, head, from, count)
			from, rows = from+count, rows-count
		}
	}
	if rows > 0 {
		a.attendRows(thread, head, from, rows)
	}
}

// findVisible notes what each of some queries sees, and returns what any does.
func (a *attention) findVisible(s *attentionScratch, from, rows int) stretch {
	all := stretch{from: math.MaxInt}
	for row := range rows {
		s.visible[row].from, s.visible[row].to = a.span.Visible((from + row) / a.group)
		s.visible[row].to -= a.span.Skipped((from + row) / a.group)
		all = stretch{min(all.from, s.visible[row].from), max(all.to, s.visible[row].to)}
	}
	return all
}

// attendRows is attend for any queries, with keys in the lanes.
func (a *attention) attendRows(thread *scratch, head, from, rows int) {
	s := &thread.attention
	all := a.findVisible(s, from, rows)
	for row := range rows {
		copy(s.queries[row*a.headSize:], a.locate(a.queries, a.headSize, head, from+row))
		s.total[row] = a.sink(head, from+row)
	}
	clear(s.totals[:rows*a.paddedSize])

	for start := all.from - all.from%kernels.PageLen; start < all.to; start += kernels.PageLen {
		switch end := min(start+kernels.PageLen, all.to); {
		case a.gathers:
			gathered := a.gather(s, (from+rows-1)/a.group, stretch{start, end})
			a.sumPage(thread, gathered, gathered, stretch{start, end}, stretch{0, rows})
		case end <= a.span.TreeStart():
			a.sumPage(thread, a.page(head, start), a.page(head, min(end, all.to-1)), stretch{start, end}, stretch{0, rows})
		default:
			a.sumTreePage(thread, head, start, from, rows)
		}
		for row := range rows {
			if s.visible[row].touchesPage(start) {
				a.mergePage(s, row)
			}
		}
	}

	for row := range rows {
		out := a.locate(a.out, a.valueSize, head, from+row)
		for i, total := range s.totals[row*a.paddedSize:][:a.valueSize] {
			out[i] = total / s.total[row].sum
		}
	}
}

// page returns the page that holds a slot.
func (a *attention) page(head, slot int) headPage {
	return a.span.Pages[slot/kernels.PageLen].(*page).head(a.layer, head)
}

// sumTreePage is sumPage for a page into which a tree reaches. Each node gets a copy of the page that has its
// ancestors at their positions.
func (a *attention) sumTreePage(thread *scratch, head, start, from, rows int) {
	s, stored, treeStart := &thread.attention, a.page(head, start), a.span.TreeStart()
	path := headPage{s.path[:copy(s.path[:], stored.floats)], a.headSize}
	for row := 0; row < rows; {
		token, visible := (from+row)/a.group, s.visible[row]
		queries := stretch{row, min(rows, (token+1)*a.group-from)}
		row = queries.to
		if !visible.touchesPage(start) {
			continue
		}
		node := a.span.Position + token - treeStart
		for position := visible.to - 1; position >= max(start, treeStart); position, node = position-1, a.span.Parents[node] {
			if slot := treeStart + node; position < start+kernels.PageLen {
				path.copySlot(position-start, a.page(head, slot), slot%kernels.PageLen)
			}
		}
		a.sumPage(thread, path, path, stretch{start, min(start+kernels.PageLen, visible.to)}, queries)
	}
}

// sumPage fills parts and part, for some of the queries, from the first positions of a page. Meanwhile it fetches the
// next page, for which a few queries would otherwise spend most of their time waiting.
func (a *attention) sumPage(thread *scratch, p, next headPage, positions, queries stretch) {
	s, start, slots, rows := &thread.attention, positions.from, positions.to-positions.from, queries.to-queries.from
	zeros, weights := strided{thread.zeros[:], 0}, strided{s.weights[queries.from*kernels.PageLen:], kernels.PageLen}

	for slot := 0; slot < slots; slot += panelWidth {
		a.routines.multiply(product{
			rows: rows, depth: a.headSize,
			left: strided{s.queries[queries.from*a.headSize:], a.headSize}, panel: p.keys(slot), upcoming: next.keys(slot).values,
			base: zeros, out: weights.fromColumn(slot),
		})
	}

	for row := queries.from; row < queries.to; row++ {
		visible := s.visible[row]
		if !visible.touchesPage(start) {
			continue
		}
		// A hidden key gets weight 0, which leaves every sum as it would be without that key.
		scores := s.weights[row*kernels.PageLen:][:roundUp(slots, kernels.Lanes)]
		hide(scores[:max(0, visible.from-start)])
		hide(scores[min(len(scores), visible.to-start):])
		s.part[row].exponent, s.part[row].sum = a.routines.weigh(scores, a.scale)
	}

	for element := 0; element < a.valueSize; element += panelWidth {
		a.routines.multiply(product{
			rows: rows, depth: slots,
			left: weights, panel: p.values(element), upcoming: next.values(element).values,
			base: zeros, out: strided{s.parts[queries.from*a.paddedSize+element:], a.paddedSize},
		})
	}
}

func hide(scores []float32) {
	for slot := range scores {
		scores[slot] = float32(math.Inf(-1))
	}
}

// mergePage adds a query's part to its total, in the larger of their two units.
func (a *attention) mergePage(s *attentionScratch, row int) {
	total, part := &s.total[row], s.part[row]
	exponent := max(total.exponent, part.exponent)
	totalFactor, partFactor := powerOfTwo(total.exponent-exponent), powerOfTwo(part.exponent-exponent)
	*total = softmaxSum{exponent, float32(total.sum*totalFactor) + float32(part.sum*partFactor)}
	offset := row * a.paddedSize
	a.routines.merge(s.totals[offset:][:a.paddedSize], s.parts[offset:][:a.paddedSize], totalFactor, partFactor)
}

// powerOfTwo is exp2 for a whole number that is at most 0.
func powerOfTwo(whole float32) float32 {
	if whole < exp2Cutoff {
		return 0
	}
	return math.Float32frombits(math.Float32bits(whole+exp2Bias) << 23)
}
