package cpu

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// formTile is a tile of a type that has a quant.Form. Each of its parts is rows with one number for each output.
//
// Codes of eight bits are a row for each input. Narrower ones are cut into planes of 4, 2 and 1 bits, low bits first.
// For each run of eight inputs a plane of w bits has w rows of bytes, and input i is in row i%w, from bit i-i%w on.
type formTile struct {
	outerScales, outerOffsets []float32
	scales, offsets, codes    []byte
}

const runLen = 8

var planeWidths = [...]int{4, 2, 1}

func (m *matrix) formTile(t tile) formTile {
	parts, rest := m.weightType.Parts(t.depth), t.bytes
	take := func(size int) (part []byte) {
		part, rest = rest[:size*panelWidth], rest[size*panelWidth:]
		return part
	}
	return formTile{
		view[float32](take(parts.OuterScales)), view[float32](take(parts.OuterOffsets)),
		take(parts.Scales), take(parts.Offsets), take(parts.Codes),
	}
}

// packForm stores one output's weights in t.
func (m *matrix) packForm(t tile, output int, src []byte, block *quant.Block) {
	form, to, blockLen := m.weightType.Form(), m.formTile(t), m.weightType.UnpackedLen()
	groups, scaleSize, offsetSize := blockLen/form.GroupLen, form.Scale.Size(), form.Offset.Size()
	for index := range m.weightType.Unpack(block, src) {
		if len(to.outerScales) > 0 {
			to.outerScales[index*panelWidth+output] = block.OuterScale
		}
		if len(to.outerOffsets) > 0 {
			to.outerOffsets[index*panelWidth+output] = block.OuterOffset
		}
		for group := range groups {
			place := (index*groups+group)*panelWidth + output
			form.Scale.Put(to.scales[place*scaleSize:], block.Scales[group])
			form.Offset.Put(to.offsets[place*offsetSize:], block.Offsets[group])
		}
		packCodes(to.codes[index*blockLen/runLen*form.Bits*panelWidth+output:], block.Codes[:min(blockLen, t.depth)], form.Bits)
	}
}

// packCodes writes codes down a column of bytes.
func packCodes(column, codes []uint8, bits int) {
	if bits == 8 {
		scatter(column, codes)
		return
	}
	for ; len(codes) > 0; codes = codes[runLen:] {
		// Folding a run's upper half onto its lower one halves the rows that it takes.
		run, rows := binary.LittleEndian.Uint64(codes), column
		if bits&4 != 0 {
			plane := run & (15 * eachByte)
			plane |= plane >> 28
			rows[0], rows[panelWidth], rows[2*panelWidth], rows[3*panelWidth] = byte(plane), byte(plane>>8), byte(plane>>16), byte(plane>>24)
			run, rows = run>>4, rows[min(4*panelWidth, len(rows)):]
		}
		if bits&2 != 0 {
			plane := run & (3 * eachByte)
			plane |= plane >> 28
			plane |= uint64(uint32(plane)) >> 14
			rows[0], rows[panelWidth] = byte(plane), byte(plane>>8)
			run, rows = run>>2, rows[min(2*panelWidth, len(rows)):]
		}
		if bits&1 != 0 {
			rows[0] = byte(run & eachByte * 0x0102040810204080 >> 56)
		}
		column = column[min(bits*panelWidth, len(column)):]
	}
}

// scaledRows is rows of panelWidth numbers, each standing for fma(scale, number, offset).
type scaledRows struct {
	number           quant.Number
	bytes            []byte
	groups, groupLen int     // rows that share a row of scales and of offsets
	scales, offsets  strided // [groups][panelWidth]
}

// rowsOut is where float32 rows go. Strides count values.
type rowsOut struct {
	values                 []float32
	rowStride, stripStride int
}

// formScratch holds a formTile on its way to being widened.
type formScratch struct {
	levels          [kernels.SumBlock * panelWidth]byte
	scales, offsets [kernels.SumBlock / quant.MinGroupLen * panelWidth]float32
}

