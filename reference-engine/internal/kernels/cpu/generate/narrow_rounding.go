package main

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	unordered = operand.U8(3)
	// Orders of the four words in 16 bytes.
	swapPairs, swapNeighbours = operand.U8(0x4e), operand.U8(0xb1)
)

func (t target) roundFloats() {
	routine := func(name string, round func(x reg.VecVirtual)) {
		t.begin(name, roundSignature)
		dst, src := argument("dst"), argument("src")
		t.eachVector([]reg.Register{dst, src}, func() {
			x := t.load(at(src, 0))
			round(x)
			build.VMOVUPS(x, at(dst, 0))
		})
		end()
	}
	routine("toFloat16", t.roundToFloat16)
	routine("toBFloat16", func(x reg.VecVirtual) {
		rounded := t.vector()
		build.VPSRLD(operand.U8(16), x, rounded)
		build.VANDPS(t.bits(1), rounded, rounded)
		build.VPADDD(t.bits(0x7fff), rounded, rounded)
		build.VPADDD(x, rounded, rounded)
		build.VANDPS(t.bits(0xffff0000), rounded, rounded)
		if t.wide() {
			isNaN := build.K()
			build.VCMPPS(unordered, x, x, isNaN)
			build.VBLENDMPS(x, rounded, isNaN, x)
		} else {
			isNaN := t.vector()
			build.VCMPPS(unordered, x, x, isNaN)
			build.VBLENDVPS(isNaN, x, rounded, x)
		}
	})
}

func (t target) roundToFloat16(x reg.VecVirtual) {
	halves := x.AsX()
	if t.wide() {
		halves = x.AsY()
	}
	build.VCVTPS2PH(roundToEven, x, halves)
	build.VCVTPH2PS(halves, x)
}

// quadShuffles are tables for an AVX2 vector of 32 codes.
type quadShuffles struct {
	inOrder   operand.Mem // undoes the interleaving of words that packing makes
	transpose operand.Mem // turns each half's 4 by 4 bytes
}

func newQuadShuffles() (s quadShuffles) {
	s.inOrder = build.GLOBL("inOrder", attr.RODATA|attr.NOPTR)
	for i := range 8 {
		build.DATA(4*i, operand.U32(i/2+i%2*4))
	}
	s.transpose = build.GLOBL("transpose", attr.RODATA|attr.NOPTR)
	for i := range 8 {
		build.DATA(4*i, operand.U32(0x0c080400+i%4*0x01010101))
	}
	return s
}

// spread combines the lanes of each half of an AVX2 vector, or of both, and leaves the result in all of them.
func (t target) spread(x reg.VecVirtual, bothHalves bool, combine func(...operand.Op)) {
	other := t.vector()
	if bothHalves {
		build.VPERM2I128(operand.U8(1), x, x, other)
		combine(other, x, x)
	}
	for _, order := range []operand.U8{swapPairs, swapNeighbours} {
		build.VPSHUFD(order, x, other)
		combine(other, x, x)
	}
}

// quantize emits the routine that rounds to int8. 32 codes are one AVX2 vector, so AVX-512 has none of its own.
func (t target) quantize(l integerLayout, shuffles quadShuffles) {
	t.begin("quantize"+l.String(), quantizeSignature)
	dst, src := argument("dst"), argument("src")
	magnitude, top := t.load(t.bits(1<<31-1)), t.load(t.float(127))
	zero, negatedZero := argument("zero"), t.vector()
	build.NEGQ(zero)
	build.VMOVQ(zero, negatedZero.AsX())
	build.VPBROADCASTD(negatedZero.AsX(), negatedZero)
	build.VANDPS(t.bits(0xffff), negatedZero, negatedZero)
	// A group's trailer keeps the factors meanwhile. Two short loops overlap their waits better than one long one.
	const trailerInverse = trailerSize - floatSize
	countDown("block", argument("blocks"), 1, func() {
		largest, x := t.vector(), t.vector()
		build.VANDPS(at(src, 0), magnitude, largest)
		for offset := t.vectorSize(); offset < l.blockLen*floatSize; offset += t.vectorSize() {
			build.VANDPS(at(src, offset), magnitude, x)
			build.VPMAXUD(x, largest, largest)
		}
		t.spread(largest, true, build.VPMAXUD)
		inverse, scale, usable := t.vector(), t.vector(), t.vector()
		build.VDIVPS(largest, top, inverse)
		build.VDIVPS(top, largest, scale)
		build.VCMPPS(notLessThan, t.float(leastLargest), largest, usable)
		build.VANDPS(usable, inverse, inverse)
		build.VANDPS(usable, scale, scale)
		if l.scalesGroups() {
			t.roundToFloat16(scale)
		}
		build.VMOVSS(scale.AsX(), at(dst, l.groupLen+trailerScale))
		build.VMOVSS(inverse.AsX(), at(dst, l.groupLen+trailerInverse))
		advance(src, l.blockLen*floatSize)
		advance(dst, l.blockLen/l.groupLen*l.groupBytes())
	})
	dst, src = argument("dst"), argument("src")
	countDown("codes", argument("blocks"), 1, func() {
		inverse, scale := t.broadcast(at(dst, l.groupLen+trailerInverse)), t.broadcast(at(dst, l.groupLen+trailerScale))
		left := build.GP64()
		build.MOVQ(operand.U32(l.blockLen), left)
		countDown("groups", left, 32, func() { t.storeGroups(l, shuffles, dst, src, inverse, scale, negatedZero) })
	})
	end()
}

// storeGroups rounds the next 32 inputs.
func (t target) storeGroups(l integerLayout, shuffles quadShuffles, dst, src reg.Register, inverse, scale, negatedZero reg.VecVirtual) {
	var whole [4]reg.VecVirtual
	for i := range whole {
		whole[i] = t.vector()
		build.VMULPS(at(src, i*t.vectorSize()), inverse, whole[i])
		build.VCVTPS2DQ(whole[i], whole[i])
	}
	codes, sums, correction, trailer := whole[0], t.vector(), t.vector(), t.vector()
	build.VPACKSSDW(whole[1], whole[0], codes)
	build.VPACKSSDW(whole[3], whole[2], whole[2])
	build.VPACKSSWB(whole[2], codes, codes)
	if l.groupLen == 16 {
		build.VPERMD(codes, t.load(shuffles.inOrder), codes)
	}
	build.VPSHUFB(shuffles.transpose, codes, codes)

	build.VPMADDUBSW(codes, t.load(t.bits(0x01010101)), sums)
	build.VPMADDWD(t.bits(0x00010001), sums, sums)
	t.spread(sums, l.groupLen == 32, build.VPADDD)
	build.VPMADDWD(negatedZero, sums, correction) // A sum fits 16 bits.
	build.VCVTDQ2PS(sums, sums)
	if l.scalesGroups() {
		build.VMULPS(scale, sums, sums)
	}
	build.VBLENDPS(operand.U8(0x11<<(trailerCorrection/floatSize)), correction, scale, trailer)
	build.VBLENDPS(operand.U8(0x11<<(trailerSum/floatSize)), sums, trailer, trailer)

	build.VMOVUPS(codes, at(dst, 0))
	build.VMOVUPS(trailer.AsX(), at(dst, l.groupLen))
	if l.groupLen == 16 {
		build.VEXTRACTF128(operand.U8(1), codes, at(dst, l.groupBytes()))
		build.VEXTRACTF128(operand.U8(1), trailer, at(dst, l.groupBytes()+l.groupLen))
	}
	advance(src, 32*floatSize)
	advance(dst, 32/l.groupLen*l.groupBytes())
}
