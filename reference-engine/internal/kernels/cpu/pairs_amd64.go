package cpu

import (
	"slices"

	features "golang.org/x/sys/cpu"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// pairsAVX512 needs an instruction that is only known to be quick on AMD's processors. Intel's that have it have AMX.
type pairsAVX512 struct{}

func hasQuickPairs() bool { return features.X86.HasAVX512BF16 && !features.X86.HasAMXBF16 }

// agrees reports whether the processor rounds after each product of a pair, and in the order that Intel describes.
func (r pairsAVX512) agrees() bool {
	const rows, depth = 17, pairRun // uses every size of register tile
	t := tile{encodings()[quant.BF16], depth, make([]byte, 2*depth*panelWidth)}
	for i, weight := range noise(depth*panelWidth, 1) {
		t.halves()[i] = view[uint16](bytesOf([]float32{weight * weight * weight}))[1]
	}
	widened, inputs, want, got := new(widenedPanel), noise(rows*depth, 1), noise(rows*panelWidth, 1), noise(rows*panelWidth, 1)
	roundRow(inputs, inputs, kernels.BFloat16)
	p := product{rows: rows, depth: depth, left: strided{inputs, depth}, panel: strided{widened[:], widenedStripStride}}
	portable{}.widen(widened, t, nil)
	p.base, p.out = strided{want, panelWidth}, strided{want, panelWidth}
	portable{}.multiply(p)

	r.pairInputs(inputs)
	r.pairWeights(widened, t)
	p.depth, p.left.stride, p.base.values, p.out.values = depth/2, depth/2, got, got
	r.multiplyPairs(&p)
	return slices.Equal(got, want)
}

// The routines return the least of each value's bits, without the sign, doubled, and less 2, which wraps for a zero.
func exponentOf(least uint16) leastExponent { return leastExponent((int(least) + 2) >> 8) }

func (pairsAVX512) pairInputs(values []float32) leastExponent {
	return exponentOf(pairInputsAVX512(&values[0], len(values)))
}

func (pairsAVX512) pairWeights(dst *widenedPanel, t tile) leastExponent {
	_ = t.bytes[t.tileBytes(t.depth)-1]
	return exponentOf(pairWeightsAVX512(&dst[0], &t.bytes[0], t.depth))
}

func (pairsAVX512) multiplyPairs(p *product) {
	last, later := p.rows-1, p.later
	_, _ = p.left.values[last*p.left.stride+p.depth-1], p.panel.values[p.depth*panelWidth-1]
	_, _ = p.base.values[last*p.base.stride+panelWidth-1], p.out.values[last*p.out.stride+panelWidth-1]
	if len(later) == 0 {
		later = bytesOf(p.panel.values)[:1]
	}
	row := 0
	for _, m := range pairMultipliers {
		if tiles := (p.rows - row) / m.rows; tiles > 0 {
			const stepsPerFetch = 4
			m.run(&p.left.values[row*p.left.stride], 4*p.left.stride, &p.panel.values[0], &p.base.values[row*p.base.stride], 4*p.base.stride,
				&p.out.values[row*p.out.stride], 4*p.out.stride, p.depth, tiles, &later[0], len(later)*stepsPerFetch/(tiles*p.depth))
			row, later = row+tiles*m.rows, later[:1]
		}
	}
}

var pairMultipliers = []struct {
	rows int
	run  func(left *float32, leftStride int, panel, base *float32, baseStride int, out *float32, outStride, depth, tiles int, later *byte, laterStep int)
}{{12, multiplyPairs12AVX512}, {4, multiplyPairs4AVX512}, {1, multiplyPairs1AVX512}}
