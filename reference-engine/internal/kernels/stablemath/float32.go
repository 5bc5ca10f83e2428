package stablemath

import "math"

// FMA returns a*b + c rounded once, as a fused multiply-add instruction gives it.
func FMA(a, b, c float32) float32 {
	product := float64(a) * float64(b) // exact, so fusing it into the sum changes nothing
	sum := product + float64(c)
	if !mayBeHalfWay(sum) {
		return float32(sum)
	}
	// Recover what the sum lost (Knuth's two-sum), and step off the half-way point towards it.
	fromC := sum - product
	lost := (product - (sum - fromC)) + (float64(c) - fromC)
	bits := math.Float64bits(sum)
	switch {
	case lost == 0 || math.IsNaN(lost):
	case (lost > 0) == (sum > 0):
		bits++
	default:
		bits--
	}
	return float32(math.Float64frombits(bits))
}

// mayBeHalfWay reports whether rounding to float64 first could have misled. It can only when it lands half-way between
// two float32 values, and those points, subnormal ones included, all end in 28 zero bits.
func mayBeHalfWay(sum float64) bool { return math.Float64bits(sum)<<36 == 0 }

// AddProducts sets each sum to FMA(a, b[i], sum), without the cost of a call for each.
func AddProducts(sums []float32, a float32, b []float32) {
	wide := float64(a)
	for i, weight := range b[:len(sums)] {
		if sum := wide*float64(weight) + float64(sums[i]); mayBeHalfWay(sum) {
			sums[i] = FMA(a, weight, sums[i])
		} else {
			sums[i] = float32(sum)
		}
	}
}

// RoundBF16 returns the bfloat16 value nearest to x, with ties to even.
func RoundBF16(x float32) float32 {
	if math.IsNaN(float64(x)) {
		return x
	}
	bits := math.Float32bits(x)
	return math.Float32frombits((bits + 0x7fff + bits>>16&1) &^ 0xffff)
}

// SumExp2 returns Σ 2^((value - largest) × scale) over those of at most 2^24 values that are not above largest.
// Each term is computed in float32 and cut to a multiple of 2^-39. They are added as integers, so a device that has no
// float64 can reach the same sum, in any order.
func SumExp2(values []float32, largest, scale float32) float64 {
	return TotalOfTerms(SumTerms(values, largest, scale))
}

const fractionBits = 39

// TotalOfTerms returns the number that a result of SumTerms, or a sum of several, stands for.
func TotalOfTerms(sum uint64) float64 { return float64(float64(sum) / (1 << fractionBits)) }

// SumTerms is SumExp2 as an integer.
func SumTerms(values []float32, largest, scale float32) uint64 {
	// Adding bias rounds to a whole number, and leaves in the low bits the exponent of 2^(that + fractionBits).
	const bias = 0x1.8p23 + 127 + fractionBits
	var sum uint64
	for _, value := range values {
		if x := float32((value - largest) * scale); x >= -fractionBits && value <= largest {
			biased := x + bias
			f := x - (biased - bias)
			// The polynomial nearest to 2^f on [-1/2, 1/2], in pairs of terms that the processor can overlap.
			square := f * f
			power := float32(0x1.41fbbcp-13*square) + (float32(0x1.5f3e54p-10*f) + 0x1.3b2d4cp-7)
			power = float32(power*square) + (float32(0x1.c6aee8p-5*f) + 0x1.ebfbdcp-3)
			power = float32(power*square) + float32(0x1.62e43p-1*f) + 1
			sum += uint64(int64(power * math.Float32frombits(math.Float32bits(biased)<<23)))
		}
	}
	return sum
}

// RoundF16 returns the float16 value nearest to x, with ties to even.
func RoundF16(x float32) float32 {
	const signBit, exponentBits, smallestNormal = 1 << 31, 0x7f800000, (127 - 14) << 23
	bits := math.Float32bits(x)
	size := math.Float32frombits(bits &^ signBit)
	if size >= 65520 {
		return math.Float32frombits(bits&signBit | exponentBits)
	}
	// Adding a number 2^13 times larger pushes out the 13 bits that float16 lacks.
	larger := math.Float32frombits(max(bits&exponentBits, smallestNormal) + 13<<23)
	return math.Float32frombits(math.Float32bits(size+larger-larger) | bits&signBit)
}

// RoundF8 returns the E4M3 value nearest to x, with ties to even. It does not stop at 448, which servers' scales keep values under.
func RoundF8(x float32) float32 {
	const signBit, exponentBits, smallestNormal = 1 << 31, 0x7f800000, (127 - 6) << 23
	bits := math.Float32bits(x)
	size := math.Float32frombits(bits &^ signBit)
	if !(size < 0x1p100) { // larger would overflow
		return x
	}
	larger := math.Float32frombits(max(bits&exponentBits, smallestNormal) + 20<<23)
	return math.Float32frombits(math.Float32bits(size+larger-larger) | bits&signBit)
}
