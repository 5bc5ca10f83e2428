package pass

import (
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/quant"
)

// Precision says which format each kind of value is rounded to. The zero value rounds nothing.
type Precision struct {
	LinearInput, LinearOutput, Residual, Cache, Query kernels.Format
	// QuantizedInput is the input of a layer whose weights are in Variant.Quantized.
	QuantizedInput kernels.Format
	// DeclaredInputs quantizes the input of a layer whose checkpoint says how, in place of LinearInput.
	DeclaredInputs bool
	// Hadamard spreads each head's outliers before keys and values are rounded, as llama.cpp does.
	Hadamard bool
}

// inputFor returns the format in which the given weights receive their input.
func (p Precision) inputFor(weights kernels.Matrix) kernels.Format {
	if p.LinearInput == kernels.Int8Block32 && weights.Type().Activations() == quant.Int8Block256 {
		return kernels.Int8Block256
	}
	return p.LinearInput
}

// hadamardSizes returns the runs of keys and of values that are transformed, or 0 for none.
func (p Precision) hadamardSizes(headSize int) (key, value int) {
	const unit = 64
	if !p.Hadamard || headSize%unit != 0 {
		return 0, 0
	}
	return headSize & -headSize, unit // the largest power of two that divides it
}