// A product is unchanged by these, even in the sign of a zero.
var (
	noScales  = strided{slices.Repeat([]float32{1}, panelWidth), 0}
	noOffsets = strided{slices.Repeat([]float32{math.Float32frombits(signBit)}, panelWidth), 0}
)

// openForm gives a byte for each of a tile's weights, and their scales and offsets as float32.
func (b *backend) openForm(s *formScratch, m *matrix, t tile) scaledRows {
	form, from := m.weightType.Form(), m.formTile(t)
	groups := divideUp(t.depth, form.GroupLen)
	widen := func(dst []float32, number quant.Number, bytes []byte, outer []float32) strided {
		if number == 0 {
			return noOffsets
		}
		rows := scaledRows{number, bytes, 1, groups, noScales, noOffsets}
		if blocks := len(outer) / panelWidth; blocks > 0 {
			rows.groups, rows.groupLen, rows.scales = blocks, groups/blocks, strided{outer, panelWidth}
		}
		b.routines.widenRows(rowsOut{dst, panelWidth, stripWidth}, rows)
		return strided{dst, panelWidth}
	}
	weights := scaledRows{
		form.Code, from.codes, groups, min(form.GroupLen, t.depth),
		widen(s.scales[:], form.Scale, from.scales, from.outerScales), widen(s.offsets[:], form.Offset, from.offsets, from.outerOffsets),
	}
	if form.Bits < 8 {
		weights.bytes = s.levels[:t.depth*panelWidth]
		b.routines.expand(weights.bytes, from.codes, form.Bits, &m.levels)
	}
	return weights
}

// levelTable has the bytes that codes of up to four bits stand for.
type levelTable [16]byte

func levelsOf(form *quant.Form) (levels levelTable) {
	for code := range levels {
		levels[code] = form.LevelByte(uint8(code))
	}
	return levels
}

func (portable) expand(dst, planes []byte, bits int, levels *levelTable) {
	for input := range len(dst) / panelWidth {
		row, i := dst[input*panelWidth:][:panelWidth], input%runLen
		plane, below := planes[input/runLen*bits*panelWidth:], 0
		clear(row)
		for _, width := range planeWidths {
			if bits&width == 0 {
				continue
			}
			for output, packed := range plane[i%width*panelWidth:][:panelWidth] {
				row[output] |= packed >> (i - i%width) & (1<<width - 1) << below
			}
			plane, below = plane[width*panelWidth:], below+width
		}
		if bits <= 4 {
			for output, code := range row {
				row[output] = levels[code]
			}
		}
	}
}

func (portable) widenRows(dst rowsOut, rows scaledRows) {
	var values [panelWidth]float32
	for row := range rows.groups * rows.groupLen {
		rows.read(&values, row)
		copy(dst.values[row*dst.rowStride:], values[:stripWidth])
		copy(dst.values[row*dst.rowStride+dst.stripStride:], values[stripWidth:])
	}
}

func (portable) dotRows(sums, x []float32, rows scaledRows) {
	var weights, chains [panelWidth]float32
	for row := range rows.groups * rows.groupLen {
		rows.read(&weights, row)
		stablemath.AddProducts(chains[:], x[row], weights[:])
	}
	for output, chain := range &chains {
		sums[output] += chain
	}
}

func (r *scaledRows) read(dst *[panelWidth]float32, row int) {
	group, size := row/r.groupLen, r.number.Size()
	scales, offsets := r.scales.values[group*r.scales.stride:], r.offsets.values[group*r.offsets.stride:]
	for output := range dst {
		var bits uint32
		for i, part := range r.bytes[(row*panelWidth+output)*size:][:size] {
			bits |= uint32(part) << (8 * i)
		}
		dst[output] = stablemath.FMA(scales[output], r.number.Value(bits), offsets[output])
	}
}
