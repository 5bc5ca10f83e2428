package cpu

import (
	"unsafe"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Matrix products work on a panel of 32 outputs at a time. As float32, a panel is two strips of 16 outputs, each laid
// out [input][16], so that one strip fills half of a first-level cache.
const (
	panelWidth = 32
	stripWidth = 16
	// widenedStripStride separates the strips that widen writes.
	widenedStripStride = kernels.SumBlock * stripWidth
)

// routines are the inner loops that an instruction set supplies. Type portable defines their bits.
type routines interface {
	narrowRoutines
	// multiply computes p.
	multiply(p product)
	// widen writes t to dst as a float32 panel.
	widen(dst *widenedPanel, t tile, scales *groupScales)
	// dot adds to each of panelWidth sums the chain over x and that output's weights in t.
	dot(sums, x []float32, t tile, scales *groupScales)
	// dotFour is dot for four tiles of one depth, whose sums and bytes lie at equal distances.
	dotFour(sums strided, x []float32, first tile, tileStride int, scales *[4]groupScales)
	// gainsByFour reports whether dotFour is faster than four calls of dot.
	gainsByFour() bool
	// dotFew is dot for several rows, if the set has a routine for so many and for t's type. If not, it returns false.
	dotFew(sums, x strided, rows int, t tile) bool
	// expand fills dst with a byte for each code in a formTile's planes: its level, or if it has over four bits, itself.
	expand(dst, planes []byte, bits int, levels *levelTable)
	// widenRows writes rows to dst as float32.
	widenRows(dst rowsOut, rows scaledRows)
	// dotRows is dot for rows whose numbers are one byte.
	dotRows(sums, x []float32, rows scaledRows)
	// weigh replaces each score by exp2(score×scale - exponent), where exponent is the integer nearest to the largest
	// score×scale, and returns the lane sum of the results. len(scores) is a positive multiple of kernels.Lanes.
	weigh(scores []float32, scale float32) (exponent, sum float32)
	// merge sets total to total×totalFactor + part×partFactor. The length is a positive multiple of stripWidth.
	merge(total, part []float32, totalFactor, partFactor float32)
	// gate sets gate to SiLU(gate) × up. The length is a positive multiple of stripWidth.
	gate(gate, up []float32)
	// sumSquares returns the lane sum of the squares of a positive number of values.
	sumSquares(values []float32) float32
	// rescale sets out to in×scale×weights, for the length of weights.
	rescale(out, in, weights []float32, scale float32)
	// rotate turns each pair of first and second by its angle, for the length of cosines.
	rotate(first, second, cosines, sines []float32)
	// stepDelta computes s.
	stepDelta(s deltaStep)
	// columns returns nil if the instruction set has none.
	columns() *columnRoutines
	logits() logitRoutines
}

// product is out = base + left × panel, with one chain of fused multiply-adds per output. Strides count values.
type product struct {
	rows, depth int
	left        strided // [rows][depth]
	panel       strided // [2][depth][stripWidth]: the stride is between strips
	base        strided // [rows][panelWidth]; a stride of 0 repeats one row
	out         strided // [rows][panelWidth]; may be base
	// upcoming, if set, is a panel of the same layout to fetch into the cache meanwhile.
	upcoming []float32
	// later, if set, is stored weights to fetch slowly meanwhile, so that widening them does not wait for memory.
	// The NEON code ignores it.
	later []byte
}

// strided is rows of values that start a fixed distance apart.
type strided struct {
	values []float32
	stride int
}

type widenedPanel [2 * widenedStripStride]float32

// groupScales holds, for each group of a quantized tile, every output's scale and then every output's offset.
type groupScales [kernels.SumBlock / smallestGroup][2][panelWidth]float32

// scratch is one thread's working memory. Every array's size is a multiple of a cache line.
type scratch struct {
	widened    widenedPanel
	scales     groupScales
	fourScales [4]groupScales
	zeros      [panelWidth]float32
	form       formScratch
	attention  attentionScratch
	delta      deltaSums
	narrow     narrowScratch
}

func newScratch(memory *allocator, threads int) ([]scratch, error) {
	region, err := memory.allocate(threads * int(unsafe.Sizeof(scratch{})))
	if err != nil {
		return nil, err
	}
	return view[scratch](region.bytes), nil
}
