package cpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

const (
	// maxPanelsPerTask is how many panels reuse a block of inputs while it is in the second-level cache.
	maxPanelsPerTask = 8
	// cachedInputs is how many inputs stay in that cache anyway. Tasks of one panel then leave threads less to wait for.
	cachedInputs = 160_000
	// tasksPerThread lets threads that run at different speeds finish together.
	tasksPerThread = 8
	// More rows than maxBandRows are split among threads. Each widens every weight, which costs less than passing
	// all the activations between their caches.
	maxBandRows = 120
	// rowTile is a multiple of the largest register tile of every instruction set.
	rowTile = 12
	// mostFewRows is the most that any set's dotFew takes.
	mostFewRows = 8
)

func (b *backend) Linear(out, in kernels.Buffer, weights kernels.Matrix, bias kernels.Buffer) {
	if narrow, is := in.(narrowed); is {
		b.linearNarrow(own(out), narrow, weights.(*matrix), bias)
		return
	}
	to, from, m := own(out), own(in), weights.(*matrix)
	if from.rows == 1 {
		b.linearRow(to.values, from.values, m, bias)
		return
	}
	bandRows := roundUp(divideUp(from.rows, min(len(b.scratch), divideUp(from.rows, maxBandRows))), rowTile)
	panelsPerTask := min(maxPanelsPerTask, divideUp(m.panels(), tasksPerThread*len(b.scratch)))
	if bandRows*m.columns <= cachedInputs || from.rows <= rowTile {
		panelsPerTask = 1
	}
	tasksPerBand := divideUp(m.panels(), panelsPerTask)
	b.run(from.rows*m.rows*m.columns, divideUp(from.rows, bandRows)*tasksPerBand, func(task, thread int) {
		s, top, first := &b.scratch[thread], task/tasksPerBand*bandRows, task%tasksPerBand*panelsPerTask
		panels := stretch{first, min(first+panelsPerTask, m.panels())}
		b.linearBand(to.fromRow(top), from.fromRow(top), min(bandRows, from.rows-top), m, panels, bias, s)
	})
}

// linearBand computes some panels for some rows.
func (b *backend) linearBand(sums, inputs strided, rows int, m *matrix, panels stretch, bias kernels.Buffer, s *scratch) {
	for start := 0; start < m.columns; start += kernels.SumBlock {
		for panel := panels.from; panel < panels.to; panel++ {
			t, out := m.tile(panel, start), sums.fromColumn(panel*panelWidth)
			for row := 0; start == 0 && rows <= mostFewRows && row < rows; row++ {
				copy(out.fromRow(row).values, s.firstTerms(bias, panel))
			}
			if m.tuned() && b.routines.dotFew(out, inputs.fromColumn(start), rows, t) {
				continue
			}
			b.widen(s, m, t)
			p := product{
				rows: rows, depth: t.depth,
				left: inputs.fromColumn(start), panel: strided{s.widened[:], widenedStripStride},
				base: out, out: out, later: m.tileAfter(panel, start, panels),
			}
			if start == 0 {
				p.base = strided{s.firstTerms(bias, panel), 0}
			}
			b.routines.multiply(p)
		}
	}
}

// tileAfter returns the bytes of the tile that linearBand reads next, or of the next task's first.
func (m *matrix) tileAfter(panel, start int, panels stretch) []byte {
	next := m.tile(panels.to, 0) // empty after the last panel
	switch {
	case panel+1 < panels.to:
		next = m.tile(panel+1, start)
	case start+kernels.SumBlock < m.columns:
		next = m.tile(panels.from, start+kernels.SumBlock)
	}
	return next.bytes[:min(len(next.bytes), m.fullTileSize)]
}

// linearRow is Linear for one row, which has no use for a widened copy of the weights. The first tasks take a panel
// from each quarter of the matrix, so that a thread reads four unbroken streams of memory.
func (b *backend) linearRow(sums, x []float32, m *matrix, bias kernels.Buffer) {
	quarter := m.panels() / 4
	if !m.tuned() || !b.routines.gainsByFour() || quarter < len(b.scratch) {
		quarter = 0
	}
	rest, panelsPerTask := m.panels()-4*quarter, 1
	if quarter == 0 {
		panelsPerTask = min(maxPanelsPerTask, divideUp(rest, tasksPerThread*len(b.scratch)))
	}
	b.run(m.rows*m.columns, quarter+divideUp(rest, panelsPerTask), func(task, thread int) {
		s := &b.scratch[thread]
		if task >= quarter {
			first := 4*quarter + (task-quarter)*panelsPerTask
			for panel := first; panel < min(first+panelsPerTask, m.panels()); panel++ {
				b.linearPanel(sums, x, m, panel, bias, s)
			}
			return
		}
		for panel := task; panel < 4*quarter; panel += quarter {
			copy(sums[panel*panelWidth:], s.firstTerms(bias, panel))
		}
		for start := 0; start < m.columns; start += kernels.SumBlock {
			b.routines.dotFour(strided{sums[task*panelWidth:], quarter * panelWidth}, x[start:], m.tile(task, start), quarter*m.panelBytes, &s.fourScales)
		}
	})
}

func (b *backend) linearPanel(sums, x []float32, m *matrix, panel int, bias kernels.Buffer, s *scratch) {
	sums = sums[panel*panelWidth:]
	copy(sums, s.firstTerms(bias, panel))
	for start := 0; start < m.columns; start += kernels.SumBlock {
		if t := m.tile(panel, start); m.tuned() {
			b.routines.dot(sums, x[start:], t, &s.scales)
		} else {
			b.routines.dotRows(sums, x[start:], b.openForm(&s.form, m, t))
		}
	}
}

// firstTerms returns the values from which a panel's sums start.
func (s *scratch) firstTerms(bias kernels.Buffer, panel int) []float32 {
	if bias == nil {
		return s.zeros[:]
	}
	return own(bias).values[panel*panelWidth:][:panelWidth]
}

func (b *backend) Embed(out kernels.Buffer, table kernels.Matrix, tokens []int32) {
	to, m := own(out), table.(*matrix)
	b.run(len(tokens)*panelWidth*m.columns, len(tokens), func(row, thread int) {
		s := &b.scratch[thread]
		panel, output := int(tokens[row])/panelWidth, int(tokens[row])%panelWidth
		for start := 0; start < m.columns; start += kernels.SumBlock {
			t := m.tile(panel, start)
			b.widen(s, m, t)
			values := to.row(row)[start:]
			for input := range t.depth {
				values[input] = s.widened[widenedIndex(input, output)]
			}
		}
	})
}

// widen writes one of m's tiles to s.widened.
func (b *backend) widen(s *scratch, m *matrix, t tile) {
	if m.tuned() {
		b.routines.widen(&s.widened, t, &s.scales)
	} else {
		b.routines.widenRows(rowsOut{s.widened[:], stripWidth, widenedStripStride}, b.openForm(&s.form, m, t))
	}
}

func widenedIndex(input, output int) int {
	return output/stripWidth*widenedStripStride + input*stripWidth + output%stripWidth
}
