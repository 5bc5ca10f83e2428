package cpu

import (
	"math"

	"github.com/x448/float16"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// portable is the inner loops in plain Go. It is the definition that the assembly must match, bit for bit.
type portable struct{}

func (portable) multiply(p product) {
	for row := range p.rows {
		left := p.left.values[row*p.left.stride:][:p.depth]
		for strip := range panelWidth / stripWidth {
			var chains [stripWidth]float32
			for input, x := range left {
				stablemath.AddProducts(chains[:], x, p.panel.values[strip*p.panel.stride+input*stripWidth:])
			}
			base := p.base.values[row*p.base.stride+strip*stripWidth:]
			out := p.out.values[row*p.out.stride+strip*stripWidth:]
			for lane, chain := range chains {
				out[lane] = base[lane] + chain
			}
		}
	}
}

func (portable) widen(dst *widenedPanel, t tile, scales *groupScales) {
	t.readHeader(scales)
	var weights [panelWidth]float32
	for input := range t.depth {
		t.readWeights(&weights, input, scales)
		copy(dst[widenedIndex(input, 0):], weights[:stripWidth])
		copy(dst[widenedIndex(input, stripWidth):], weights[stripWidth:])
	}
}

func (portable) dot(sums, x []float32, t tile, scales *groupScales) {
	t.readHeader(scales)
	var weights, chains [panelWidth]float32
	for input := range t.depth {
		t.readWeights(&weights, input, scales)
		stablemath.AddProducts(chains[:], x[input], weights[:])
	}
	for output, chain := range &chains {
		sums[output] += chain
	}
}

func (p portable) dotFour(sums strided, x []float32, first tile, tileStride int, scales *[4]groupScales) {
	dotInTurn(p, sums, x, first, tileStride, scales)
}

func (portable) gainsByFour() bool { return false }

func (portable) dotFew(_, _ strided, _ int, _ tile) bool { return false }

func dotInTurn(r routines, sums strided, x []float32, first tile, tileStride int, scales *[4]groupScales) {
	for i := range scales {
		r.dot(sums.fromRow(i).values, x, first.movedBy(i*tileStride), &scales[0])
	}
}

func (t tile) readHeader(scales *groupScales) {
	if t.header == noHeader {
		return
	}
	for group := range t.depth / t.groupLen() {
		for output := range panelWidth {
			for part := range t.parts() {
				index := (group*t.parts()+part)*panelWidth + output
				if t.nested() {
					scales[group][part][output] = fromHalf(t.halves()[part*panelWidth+output]) * float32(t.multipliers()[index])
				} else {
					scales[group][part][output] = fromHalf(t.halves()[index])
				}
			}
			if t.parts() == 1 {
				scales[group][1][output] = scales[group][0][output] * -t.zero
			}
		}
	}
}

// readWeights widens every output's weight for one input.
func (t tile) readWeights(weights *[panelWidth]float32, input int, scales *groupScales) {
	switch t.fields {
	case fieldsF32:
		copy(weights[:], view[float32](t.bytes)[input*panelWidth:])
	case fieldsF16:
		for output, half := range t.halves()[input*panelWidth:][:panelWidth] {
			weights[output] = fromHalf(half)
		}
	case fieldsBF16:
		row := t.halves()[input*panelWidth:][:panelWidth]
		for output := range weights {
			weights[output] = math.Float32frombits(uint32(row[bfloatSlot(output)]) << 16)
		}
	default:
		group := &scales[input/t.groupLen()]
		start := t.fieldStart(input)
		words, shift := view[uint32](t.fieldBytes())[start/32*panelWidth:], start%32
		for output := range weights {
			field := words[output] >> shift
			if shift+t.bits > 32 {
				field |= words[panelWidth+output] << (32 - shift)
			}
			// The product is exact, so it makes no difference whether the addition is fused with it.
			weights[output] = group[0][output]*float32(field&(1<<t.bits-1)) + group[1][output]
		}
	}
}

func fromHalf(bits uint16) float32 { return float16.Frombits(bits).Float32() }

func (portable) weigh(scores []float32, scale float32) (exponent, sum float32) {
	largest := scores[0]
	for _, score := range scores {
		largest = max(largest, score)
	}
	exponent = float32(math.RoundToEven(float64(largest * scale)))
	var lanes laneSum
	for i, score := range scores {
		scores[i] = exp2(stablemath.FMA(score, scale, -exponent))
		lanes[i%kernels.Lanes] += scores[i]
	}
	return exponent, lanes.total()
}

func (portable) merge(total, part []float32, totalFactor, partFactor float32) {
	for i, x := range part {
		total[i] = float32(total[i]*totalFactor) + float32(x*partFactor)
	}
}

func (portable) sumSquares(values []float32) float32 {
	var lanes laneSum
	for i, x := range values {
		lanes[i%kernels.Lanes] += float32(x * x)
	}
	return lanes.total()
}

func (portable) rescale(out, in, weights []float32, scale float32) {
	for i, weight := range weights {
		out[i] = in[i] * scale * weight
	}
}

func (portable) rotate(first, second, cosines, sines []float32) {
	for i, cos := range cosines {
		x, y, sin := first[i], second[i], sines[i]
		first[i] = float32(x*cos) - float32(y*sin)
		second[i] = float32(y*cos) + float32(x*sin)
	}
}

func (portable) gate(gate, up []float32) {
	for i, x := range gate {
		// With e = exp(-|x|), which cannot overflow, SiLU is x/(1+e) above zero and x×e/(1+e) below.
		e := exp2(float32(math.Float32frombits(math.Float32bits(x)|signBit) * math.Log2E))
		numerator := x * e
		if x > numerator {
			numerator = x
		}
		gate[i] = numerator / (1 + e) * up[i]
	}
}

const (
	signBit = 1 << 31
	// Adding roundingBias to a small float32 leaves no bits for a fraction, and so rounds it to a whole number.
	roundingBias = 0x1.8p23
	// exp2Bias also leaves that number in the low bits as a float32 exponent, ready to be shifted into place.
	exp2Bias = roundingBias + 127
	// Below exp2Cutoff, exp2 gives 0. Such weights cannot affect a sum, and their products would often be subnormal,
	// which some processors handle slowly.
	exp2Cutoff = -64
)

// exp2 returns 2^x, for x below 127, with a relative error under 3e-7.
func exp2(x float32) float32 {
	if x < exp2Cutoff {
		return 0
	}
	biased := x + exp2Bias
	fraction := x - (biased - exp2Bias)
	// The polynomial with the least relative error on [-1/2, 1/2] among those that give exactly 1 at 0.
	power := float32(0x1.5bba14p-10)
	for _, coefficient := range [...]float32{0x1.3cea88p-7, 0x1.c6b752p-5, 0x1.ebf9bcp-3, 0x1.62e42ap-1, 1} {
		power = stablemath.FMA(power, fraction, coefficient)
	}
	return float32(power * math.Float32frombits(math.Float32bits(biased)<<23))
}
