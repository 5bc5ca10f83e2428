package cpu

import (
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// pairRoutines multiply bfloat16 inputs and weights two at a time, with the earlier of each pair in the upper half of a
// word. That gives Linear's chains in half the time, except that subnormal numbers are flushed, so tiles that could
// meet one take the usual routines.
type pairRoutines interface {
	// pairInputs turns a positive multiple of pairRun bfloat16 values into pairs, in place.
	pairInputs(values []float32) leastExponent
	// pairWeights lays out a BF16 tile as [pair][output].
	pairWeights(dst *widenedPanel, t tile) leastExponent
	// multiplyPairs is multiply for those. Its depth counts pairs.
	multiplyPairs(p *product)
}

const pairRun = 32

// leastExponent is the least biased exponent of some values, leaving out zeros.
type leastExponent int

// staysNormal reports whether both sides are normal, and each product a multiple of 2⁻¹²⁶, as every sum then is.
func staysNormal(a, b leastExponent) bool {
	const bias, fractionBits = 127, 7
	return a > 0 && b > 0 && a+b-2*(bias+fractionBits) >= -126
}

func (portable) pairs() pairRoutines { return nil }

func (b *backend) narrowToPairs(to, from *buffer) kernels.Buffer {
	pairs := b.routines.pairs()
	if pairs == nil || from.width%pairRun != 0 {
		b.Round(to, from, kernels.BFloat16)
		return to
	}
	least := make([]leastExponent, from.rows)
	b.eachRow(from, func(row int) {
		b.routines.round(to.row(row), from.row(row), kernels.BFloat16)
		least[row] = pairs.pairInputs(to.row(row))
	})
	n := narrowed{to, math.MaxUint8}
	for _, exponent := range least {
		n.least = min(n.least, exponent)
	}
	return n
}

func (b *backend) linearPairs(task *narrowTask, s *scratch) {
	m, pairs := task.weights, b.routines.pairs()
	p := &product{rows: task.rows, panel: strided{s.widened[:], widenedStripStride}}
	for start := 0; start < m.columns; start += kernels.SumBlock {
		for panel := task.panels.from; panel < task.panels.to; panel++ {
			t := m.tile(panel, start)
			p.depth, p.left, p.later = t.depth/2, task.inputs.fromColumn(start/2), task.later(panel, start)
			p.base, p.out = task.base(panel, start, s), task.sums.fromColumn(panel*panelWidth)
			if staysNormal(task.least, pairs.pairWeights(&s.widened, t)) {
				pairs.multiplyPairs(p)
			} else {
				b.widen(s, m, t)
				b.multiplyUnpaired(p, s)
			}
		}
	}
}

// multiplyUnpaired computes a product of paired inputs and widened weights.
func (b *backend) multiplyUnpaired(p *product, s *scratch) {
	left := strided{s.narrow.unpaired[:], kernels.SumBlock}
	for top := 0; top < p.rows; top += rowTile {
		rows := min(rowTile, p.rows-top)
		for row := range rows {
			to := left.fromRow(row).values
			for i, pair := range view[uint32](bytesOf(p.left.fromRow(top + row).values[:p.depth])) {
				to[2*i], to[2*i+1] = math.Float32frombits(pair&^0xffff), math.Float32frombits(pair<<16)
			}
		}
		b.routines.multiply(product{rows: rows, depth: 2 * p.depth, left: left, panel: p.panel, base: p.base.fromRow(top), out: p.out.fromRow(top)})
	}
}
