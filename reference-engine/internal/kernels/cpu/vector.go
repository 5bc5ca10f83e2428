//go:build amd64 || arm64

package cpu

import "unsafe"

// vector calls the assembly routines of one instruction set. Assembly checks no bounds, so these methods do.
type vector struct {
	multipliers []multiplier // most rows first, ending with one row
	headers     [headerKinds]func(scales *float32, header *byte, groups int, negatedZero float32)
	wideners    [fieldKinds]func(dst *float32, fields *byte, scales *float32, groups int)
	dots        [fieldKinds]func(sums, x *float32, fields *byte, scales *float32, groups int)
	weigher     func(scores *float32, count int, scale float32) (exponent, sum float32)
	merger      func(total, part *float32, count int, totalFactor, partFactor float32)
	gater       func(gate, up *float32, count int)
	// These take only multiples of stripWidth, as real models have. Other lengths go to the portable code.
	squarer  func(values *float32, count int) (sum float32)
	rescaler func(out, in, weights *float32, count int, scale float32)
	rotator  func(first, second, cosines, sines *float32, count int)

	deltaStepper, deltaStepperBF16 deltaStepper
}

// multiplier computes a number of consecutive register tiles, each of so many rows and strips.
type multiplier struct {
	rows, strips int
	run          func(left *float32, leftStride int, panel, upcoming *float32, panelStride int,
		base *float32, baseStride int, out *float32, outStride, depth, tiles int, later *byte)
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
	later := (*byte)(unsafe.Pointer(&p.panel.values[0]))
	if len(p.later) > 0 {
		later = &p.later[0]
	}
	row := 0
	for _, m := range v.multipliers {
		if p.rows-row < m.rows {
			continue
		}
		tiles := (p.rows - row) / m.rows
		for strip := 0; strip < panelWidth/stripWidth; strip += m.strips {
			m.run(&p.left.values[row*p.left.stride], p.left.stride,
				&p.panel.values[strip*p.panel.stride], &p.upcoming[strip*p.panel.stride], p.panel.stride,
				&p.base.values[row*p.base.stride+strip*stripWidth], p.base.stride,
				&p.out.values[row*p.out.stride+strip*stripWidth], p.out.stride, p.depth, tiles, later)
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
