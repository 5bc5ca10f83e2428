package kernels

import "cmp"

// Rowwise are the operations that rearrange or reshape the values within each row.
type Rowwise interface {
	// Copy copies runs of each row of src to that row of dst, another buffer.
	Copy(dst, src Buffer, runs Runs)
	// Gate sets gate to activation(gate) × up, and may overwrite up.
	Gate(gate, up Buffer, activation Activation)
	// NormalizeBare is Normalize with weights of 1, for runs of size values.
	NormalizeBare(out, in Buffer, size int, epsilon float32)
	// Rotate applies RoPE to angles.Width() values from offset on in each head of x. A row of angles holds the cosines
	// and then the sines for that row of x. Element i pairs with element i + width/2, and each product is rounded.
	Rotate(x, angles Buffer, headSize, offset int)
	// SoftCap sets x to limit × tanh(x / limit): (1 − e) / (1 + e) × limit with the sign of x, where e is
	// exp2(−|x| × SoftCapRate(limit)).
	SoftCap(x Buffer, limit float32)
}

// Runs places Count runs of Len values. Run i goes from column From + i × FromStep to column To + i × ToStep.
type Runs struct {
	Count, Len     int // a Count of 0 is 1
	From, FromStep int
	To, ToStep     int
}

// Activation is the function in a gate. The zero value is SiLU.
//
// Every curve but Sigmoid is x × sigmoid(k × x), and is computed as SiLU(k × x) × ((up + UpOffset) / k).
type Activation struct {
	Curve Curve
	// Limit first caps the gate from above, and up from both sides, unless it is 0.
	Limit float32
	// Slope is SiLU's k; 0 is 1.
	Slope    float32
	UpOffset float32
}

// Curve is the shape of an Activation.
type Curve int

// The curves.
const (
	SiLU    Curve = iota
	GELU          // the approximation by tanh
	Sigmoid       // takes none of an Activation's other settings
)

// Coefficients returns the terms of k = constant + quadratic × x².
func (a Activation) Coefficients() (constant, quadratic float32) {
	if a.Curve == GELU {
		const twiceRootOfTwoOverPi = 1.5957691216057308
		return twiceRootOfTwoOverPi, twiceRootOfTwoOverPi * 0.044715
	}
	return cmp.Or(a.Slope, 1), 0
}

// SoftCapRate is 2 log₂e / limit.
func SoftCapRate(limit float32) float32 { return 0x1.715476p1 / limit }
