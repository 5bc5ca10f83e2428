package kernels

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant"

// InputQuantizer imitates the servers that multiply quantized weights by quantized activations.
type InputQuantizer interface {
	// Quantize sets dst, which must not be src, to the values that src has once it is quantized. A group's length must
	// divide 256, or be 0. The README gives the arithmetic.
	Quantize(dst, src Buffer, input quant.Input)
}
