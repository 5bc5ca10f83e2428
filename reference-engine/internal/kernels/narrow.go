package kernels

import "github.com/inferdiff/inferdiff/reference-engine/internal/quant"

// Narrower lets a control's linear layers compute in the narrow format of their inputs, which is quicker.
type Narrower interface {
	// Narrow rounds src to the NarrowFormat of a type of weights, which must have one. The result is only good as the
	// input of Linear with such weights, and lives in room, which has the shape of src and is not src.
	//
	// Linear multiplies the int8 formats as integers: the README gives the arithmetic. Bfloat16 gives the bits that Round would.
	Narrow(room, src Buffer, weights *quant.Type) Buffer
}

// NarrowFormat returns the format in which Narrow gives such weights their input, or Float32 if it cannot.
func NarrowFormat(weights *quant.Type) Format {
	switch _, whole := weights.Integers(); {
	case weights == quant.BF16:
		return BFloat16
	case !whole:
		return Float32
	case weights.Activations() == quant.Int8Block256:
		return Int8Block256
	}
	return Int8Block32
}
