package cpu

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

//go:generate go run -C generate . -narrow -out ../narrow_routines_amd64.s -stubs ../narrow_routines_amd64.go -pkg cpu -neon ../narrow_routines_arm64

// narrowRoutines are the inner loops that only the controls use. Type portable defines their bits.
type narrowRoutines interface {
	// round is Round for one row.
	round(dst, src []float32, format kernels.Format)
	// toIntegers rounds whole blocks of src, and writes them to dst as groups.
	toIntegers(dst []byte, src []float32, layout integerLayout)
	// unpackLevels reads a tuned tile's header into scales, and returns its levels, which may be in room.
	unpackLevels(room *levelPanel, t tile, scales *groupScales) []byte
	// dealLevels fills dst from a row of signed bytes for each input.
	dealLevels(dst *levelPanel, rows []byte, groupLen int)
	// multiplyIntegers computes p.
	multiplyIntegers(p *integerProduct)
}

// narrowScratch is their working memory.
type narrowScratch struct {
	levels levelPanel
}

// narrowed is what Narrow returns. Its rows hold integer groups.
type narrowed struct{ *buffer }

func (n narrowed) Rows(from, to int) kernels.Buffer { return narrowed{own(n.buffer.Rows(from, to))} }

func (b *backend) Narrow(room, src kernels.Buffer, weights *quant.Type) kernels.Buffer {
	to, from, layout := own(room), own(src), integerLayoutOf(weights)
	b.eachRow(from, func(row int) { b.routines.toIntegers(bytesOf(to.row(row)), from.row(row), layout) })
	return narrowed{to}
}

// narrowTask is some rows by some panels of a linear layer.
type narrowTask struct {
	sums, inputs strided
	rows         int
	weights      *matrix
	panels       stretch
	bias         kernels.Buffer
}

// base returns what the block of inputs from start on adds its chains to.
func (t *narrowTask) base(panel, start int, s *scratch) strided {
	if start == 0 {
		return strided{s.firstTerms(t.bias, panel), 0}
	}
	return t.sums.fromColumn(panel * panelWidth)
}

// narrowBandRows bounds a task's rows, so that a block of their inputs and their sums stay in the second-level cache.
const narrowBandRows, narrowPanelsPerTask = 192, 8

func (b *backend) linearNarrow(to, from *buffer, m *matrix, bias kernels.Buffer) {
	threads := len(b.scratch)
	bands := max(divideUp(from.rows, narrowBandRows), min(threads, divideUp(from.rows, maxBandRows)))
	bandRows := roundUp(divideUp(from.rows, bands), rowTile)
	panelsPerTask := min(narrowPanelsPerTask, divideUp(m.panels(), tasksPerThread*threads))
	tasksPerBand := divideUp(m.panels(), panelsPerTask)
	b.run(from.rows*m.rows*m.columns, divideUp(from.rows, bandRows)*tasksPerBand, func(task, thread int) {
		top, first := task/tasksPerBand*bandRows, task%tasksPerBand*panelsPerTask
		b.linearIntegers(&narrowTask{
			to.fromRow(top), from.fromRow(top), min(bandRows, from.rows-top), m, stretch{first, min(first+panelsPerTask, m.panels())}, bias,
		}, &b.scratch[thread])
	})
}
