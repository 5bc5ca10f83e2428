package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The routines of the cpu package's logitRoutines, and the constants of stablemath.SumExp2.
const (
	largestSignature = "func(values *float32, count int) (largest, zero float32)"
	termsSignature   = "func(halves *uint32, values *float32, count int, largest, scale float32)"

	termFractionBits = 39
	termLowBits      = 20
)

func (t target) largest() {
	t.begin("largest", largestSignature)
	values, zeros := argument("values"), t.zeros(sumLanes/t.lanes)
	var largest []reg.VecVirtual
	for range zeros {
		largest = append(largest, t.load(at(values, 0)))
	}
	countDown("next", argument("count"), sumLanes, func() {
		for i, zero := range zeros {
			x := t.load(at(values, i*t.vectorSize()))
			build.VMAXPS(x, largest[i], largest[i])
			build.VSUBPS(x, x, x)
			build.VADDPS(x, zero, zero)
		}
		advance(values, sumLanes*floatSize)
	})
	storeResult(t.fold(largest, build.VMAXPS), "largest")
	storeResult(t.fold(zeros, build.VADDPS), "zero")
	end()
}

// sumTerms cuts each term in two, since AVX2 has no conversion to 64 bits.
func (t target) sumTerms() {
	t.begin("sumTerms", termsSignature)
	values, largest, scale, sums := argument("values"), t.floatArgument("largest"), t.floatArgument("scale"), t.zeros(2)
	apply := func(operation func(...operand.Op), a reg.VecVirtual, b operand.Op) reg.VecVirtual {
		result := t.vector()
		operation(b, a, result)
		return result
	}
	add := func(a reg.VecVirtual, b operand.Op) reg.VecVirtual { return apply(build.VADDPS, a, b) }
	subtract := func(a reg.VecVirtual, b operand.Op) reg.VecVirtual { return apply(build.VSUBPS, a, b) }
	times := func(a reg.VecVirtual, b operand.Op) reg.VecVirtual { return apply(build.VMULPS, a, b) }
	t.eachVector([]reg.Register{values}, func() {
		value, bias := t.load(at(values, 0)), t.float(exp2Bias+termFractionBits)
		x := times(subtract(value, largest), scale)
		biased := add(x, bias)
		f := subtract(x, subtract(biased, bias))
		square := times(f, f)
		power := add(times(square, t.float(0x1.41fbbcp-13)), add(times(f, t.float(0x1.5f3e54p-10)), t.float(0x1.3b2d4cp-7)))
		power = add(times(power, square), add(times(f, t.float(0x1.c6aee8p-5)), t.float(0x1.ebfbdcp-3)))
		power = add(add(times(power, square), times(f, t.float(0x1.62e43p-1))), t.float(1))
		build.VPSLLD(operand.U8(23), biased, biased)
		term := times(power, biased)
		t.keepWhere(term, x, atLeast, t.float(-termFractionBits))
		t.keepWhere(term, largest, atLeast, value)

		high := times(term, t.float(1.0/(1<<termLowBits)))
		build.VCVTTPS2DQ(high, high)
		build.VPADDD(high, sums[1], sums[1])
		build.VCVTDQ2PS(high, high)
		build.VFNMADD231PS(t.float(1<<termLowBits), high, term)
		build.VCVTTPS2DQ(term, term)
		build.VPADDD(term, sums[0], sums[0])
	})
	halves := argument("halves")
	build.VMOVUPS(sums[0], at(halves, 0))
	build.VMOVUPS(sums[1], at(halves, sumLanes*floatSize))
	end()
}
