package model

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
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
	// Activations is BF16, but quantizes the inputs of linear layers, and the cache, as the checkpoint tells servers to.
	Activations
)

var precisions = map[Rounding]pass.Precision{
	Exact: {},
	Int8:  {LinearInput: kernels.Int8Block32, Cache: kernels.Float16},
	BF16:  {LinearInput: kernels.BFloat16, LinearOutput: kernels.BFloat16, Residual: kernels.BFloat16, Cache: kernels.BFloat16},
	Activations: {
		LinearInput: kernels.BFloat16, LinearOutput: kernels.BFloat16, Residual: kernels.BFloat16, Cache: kernels.BFloat16, DeclaredInputs: true,
	},
}

// QuantizesActivations reports whether the Rounding of that name differs from BF16.
func (m *Model) QuantizesActivations() bool { return m.network.QuantizesActivations }
