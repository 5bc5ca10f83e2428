package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	roundToEven = operand.U8(0)
	notLessThan = operand.U8(0x15) // true for NaN
	atLeast     = operand.U8(0x1d) // false for NaN
)

// exp2 loads its constants, and returns an emitter of the cpu package's exp2.
func (t target) exp2() func(x reg.VecVirtual) reg.VecVirtual {
	bias, cutoff := t.load(t.float(exp2Bias)), t.load(t.float(exp2Cutoff))
	highest := t.float(exp2Highest)
	var coefficients []reg.VecVirtual
	for _, coefficient := range exp2Coefficients() {
		coefficients = append(coefficients, t.load(t.float(coefficient)))
	}
	return func(x reg.VecVirtual) reg.VecVirtual {
		biased, fraction := t.vector(), t.vector()
		build.VADDPS(bias, x, biased)
		build.VSUBPS(bias, biased, fraction)
		build.VSUBPS(fraction, x, fraction)
		power := t.load(highest)
		for _, coefficient := range coefficients {
			build.VFMADD213PS(coefficient, fraction, power)
		}
		build.VPSLLD(operand.U8(23), biased, biased)
		if t.wide() {
			keep := build.K()
			build.VCMPPS(notLessThan, cutoff, x, keep)
			build.VMULPS_Z(biased, power, keep, power)
		} else {
			keep := t.vector()
			build.VCMPPS(notLessThan, cutoff, x, keep)
			build.VMULPS(biased, power, power)
			build.VANDPS(keep, power, power)
		}
		return power
	}
}

// keepWhere clears the lanes of value in which the comparison of x with limit fails.
func (t target) keepWhere(value, x reg.VecVirtual, comparison operand.U8, limit operand.Op) {
	if t.wide() {
		keep := build.K()
		build.VCMPPS(comparison, limit, x, keep)
		build.VMOVAPS_Z(value, keep, value)
		return
	}
	keep := t.vector()
	build.VCMPPS(comparison, limit, x, keep)
	build.VANDPS(keep, value, value)
}

// fold combines 16 lanes by halves, and returns a register with the result in its lowest lane.
func (t target) fold(lanes []reg.VecVirtual, combine func(...operand.Op)) reg.VecVirtual {
	eight, four, upper := build.YMM(), build.XMM(), build.XMM()
	if t.wide() {
		build.VEXTRACTF32X8(operand.U8(1), lanes[0], eight)
		combine(eight, lanes[0].AsY(), eight)
	} else {
		combine(lanes[1], lanes[0], eight)
	}
	build.VEXTRACTF128(operand.U8(1), eight, four)
	combine(four, eight.AsX(), four)
	build.VMOVHLPS(four, four, upper)
	combine(upper, four, four)
	build.VMOVSHDUP(four, upper)
	combine(upper, four, four)
	return four
}

func (t target) weigh() {
	t.begin("weigh", weighSignature)
	vectors, scale := sumLanes/t.lanes, t.floatArgument("scale")

	scores, largest := argument("scores"), make([]reg.VecVirtual, vectors)
	for i := range largest {
		largest[i] = t.load(at(scores, 0))
	}
	countDown("largest", argument("count"), sumLanes, func() {
		for i, v := range largest {
			build.VMAXPS(at(scores, i*t.vectorSize()), v, v)
		}
		advance(scores, sumLanes*floatSize)
	})
	lowest := t.fold(largest, build.VMAXPS)
	build.VMULPS(scale.AsX(), lowest, lowest)
	build.VROUNDPS(roundToEven, lowest, lowest)
	storeResult(lowest, "exponent")
	exponent := t.broadcast(lowest)

	scores = argument("scores")
	sums, exp2 := t.zeros(vectors), t.exp2()
	countDown("weights", argument("count"), sumLanes, func() {
		for i, sum := range sums {
			x := t.load(at(scores, i*t.vectorSize()))
			build.VFMSUB213PS(exponent, scale, x)
			weights := exp2(x)
			build.VMOVUPS(weights, at(scores, i*t.vectorSize()))
			build.VADDPS(weights, sum, sum)
		}
		advance(scores, sumLanes*floatSize)
	})
	storeResult(t.fold(sums, build.VADDPS), "sum")
	end()
}

// storeResult avoids avo's Store, whose SSE instruction is slow while the upper halves of the registers are in use.
func storeResult(value reg.VecVirtual, name string) {
	build.VMOVSS(value, address(build.Return(name)))
}

func (t target) merge() {
	t.begin("merge", mergeSignature)
	total, part := argument("total"), argument("part")
	totalFactor, partFactor := t.floatArgument("totalFactor"), t.floatArgument("partFactor")
	t.eachVector([]reg.Register{total, part}, func() {
		sum, addend := t.vector(), t.vector()
		build.VMULPS(at(total, 0), totalFactor, sum)
		build.VMULPS(at(part, 0), partFactor, addend)
		build.VADDPS(addend, sum, sum)
		build.VMOVUPS(sum, at(total, 0))
	})
	end()
}

func (t target) gate() {
	t.begin("gate", gateSignature)
	gate, up, exp2 := argument("gate"), argument("up"), t.exp2()
	t.eachVector([]reg.Register{gate, up}, func() {
		x, power, result := t.load(at(gate, 0)), t.vector(), t.vector()
		build.VORPS(t.bits(1<<31), x, power)
		build.VMULPS(t.float(math.Log2E), power, power)
		e := exp2(power)
		build.VMULPS(e, x, result)
		build.VMAXPS(result, x, result)
		build.VADDPS(t.float(1), e, e)
		build.VDIVPS(e, result, result)
		build.VMULPS(at(up, 0), result, result)
		build.VMOVUPS(result, at(gate, 0))
	})
	end()
}
