package cpu

import (
	"math/rand/v2"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

func probeRounding(r routines) []float32 {
	halves, bfloats := noise(48, 7e4), noise(48, 1)
	r.round(halves, halves, kernels.Float16)
	r.round(bfloats, bfloats, kernels.BFloat16)
	return slices.Concat(halves, bfloats)
}

// probeIntegers takes types that between them use every unpacker, dealer and kind of multiplier.
func probeIntegers(r routines) (results []float32) {
	const rows = 11 // uses the largest register tiles, and the others
	for _, weightType := range []*quant.Type{quant.Q8_0, quant.Q5_1, quant.Q4_K, quant.Q6_K, quant.IQ4_NL, quant.IQ4_XS, quant.Q2_K} {
		l, depth := integerLayoutOf(weightType), weightType.BlockLen()
		stored, source := make([]byte, 2*depth*panelWidth), rand.NewPCG(1, 2)
		for i := range stored {
			stored[i] = byte(source.Uint64())
		}
		out, numbers := strided{noise(rows*panelWidth, 1), panelWidth}, noise(2*depth+panelWidth, 1)
		p := integerProduct{
			integerLayout: l, rows: rows, groups: depth / l.GroupLen, inputs: make([]byte, rows*4*depth), inputStride: 4 * depth,
			scales: strided{numbers, panelWidth}, offsets: strided{numbers[1:], panelWidth}, base: out, out: out,
		}
		for row, inputs := range slices.Collect(slices.Chunk(noise(rows*depth, 3), depth)) {
			r.toIntegers(p.inputs[row*p.inputStride:], inputs, l)
		}
		if levels, e := new(levelPanel), tunedEncodings[weightType]; e != nil {
			p.levels = r.unpackLevels(levels, tile{e, depth, stored}, new(groupScales))
		} else {
			r.dealLevels(levels, stored[:depth*panelWidth], l.GroupLen)
			p.levels = levels[:]
		}
		r.multiplyIntegers(&p)
		results = append(results, out.values...)
	}
	return results
}
