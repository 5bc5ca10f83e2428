package model

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
)

// Rounding selects exact arithmetic or a fidelity control. A control adds the rounding that a healthy server is
// allowed, so its distance from the exact result shows how much noise to expect from such a server.
type Rounding int

const (
	// Exact keeps every value in float32.
	Exact Rounding = iota
	// Int8 imitates llama.cpp on quantized weights: the input of each linear layer is rounded to int8, in blocks as
	// long as the weights' own (32, or 256 for K-quants), and keys and values to float16.
	Int8
	// BF16 imitates a bfloat16 GPU server: the input and output of each linear layer, the residual stream, keys and
	// values are rounded to bfloat16.
	BF16
)

// precision says which format each kind of value is rounded to. The zero value rounds nothing.
type precision struct {
	linearInput, linearOutput, residual, cache, query kernels.Format
	quantizedInput                                    kernels.Format // of a layer whose weights the Mode rounds
	keySpread, valueSpread                            int            // the sizes of Hadamard transforms around the cache; 0 for none
}

func (r Rounding) precision() (p precision, known bool) {
	switch r {
	case Exact:
		return precision{}, true
	case Int8:
		return precision{linearInput: kernels.Int8Block32, cache: kernels.Float16}, true
	case BF16:
		return precision{linearInput: kernels.BFloat16, linearOutput: kernels.BFloat16, residual: kernels.BFloat16, cache: kernels.BFloat16}, true
	}
	return precision{}, false
}

// inputFor returns the format in which the given weights receive their input.
func (p precision) inputFor(weights kernels.Matrix) kernels.Format {
	if p.linearInput == kernels.Int8Block32 && weights.Type().BlockLen() == 256 {
		return kernels.Int8Block256
	}
	return p.linearInput
}
