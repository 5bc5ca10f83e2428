package grammar

import (
	"math"
	"math/big"
	"strings"
)

// maxDigits bounds both sides of the point, so that a number ends.
const maxDigits = 20

// Bound is one end of a range.
type Bound struct {
	Value     *big.Rat
	Exclusive bool
}

// number is a JSON number being read. It counts in units of its last possible digit, so its range is exact.
type number struct {
	places            int      // digits allowed after the point
	lowest, highest   *big.Int // in units
	exponent          bool     // may have one
	negative, pointed bool
	whole, fraction   string // the digits so far
}

// Number matches a JSON number within all the bounds, or returns nil if there is none. One with bounds has no exponent.
func Number(integer bool, lower, upper []Bound) Rule {
	n := number{exponent: !integer && len(lower)+len(upper) == 0}
	n.highest = big.NewInt(math.MaxInt64) // Clients decode integers as int64.
	if !integer {
		n.places, n.highest = maxDigits, padded("", '9', 2*maxDigits)
	}
	n.lowest = new(big.Int).Neg(n.highest)
	for _, bound := range upper {
		if most := n.unitsUnder(bound); most.Cmp(n.highest) < 0 {
			n.highest = most
		}
	}
	for _, bound := range lower {
		least := n.unitsUnder(Bound{new(big.Rat).Neg(bound.Value), bound.Exclusive})
		if least.Neg(least).Cmp(n.lowest) > 0 {
			n.lowest = least
		}
	}
	if n.lowest.Cmp(n.highest) > 0 {
		return nil
	}
	return n
}

// unitsUnder returns the most units that an upper bound allows.
func (n number) unitsUnder(bound Bound) *big.Int {
	scaled := new(big.Int).Mul(bound.Value.Num(), padded("1", '0', n.places))
	units, remainder := new(big.Int).DivMod(scaled, bound.Value.Denom(), new(big.Int))
	if bound.Exclusive && remainder.Sign() == 0 {
		units.Sub(units, big.NewInt(1))
	}
	return units
}

// exponent has at most two digits, so that the number fits a float64.
var exponent = Sequence{Choice{AnyOf("+-"), Sequence{}}, span{'0', '9'}, Choice{span{'0', '9'}, Sequence{}}}

func (n number) step(b byte, rest *stack, out *State) {
	digit := '0' <= b && b <= '9'
	switch {
	case b == '-' && !n.negative && n.whole == "":
		n.negative = true
	case digit && !n.pointed && n.whole != "0" && len(n.whole) < maxDigits:
		n.whole += string(rune(b))
	case digit && n.pointed && len(n.fraction) < n.places:
		n.fraction += string(rune(b))
	case b == '.' && !n.pointed && n.whole != "" && n.places > 0:
		n.pointed = true
	case (b == 'e' || b == 'E') && n.exponent && n.optional():
		out.add(rest.push(exponent))
		return
	default:
		return
	}
	if n.canFinish() {
		out.add(rest.push(n))
	}
}

func (n number) optional() bool {
	if n.whole == "" || n.pointed && n.fraction == "" {
		return false
	}
	units := padded(n.whole+n.fraction, '0', n.places-len(n.fraction))
	return n.reaches(units, units)
}

// canFinish tries each number of digits that may still come before the point.
func (n number) canFinish() bool {
	most := maxDigits - len(n.whole)
	if n.pointed || n.whole == "0" {
		most = 0
	}
	for more := range most + 1 {
		digits, unknown := n.whole+n.fraction, more+n.places-len(n.fraction)
		if n.reaches(padded(digits, '0', unknown), padded(digits, '9', unknown)) {
			return true
		}
	}
	return false
}

// reaches reports whether some magnitude from least to most is in range. Minus zero never is.
func (n number) reaches(least, most *big.Int) bool {
	if !n.negative {
		return least.Cmp(n.highest) <= 0 && most.Cmp(n.lowest) >= 0
	}
	return most.Sign() > 0 && n.lowest.Sign() < 0 &&
		new(big.Int).Neg(most).Cmp(n.highest) <= 0 && new(big.Int).Neg(least).Cmp(n.lowest) >= 0
}

// padded returns the integer that has count of a digit after the given ones.
func padded(digits string, digit rune, count int) *big.Int {
	value, _ := new(big.Int).SetString("0"+digits+strings.Repeat(string(digit), count), 10)
	return value
}
