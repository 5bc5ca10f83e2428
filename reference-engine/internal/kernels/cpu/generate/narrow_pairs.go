package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// pairRoutines emits the cpu package's pairsAVX512.
func (t target) pairRoutines() {
	order := build.GLOBL("pairOrder", attr.RODATA|attr.NOPTR)
	for pair := range t.lanes {
		build.DATA(4*pair, operand.U32((4*pair+1)<<16|(4*pair+3)))
	}
	t.pairing("pairInputs", "func(values *float32, count int) (least uint16)", func(note func(reg.VecVirtual)) {
		src, dst, indices := argument("values"), argument("values"), t.load(order)
		countDown("next", argument("count"), 2*t.lanes, func() {
			pairs := t.load(at(src, 0))
			build.VPERMT2W(at(src, t.vectorSize()), indices, pairs)
			build.VMOVUPS(pairs, at(dst, 0))
			note(pairs)
			advance(src, 2*t.vectorSize())
			advance(dst, t.vectorSize())
		})
	})
	t.pairing("pairWeights", "func(dst *float32, tile *byte, depth int) (least uint16)", func(note func(reg.VecVirtual)) {
		dst, rows, uppers := argument("dst"), argument("tile"), t.load(t.bits(0xffff0000))
		countDown("next", argument("depth"), 2, func() {
			early, late, shifted := t.load(at(rows, 0)), t.load(at(rows, t.vectorSize())), t.vector()
			note(early)
			note(late)
			build.VPSLLD(operand.U8(16), early, shifted)
			build.VPTERNLOGD(firstWhereThird, uppers, late, shifted)
			build.VMOVUPS(shifted, at(dst, 0))
			build.VPSRLD(operand.U8(16), late, late)
			build.VPTERNLOGD(firstWhereThird, uppers, late, early)
			build.VMOVUPS(early, at(dst, stripRow))
			advance(rows, 2*t.vectorSize())
			advance(dst, panelRow)
		})
	})
	for _, rows := range []int{12, 4, 1} {
		t.multiplyPairs(rows)
	}
}

// pairing emits a routine that returns the least of the values that body notes, as the cpu package's exponentOf reads it.
func (t target) pairing(name, signature string, body func(note func(reg.VecVirtual))) {
	t.begin(name, signature)
	least, minusTwo := t.load(t.bits(0xfffefffe)), t.load(t.bits(0xfffefffe))
	body(func(values reg.VecVirtual) {
		doubled := t.vector()
		build.VPADDW(values, values, doubled)
		build.VPADDW(minusTwo, doubled, doubled)
		build.VPMINUW(doubled, least, least)
	})
	lowest := t.fold([]reg.VecVirtual{least}, build.VPMINUW)
	upper := build.XMM()
	build.VPSRLD(operand.U8(16), lowest, upper)
	build.VPMINUW(upper, lowest, lowest)
	build.VPEXTRW(operand.U8(0), lowest, address(build.Return("least")))
	end()
}

// Go's assembler lacks VDPBF16PS, so it is encoded here, and its registers are assigned by hand.
func zmm(index int) reg.Physical { return reg.Vector.Lookup(reg.Index(index), reg.S512) }

func addPairProducts(chain, a, b int) {
	const high, higher = 3, 4 // the bits of a register's number that the prefix holds, inverted
	prefix := 0x62 |
		(^chain>>high&1<<7|^b>>higher&1<<6|^b>>high&1<<5|^chain>>higher&1<<4|2)<<8 |
		(^a&15<<3|6)<<16 |
		(0x40|^a>>higher&1<<3)<<24
	build.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(prefix)}})
	build.Instruction(&ir.Instruction{Opcode: "WORD", Operands: []operand.Op{operand.U16(0x52 | (0xc0|chain&7<<3|b&7)<<8)}})
}

func (t target) multiplyPairs(rows int) {
	const strips, weights, input = 2, 24, 26
	t.begin(fmt.Sprint("multiplyPairs", rows),
		"func(left *float32, leftStride int, panel, base *float32, baseStride int, out *float32, outStride, depth, tiles int, later *byte, laterStep int)")
	left, base, out, later := argument("left"), argument("base"), argument("out"), argument("later")
	inputs := inputRows{stride: argument("leftStride")}
	countDown("tile", argument("tiles"), 1, func() {
		inputs.start(left, rows)
		prefetchRows(out, rows, panelRow)
		for chain := range rows * strips {
			build.VXORPS(zmm(chain), zmm(chain), zmm(chain))
		}
		panel := argument("panel")
		countDown("pairs", argument("depth"), unroll, func() {
			prefetchLater(later)
			for pair := range unroll {
				for strip := range strips {
					build.VMOVUPS(at(panel, pair*panelRow+strip*stripRow), zmm(weights+strip))
				}
				for row := range rows {
					build.VBROADCASTSS(inputs.at(row, pair*floatSize), zmm(input))
					for strip := range strips {
						addPairProducts(row*strips+strip, weights+strip, input)
					}
				}
			}
			inputs.advance(unroll * floatSize)
			advance(panel, unroll*panelRow)
		})
		for row := range rows {
			for strip := range strips {
				chain := zmm(row*strips + strip)
				build.VADDPS(at(base, strip*stripRow), chain, chain)
				build.VMOVUPS(chain, at(out, strip*stripRow))
			}
			addArgument("baseStride", base)
			addArgument("outStride", out)
		}
	})
	end()
}
