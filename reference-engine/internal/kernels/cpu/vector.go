//go:build amd64 || arm64

package cpu

import (
	"unsafe"

	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

const cacheLine = 64

// vector calls the assembly routines of one instruction set. Assembly checks no bounds, so these methods do.
type vector struct {
	*narrowVector

	multipliers   []multiplier // most rows first, ending with one row
	stepsPerFetch int          // of later
	headers       [headerKinds]func(scales *float32, header *byte, groups int, negatedZero float32)
	wideners      [fieldKinds]func(dst *float32, fields *byte, scales *float32, groups int)
	dots          [fieldKinds]func(sums, x *float32, fields *byte, scales *float32, groups int)
	fourDots      [fieldKinds]fourDot       // may be nil
	fewDots       [fieldKinds][]fewDot      // from two rows on
	expanders     [6]expander               // from one bit on
	rowWideners   [quant.Float32]rowWidener // from quant.Uint8 on
	rowDots       [quant.Float8]rowDot
	weigher       func(scores *float32, count int, scale float32) (exponent, sum float32)
	merger        func(total, part *float32, count int, totalFactor, partFactor float32)
	gater         func(gate, up *float32, count int)
	// These take only multiples of stripWidth, as real models have. Other lengths go to the portable code.
	squarer  func(values *float32, count int) (sum float32)
	rescaler func(out, in, weights *float32, count int, scale float32)
	rotator  func(first, second, cosines, sines *float32, count int)

	deltaStepper, deltaStepperBF16 deltaStepper

	columnRoutines *columnRoutines
	logitRoutines  logitRoutines
}

func (v *vector) columns() *columnRoutines { return v.columnRoutines }
func (v *vector) logits() logitRoutines    { return v.logitRoutines }

type expander func(dst, planes, levels *byte, runs int)

// In these, strides count bytes.
type (
	rowWidener func(dst *float32, rowStride, stripStride int,
		numbers *byte, groups, groupLen int, scales *float32, scaleStride int, offsets *float32, offsetStride int)
	fourDot func(sums, x *float32, fields *byte, scales *float32, groups, sumsStride, fieldsStride int)
	fewDot  func(sums, x *float32, fields *byte, groups, sumsStride, xStride int)
	rowDot  func(sums, x *float32,
		numbers *byte, groups, groupLen int, scales *float32, scaleStride int, offsets *float32, offsetStride int)
)

// multiplier computes a number of consecutive register tiles, each of so many rows and strips.
type multiplier struct {
	rows, strips int
	run          func(left *float32, leftStride int, panel, upcoming *float32, panelStride int,
		base *float32, baseStride int, out *float32, outStride, depth, tiles int, later *byte, laterStep int)
}

func (v *vector) multiply(p product) {
	last := p.rows - 1
	_ = p.left.values[last*p.left.stride+p.depth-1]
	_ = p.panel.values[p.panel.stride+p.depth*stripWidth-1]
	_ = p.base.values[last*p.base.stride+panelWidth-1]
	_ = p.out.values[last*p.out.stride+panelWidth-1]
	if p.upcoming == nil {
		p.upcoming = p.panel.values
	}
	row := 0
	for _, m := range v.multipliers {
		if p.rows-row < m.rows {
			continue
		}
		tiles := (p.rows - row) / m.rows
		for strip := 0; strip < panelWidth/stripWidth; strip += m.strips {
			// The first tiles fetch p.later as slowly as they can, but no more than a cache line at a time.
			later, step := (*byte)(unsafe.Pointer(&p.panel.values[0])), 0
			if fetches := tiles * p.depth / v.stepsPerFetch; len(p.later) > 0 && fetches > 0 {
				later, step = &p.later[0], min(cacheLine, divideUp(len(p.later), fetches))
				p.later = p.later[min(len(p.later), step*fetches):]
			}
			m.run(&p.left.values[row*p.left.stride], p.left.stride,
				&p.panel.values[strip*p.panel.stride], &p.upcoming[strip*p.panel.stride], p.panel.stride,
				&p.base.values[row*p.base.stride+strip*stripWidth], p.base.stride,
				&p.out.values[row*p.out.stride+strip*stripWidth], p.out.stride, p.depth, tiles, later, step)
		}
		row += tiles * m.rows
	}
}

// open decodes the tile's header into scales, and returns its fields and its number of groups.
func (v *vector) open(t tile, scales *groupScales) (fields *byte, groups int) {
	_ = t.bytes[t.tileBytes(t.depth)-1]
	if t.header == noHeader {
		return &t.bytes[0], t.depth
	}
	groups = t.depth / t.groupLen()
	v.headers[t.header](&scales[0][0][0], &t.bytes[0], groups, -t.zero)
	return &t.fieldBytes()[0], groups
}

func (v *vector) widen(dst *widenedPanel, t tile, scales *groupScales) {
	fields, groups := v.open(t, scales)
	v.wideners[t.fields](&dst[0], fields, &scales[0][0][0], groups)
}

func (v *vector) dot(sums, x []float32, t tile, scales *groupScales) {
	_, _ = sums[panelWidth-1], x[t.depth-1]
	fields, groups := v.open(t, scales)
	v.dots[t.fields](&sums[0], &x[0], fields, &scales[0][0][0], groups)
}

func (v *vector) gainsByFour() bool { return v.fourDots[fieldsF32] != nil }

func (v *vector) dotFour(sums strided, x []float32, first tile, tileStride int, scales *[4]groupScales) {
	run := v.fourDots[first.fields]
	if run == nil {
		dotInTurn(v, sums, x, first, tileStride, scales)
		return
	}
	header, groups := first.headerBytes(first.depth), first.depth/first.groupLen()
	_, _, _ = sums.values[3*sums.stride+panelWidth-1], x[first.depth-1], first.bytes[3*tileStride+header+first.depth*first.bits*panelWidth/8-1]
	for i := 0; header > 0 && i < len(scales); i++ {
		v.headers[first.header](&scales[i][0][0][0], &first.bytes[i*tileStride], groups, -first.zero)
	}
	run(&sums.values[0], &x[0], &first.bytes[header], &scales[0][0][0][0], groups, 4*sums.stride, tileStride)
}

func (v *vector) dotFew(sums, x strided, rows int, t tile) bool {
	runs := v.fewDots[t.fields]
	if rows < 2 || rows-2 >= len(runs) {
		return false
	}
	_, _, _ = sums.values[(rows-1)*sums.stride+panelWidth-1], x.values[(rows-1)*x.stride+t.depth-1], t.bytes[t.tileBytes(t.depth)-1]
	runs[rows-2](&sums.values[0], &x.values[0], &t.bytes[0], t.depth, 4*sums.stride, 4*x.stride)
	return true
}

func (v *vector) expand(dst, planes []byte, bits int, levels *levelTable) {
	runs := len(dst) / (runLen * panelWidth)
	_ = planes[runs*bits*panelWidth-1]
	v.expanders[bits-1](&dst[0], &planes[0], &levels[0], runs)
}

// last returns the index of the last row.
func (r *scaledRows) last() int {
	rows := r.groups * r.groupLen
	_ = r.bytes[rows*panelWidth*r.number.Size()-1]
	_ = r.scales.values[(r.groups-1)*r.scales.stride+panelWidth-1]
	_ = r.offsets.values[(r.groups-1)*r.offsets.stride+panelWidth-1]
	return rows - 1
}

func (v *vector) widenRows(dst rowsOut, r scaledRows) {
	_ = dst.values[r.last()*dst.rowStride+dst.stripStride+stripWidth-1]
	v.rowWideners[r.number-quant.Uint8](&dst.values[0], 4*dst.rowStride, 4*dst.stripStride,
		&r.bytes[0], r.groups, r.groupLen, &r.scales.values[0], 4*r.scales.stride, &r.offsets.values[0], 4*r.offsets.stride)
}

func (v *vector) dotRows(sums, x []float32, r scaledRows) {
	_, _ = sums[panelWidth-1], x[r.last()]
	v.rowDots[r.number-quant.Uint8](&sums[0], &x[0],
		&r.bytes[0], r.groups, r.groupLen, &r.scales.values[0], 4*r.scales.stride, &r.offsets.values[0], 4*r.offsets.stride)
}

func (v *vector) weigh(scores []float32, scale float32) (exponent, sum float32) {
	return v.weigher(&scores[0], len(scores), scale)
}

func (v *vector) merge(total, part []float32, totalFactor, partFactor float32) {
	_ = part[len(total)-1]
	v.merger(&total[0], &part[0], len(total), totalFactor, partFactor)
}

func (v *vector) gate(gate, up []float32) {
	_ = up[len(gate)-1]
	v.gater(&gate[0], &up[0], len(gate))
}

func (v *vector) sumSquares(values []float32) float32 {
	if len(values)%stripWidth != 0 {
		return portable{}.sumSquares(values)
	}
	return v.squarer(&values[0], len(values))
}

func (v *vector) rescale(out, in, weights []float32, scale float32) {
	if len(weights)%stripWidth != 0 {
		portable{}.rescale(out, in, weights, scale)
		return
	}
	_, _ = out[len(weights)-1], in[len(weights)-1]
	v.rescaler(&out[0], &in[0], &weights[0], len(weights), scale)
}

func (v *vector) rotate(first, second, cosines, sines []float32) {
	if len(cosines)%stripWidth != 0 {
		portable{}.rotate(first, second, cosines, sines)
		return
	}
	last := len(cosines) - 1
	_, _, _ = first[last], second[last], sines[last]
	v.rotator(&first[0], &second[0], &cosines[0], &sines[0], len(cosines))
}
