//go:build amd64 || arm64

package cpu

import "github.com/inferdiff/inferdiff/reference-engine/internal/kernels"

// narrowVector calls the controls' assembly routines of one instruction set, and checks their bounds.
type narrowVector struct {
	wide   *vector
	paired pairRoutines // may be nil

	toFloat16, toBFloat16 func(dst, src *float32, count int)
	// The arrays of three are indexed by integerLayout.kind.
	quantizers  [3]func(dst *byte, src *float32, blocks, zero int)
	multipliers [3][]integerMultiplier // most rows first, ending with one row; nil without the instructions
	// smallMultipliers, if set, take the place of those for small levels, want them unsigned, and take twice the outputs.
	smallMultipliers [3][]integerMultiplier
	outputs          int  // that a multiplier takes
	unsigned         bool // the multipliers want their levels so
	unpackers        [fieldKinds]func(dst, fields *byte, groups, addend int)
	dealers          [2]func(dst, rows *byte, groups, addend int) // for groups of 16 and of 32
}

// integerMultiplier computes a number of consecutive register tiles of so many rows. Strides count bytes.
type integerMultiplier struct {
	rows int
	run  func(inputs *byte, inputStride int, levels *byte, scales, offsets *float32, scaleStride int,
		base *float32, baseStride int, out *float32, outStride, groups, tiles int, later *byte, laterStep int)
}

func (l integerLayout) kind() int {
	switch {
	case l.scalesGroups():
		return 0
	case l.GroupLen == 32:
		return 1
	}
	return 2
}

func (n *narrowVector) pairs() pairRoutines { return n.paired }

func (n *narrowVector) round(dst, src []float32, format kernels.Format) {
	if whole := len(src) &^ (stripWidth - 1); whole > 0 && (format == kernels.Float16 || format == kernels.BFloat16) {
		routine := n.toFloat16
		if _ = dst[whole-1]; format == kernels.BFloat16 {
			routine = n.toBFloat16
		}
		routine(&dst[0], &src[0], whole)
		dst, src = dst[whole:], src[whole:]
	}
	portable{}.round(dst, src, format)
}

func (n *narrowVector) toIntegers(dst []byte, src []float32, l integerLayout) {
	_ = dst[len(src)/l.GroupLen*l.groupBytes()-1]
	n.quantizers[l.kind()](&dst[0], &src[0], len(src)/l.blockLen, int(l.zero))
}

func (n *narrowVector) unpackLevels(room *levelPanel, t tile, scales *groupScales) []byte {
	fields, groups := n.wide.open(t, scales)
	addend := -byte(t.zero)
	if n.unsigned || t.fields != fields8 && n.smallMultipliers[0] != nil {
		if addend = 0; t.fields == fields8 {
			return t.fieldBytes()
		}
	}
	n.unpackers[t.fields](&room[0], fields, groups, int(addend))
	return room[:]
}

func (n *narrowVector) dealLevels(dst *levelPanel, rows []byte, groupLen int) {
	_ = dst[len(rows)-1]
	addend := 0
	if n.unsigned {
		addend = 128
	}
	n.dealers[groupLen/32](&dst[0], &rows[0], len(rows)/panelWidth/groupLen, addend)
}

func (n *narrowVector) multiplyIntegers(p *integerProduct) {
	multipliers, outputs, last := n.multipliers[p.kind()], n.outputs, p.rows-1
	if small := n.smallMultipliers[p.kind()]; p.small && small != nil {
		multipliers, outputs = small, 2*outputs
	} else if multipliers == nil {
		portable{}.multiplyIntegers(p)
		return
	}
	lastScale := (p.groups-1)*p.scales.stride + panelWidth - 1
	_, _ = p.inputs[last*p.inputStride+p.groups*p.groupBytes()-1], p.levels[p.groups*p.GroupLen*panelWidth-1]
	_, _ = p.base.values[last*p.base.stride+panelWidth-1], p.out.values[last*p.out.stride+panelWidth-1]
	_ = p.scales.values[lastScale]
	later := p.later
	if len(later) == 0 {
		later = p.levels[:1]
	}
	row := 0
	for _, m := range multipliers {
		if p.rows-row < m.rows {
			continue
		}
		tiles := (p.rows - row) / m.rows
		for output := 0; output < panelWidth; output += outputs {
			var offsets *float32
			if p.Offsets {
				offsets = &p.offsets.values[:lastScale+1][output]
			}
			m.run(&p.inputs[row*p.inputStride], p.inputStride, &p.levels[output*quadLen],
				&p.scales.values[output], offsets, 4*p.scales.stride,
				&p.base.values[row*p.base.stride+output], 4*p.base.stride, &p.out.values[row*p.out.stride+output], 4*p.out.stride,
				p.groups, tiles, &later[0], len(later)/(tiles*p.groups))
			later = later[:1]
		}
		row += tiles * m.rows
	}
}
