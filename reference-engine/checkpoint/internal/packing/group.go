package packing

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// longestBlock is what the length of every block, and of every group of inputs, must divide.
const longestBlock = 256

// group collects the parts of one matrix, whose names share a stem. It keeps its first error.
type group struct {
	*Matrix
	stem string
	find func(name string) (Part, bool)
}

func (g group) failf(format string, arguments ...any) {
	if g.Err == nil {
		g.Err = fmt.Errorf("quantized tensor %.200q %s", g.Name, fmt.Sprintf(format, arguments...))
	}
}

// take claims the part with the first of the endings that is there, if any is.
func (g group) take(endings ...string) Part {
	for _, ending := range endings {
		if part, found := g.find(g.stem + ending); found {
			g.Parts = append(g.Parts, part.Name)
			if part.len() == 0 {
				g.failf("has an empty %.200q", part.Name)
			}
			return part
		}
	}
	return Part{}
}

// need is like take, for a part that must be there.
func (g group) need(endings ...string) Part {
	part := g.take(endings...)
	if !part.present() {
		g.failf("lacks %.200q", g.stem+endings[0])
	}
	return part
}

// expect checks a part's type, and that it has at least so many dimensions. It reports whether all is well so far.
func (g group) expect(p Part, rank int, types ...string) bool {
	if g.Err == nil && (!p.is(types...) || len(p.Shape) < rank) {
		g.refuse(p)
	}
	return g.Err == nil
}

func (g group) refuse(p Part) {
	g.failf("cannot be read with %.200q being %s of shape %v", p.Name, p.Type, p.Shape)
}

var wideFloats = []string{"F32", "F16", "BF16"}

// setCodes takes the matrix's shape from codes that lie row after row.
func (g group) setCodes(codes Part, bits int) bool {
	if bits < 1 || bits > 8 || bits == 7 {
		g.failf("has codes of %d bits, which are not supported", bits)
		return false
	}
	if 8*codes.rowBytes()%bits != 0 {
		g.refuse(codes)
		return false
	}
	g.codes, g.Shape = codes, append(slices.Clone(codes.Shape[:len(codes.Shape)-1]), 8*codes.rowBytes()/bits)
	return true
}

// gridOf lays a part over the matrix in the first of the tiles that it has the right shape for, or else with one
// number for each row or for the whole.
func (g group) gridOf(p Part, tiles ...tile) grid {
	for _, t := range append(tiles, tile{1, g.columns()}, g.whole()) {
		if t.rows <= 0 || t.columns <= 0 {
			continue
		}
		down, across := g.tiles(t)
		if slices.Equal(squeezed(p.Shape), squeezed(slices.Concat(g.Shape[:len(g.Shape)-2], []int{down, across}))) {
			return grid{p, tile{t.rows, min(t.columns, g.columns())}}
		}
	}
	g.failf("has shape %v, which %.200q of shape %v does not fit", g.Shape, p.Name, p.Shape)
	return grid{p, g.whole()}
}

func squeezed(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(length int) bool { return length == 1 })
}

// setScales also gives the matrix its type, with the longest blocks that the scales allow.
func (g group) setScales(scales grid, a quant.Assembly) {
	lowestBit := func(n int) int { return n & -n }
	g.scales, a.Scale = scales, scales.number()
	a.GroupLen = lowestBit(g.columns() | scales.columns | longestBlock)
	if a.BlockLen = a.GroupLen; a.Nested {
		a.BlockLen = lowestBit(g.columns() | longestBlock)
	}
	if a.GroupLen < quant.MinGroupLen {
		g.failf("has rows of %d values in groups of %d, but both must be multiples of %d", g.columns(), scales.columns, quant.MinGroupLen)
	}
	if g.Err == nil {
		g.Type = a.Type()
	}
}

// setOuter multiplies each matrix by a function of its number in p.
func (g group) setOuter(p Part, factor func(float32) float32) {
	if !g.expect(p, 0, wideFloats...) {
		return
	}
	if p.len() != g.count() {
		g.refuse(p)
	}
	whole := g.whole()
	g.prepare = func(planes *planes) error {
		values, err := p.values()
		for i, value := range values {
			values[i] = factor(value)
		}
		planes.outer = grid{p.holding(values), whole}
		return err
	}
}

func itself(x float32) float32  { return x }
func inverse(x float32) float32 { return 1 / x }

// setMicroscaled is for E2M1 or E4M3 codes with an E8M0 scale for every 32.
func (g group) setMicroscaled(codes, scales Part, bits int) {
	if g.expect(scales, 2, "U8", "F8_E8M0") && g.setCodes(codes, bits) {
		g.setScales(g.gridOf(scales.as(e8m0), tile{1, 32}), quant.Assembly{Codes: quant.Floating, Bits: bits})
	}
}

// setNVFP4 is for E2M1 codes with an E4M3 scale for every 16. The outer scale may be absent.
func (g group) setNVFP4(codes, scales, outer Part, factor func(float32) float32) {
	if !g.expect(scales, 2, "U8", "F8_E4M3") || !g.setCodes(codes, 4) {
		return
	}
	grid := g.gridOf(scales.as(e4m3), tile{1, 16})
	if grid.tile != (tile{1, 16}) {
		g.refuse(scales)
	}
	if g.setScales(grid, quant.Assembly{Codes: quant.Floating, Bits: 4, Nested: outer.present()}); outer.present() {
		g.setOuter(outer, factor)
	}
}

// setBytes is for E4M3 or int8 codes, with scales for tiles.
func (g group) setBytes(codes, scales Part, tiles ...tile) {
	if scales.is("U8") && len(scales.Shape) > 0 {
		scales = scales.as(e8m0)
	}
	if !g.expect(codes, 2, "F8_E4M3", "I8") || !g.expect(scales, 0, "F32", "F16", "BF16", "F8_E8M0") || !g.setCodes(codes, 8) {
		return
	}
	a := quant.Assembly{Codes: quant.Floating, Bits: 8}
	if codes.is("I8") {
		a.Codes = quant.Signed
	}
	g.setScales(g.gridOf(scales, tiles...), a)
}

// setZeroPoints makes each offset -zero × scale, which is exact for 16-bit scales. zeros may be nil, for all of that value.
func (p *planes) setZeroPoints(zeros []byte, all byte) error {
	offsets, err := p.scales.values()
	for i, scale := range offsets {
		if zeros != nil {
			all = zeros[i]
		}
		offsets[i] = -float32(all) * scale
	}
	p.offsets = grid{p.scales.holding(offsets), p.scales.tile}
	return err
}

// inputScale is 0, which has the scale follow the input, if calibration has left none that can be used. Such a one would
// wipe out the control's activations, and the control would then excuse any server.
func (g group) inputScale(p Part, factor func(float32) float32) float32 {
	if scale := g.largest(p, factor); scale >= 0x1p-100 && scale <= math.MaxFloat32 {
		return scale
	}
	return 0
}

// largest returns the largest of a part's values, as servers do with the input scales of several experts.
func (g group) largest(p Part, factor func(float32) float32) float32 {
	if g.Err != nil {
		return 0
	}
	values, err := p.values()
	if g.Err = err; err != nil {
		return 0
	}
	for i, value := range values {
		values[i] = factor(value)
	}
	return slices.Max(values)
}
