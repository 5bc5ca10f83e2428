package packing

import (
	"encoding/binary"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// takeOrder claims the part for reorder. A matrix that was reordered would be read wrongly without it.
func (g group) takeOrder(ending string, reordered bool) Part {
	if reordered {
		return g.need(ending)
	}
	return g.take(ending)
}

// reorder heeds a part, which may be absent, that gives each input its group. No block can hold groups that are
// scattered along the row, so such a matrix becomes float32.
func (g group) reorder(order Part) {
	if !order.present() || !g.expect(order, 1, "I32") {
		return
	}
	if order.len() != g.columns() || g.count() > 1 || g.scales.rows > 1 {
		g.refuse(order)
		return
	}
	groups, err := order.values()
	if g.Err = err; err != nil {
		return
	}
	_, across := g.tiles(g.scales.tile)
	inOrder := true
	for input, index := range groups {
		if index < 0 || int(index) >= across {
			g.failf("has %d groups, but %.200q puts input %d in group %.0f", across, order.Name, input, index)
			return
		}
		inOrder = inOrder && int(index) == input/g.scales.columns
	}
	if inOrder {
		return
	}
	grouped := *g.Matrix
	g.Type, g.planes, g.prepare = quant.F32, planes{}, func(dense *planes) error {
		rows, err := grouped.scatter(groups)
		dense.codes = Part{order.Name, quant.F32, grouped.Shape, rows}
		return err
	}
}

// scattered is a matrix of integers, each of whose inputs takes the scale and the offset of its group.
type scattered struct {
	codes           Part
	bits, across    int
	groups          []float32
	scales, offsets []float32 // Without offsets, the codes are centered.
}

func (m *Matrix) scatter(groups []float32) (s scattered, err error) {
	p, err := m.preparePlanes()
	if err == nil && p.offsets.present() {
		s.offsets, err = p.offsets.values()
	}
	if err == nil {
		s.scales, err = p.scales.values()
	}
	s.codes, s.bits, s.across, s.groups = p.codes, m.Type.Form().Bits, len(s.scales)/m.rows(), groups
	return s, err
}

// ReadAt decodes whole rows as float32. All of them at once would take eight times the packed matrix's memory.
func (s scattered) ReadAt(dst []byte, offset int64) (int, error) {
	columns, packedBytes := len(s.groups), s.codes.rowBytes()
	first, rows := int(offset/4)/columns, len(dst)/4/columns
	packed, err := s.codes.read(first*packedBytes, rows*packedBytes)
	if err != nil {
		return 0, err
	}
	codes := make([]byte, columns)
	for row := range rows {
		quant.UnpackBits(codes, packed[row*packedBytes:], s.bits)
		for input, code := range codes {
			at := (first+row)*s.across + int(s.groups[input])
			weight := (float32(code) - float32(int(1)<<(s.bits-1))) * s.scales[at]
			if s.offsets != nil {
				weight = float32(float32(code)*s.scales[at]) + s.offsets[at]
			}
			binary.LittleEndian.PutUint32(dst[4*(row*columns+input):], math.Float32bits(weight))
		}
	}
	return len(dst), nil
}
