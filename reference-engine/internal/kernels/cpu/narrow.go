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
	// pairs returns nil on most processors.
	pairs() pairRoutines
}

// narrowScratch is their working memory.
type narrowScratch struct {
	levels   levelPanel
	unpaired [rowTile * kernels.SumBlock]float32
}

// narrowed is what Narrow returns. Its rows hold groups of integers, or pairs of bfloat16.
type narrowed struct {
	*buffer
	least leastExponent // of pairs
}

func (n narrowed) Rows(from, to int) kernels.Buffer {
	return narrowed{own(n.buffer.Rows(from, to)), n.least}
}

func (b *backend) Narrow(room, src kernels.Buffer, weights *quant.Type) kernels.Buffer {
	if weights == quant.BF16 {
		return b.narrowToPairs(own(room), own(src))
	}
	to, from, layout := own(room), own(src), integerLayoutOf(weights)
	b.eachRow(from, func(row int) { b.routines.toIntegers(bytesOf(to.row(row)), from.row(row), layout) })
	return narrowed{buffer: to}
}

// narrowTask is some rows by some panels of a linear layer.
type narrowTask struct {
	sums, inputs strided
	rows         int
	weights      *matrix
	panels       stretch
	bias         kernels.Buffer
	least        leastExponent
}

// base returns what the block of inputs from start on adds its chains to.
func (t *narrowTask) base(panel, start int, s *scratch) strided {
	if start == 0 {
		return strided{s.firstTerms(t.bias, panel), 0}
	}
	return t.sums.fromColumn(panel * panelWidth)
}

// later returns the weights to fetch during a tile's product.
func (t *narrowTask) later(panel, start int) []byte {
	bytes := t.weights.tileAfter(panel, start, t.panels)
	return bytes[:min(len(bytes), t.weights.fullTileSize)]
}

// narrowBandRows bounds a task's rows, so that a block of their inputs and their sums stay in the second-level cache.
const narrowBandRows, narrowPanelsPerTask = 192, 8

func (b *backend) linearNarrow(to *buffer, from narrowed, m *matrix, bias kernels.Buffer) {
	threads, compute := len(b.scratch), b.linearIntegers
	if m.weightType == quant.BF16 {
		compute = b.linearPairs
	}
	bands := max(divideUp(from.rows, narrowBandRows), min(threads, divideUp(from.rows, maxBandRows)))
	bandRows := roundUp(divideUp(from.rows, bands), rowTile)
	panelsPerTask := min(narrowPanelsPerTask, divideUp(m.panels(), tasksPerThread*threads))
	tasksPerBand := divideUp(m.panels(), panelsPerTask)
	b.run(from.rows*m.rows*m.columns, divideUp(from.rows, bandRows)*tasksPerBand, func(task, thread int) {
		top, first := task/tasksPerBand*bandRows, task%tasksPerBand*panelsPerTask
		compute(&narrowTask{
			to.fromRow(top), from.fromRow(top), min(bandRows, from.rows-top), m, stretch{first, min(first+panelsPerTask, m.panels())}, bias, from.least,
		}, &b.scratch[thread])
	})
}
