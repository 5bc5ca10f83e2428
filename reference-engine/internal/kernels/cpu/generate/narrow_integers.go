package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// eachQuad emits a routine that writes a panel of levels, from groups of a size in which an output takes a width.
func (t target) eachQuad(name string, groupLen, groupBytes, width int, gather func(src reg.Register, quad int) reg.VecVirtual) {
	t.begin(name, unpackSignature)
	dst, src, addend := argument("dst"), argument("src"), t.vector()
	build.VPBROADCASTB(address(build.Param("addend")), addend)
	countDown("group", argument("groups"), 1, func() {
		vectors := build.GP64()
		build.MOVQ(operand.U32(t.vectorsPerRow()), vectors)
		countDown("vector", vectors, 1, func() {
			for quad := range groupLen / quadLen {
				levels := gather(src, quad)
				build.VPADDB(addend, levels, levels)
				build.VMOVUPS(levels, at(dst, quad*panelRow))
			}
			advance(src, t.lanes*width)
			advance(dst, t.vectorSize())
		})
		advance(src, groupBytes-panelWidth*width)
		advance(dst, groupLen*panelWidth-panelRow)
	})
	end()
}

func (t target) unpack(stream fieldStream) {
	t.eachQuad(fmt.Sprint("unpack", stream.bits), stream.groupLen, stream.groupBytes(), 4, func(words reg.Register, quad int) (levels reg.VecVirtual) {
		for _, p := range stream.piecesOfQuad(quad) {
			piece := t.load(at(words, p.word*panelRow))
			if p.rise > 0 {
				build.VPSLLD(operand.U8(p.rise), piece, piece)
			} else if p.rise < 0 {
				build.VPSRLD(operand.U8(-p.rise), piece, piece)
			}
			build.VANDPS(t.bits(p.mask), piece, piece)
			if levels != nil {
				build.VORPS(levels, piece, piece)
			}
			levels = piece
		}
		return levels
	})
}

func (t target) deal(groupLen int) {
	t.eachQuad(fmt.Sprint("deal", groupLen), groupLen, groupLen*panelWidth, 1, func(rows reg.Register, quad int) (levels reg.VecVirtual) {
		for place := range quadLen {
			piece := t.vector()
			build.VPMOVZXBD(at(rows, (quad+place*groupLen/quadLen)*panelWidth), piece)
			if levels != nil {
				build.VPSLLD(operand.U8(8*place), piece, piece)
				build.VORPS(levels, piece, piece)
			}
			levels = piece
		}
		return levels
	})
}

// inputRows walks along the rows of a register tile.
type inputRows struct {
	pointers []reg.Register // to every third row
	stride   reg.Register
}

// start takes so many rows, and leaves first at the next tile.
func (r *inputRows) start(first reg.Register, rows int) {
	for row := range rows {
		if row%rowsPerPointer == 0 {
			r.pointers = append(r.pointers, build.GP64())
			build.MOVQ(first, r.pointers[row/rowsPerPointer])
		}
		build.ADDQ(r.stride, first)
	}
}

func (r *inputRows) at(row, offset int) operand.Mem {
	from := at(r.pointers[row/rowsPerPointer], offset)
	if strides := row % rowsPerPointer; strides > 0 {
		from = from.Idx(r.stride, uint8(strides))
	}
	return from
}

func (r *inputRows) advance(bytes int) {
	for _, pointer := range r.pointers {
		advance(pointer, bytes)
	}
}

func addArgument(name string, to reg.Register) { build.ADDQ(address(build.Param(name)), to) }

func prefetchRows(out reg.Register, rows, bytes int) {
	row := build.GP64()
	build.MOVQ(out, row)
	for range rows {
		for offset := 0; offset < bytes; offset += cacheLine {
			build.PREFETCHT0(at(row, offset))
		}
		addArgument("outStride", row)
	}
}

// prefetchLater fetches enough of the next weights to get through them in a product of 24 rows.
func prefetchLater(later reg.Register) {
	for line := range 4 {
		build.PREFETCHT1(at(later, line*cacheLine))
	}
	addArgument("laterStep", later)
}

// integerTile is the state of a routine that keeps rows × vectors of outputs in registers, as integers and as floats.
type integerTile struct {
	target
	integerLayout
	inputs inputRows
	chains [][]reg.VecVirtual // [row][vector]
}

func (t target) multiplyIntegers(l integerLayout, rows, vectors int) {
	t.begin(fmt.Sprintf("multiply%sBy%d", l, rows), integersSignature)
	inputs, base, out, later := argument("inputs"), argument("base"), argument("out"), argument("later")
	r := integerTile{target: t, integerLayout: l, inputs: inputRows{stride: argument("inputStride")}}
	tiles := argument("tiles")
	build.Label("tile")
	r.inputs.start(inputs, rows)
	prefetchRows(out, rows, vectors*t.vectorSize())
	for range rows {
		r.chains = append(r.chains, t.zeros(vectors))
	}
	levels, scales, toOffsets := argument("levels"), argument("scales"), argument("offsets")
	build.SUBQ(scales, toOffsets)
	countDown("group", argument("groups"), 1, func() {
		prefetchLater(later)
		r.addScaled(r.sumGroup(levels), scales)
		build.CMPQ(address(build.Param("offsets")), operand.U8(0))
		build.JE(operand.LabelRef("next"))
		r.addOffsets(at(scales, 0).Idx(toOffsets, 1))
		build.Label("next")
		r.inputs.advance(l.groupBytes())
		advance(levels, l.groupLen*panelWidth)
		addArgument("scaleStride", scales)
	})
	for row, chains := range r.chains {
		for index, chain := range chains {
			if first := at(base, index*t.vectorSize()); l.scalesGroups() {
				build.VADDPS(first, chain, chain)
			} else {
				build.VFMADD213PS(first, t.broadcast(r.inputs.at(row, trailerScale-trailerSize)), chain)
			}
			build.VMOVUPS(chain, at(out, index*t.vectorSize()))
		}
		addArgument("baseStride", base)
		addArgument("outStride", out)
	}
	build.DECQ(tiles)
	build.JG(operand.LabelRef("tile"))
	end()
}

// sumGroup returns the integer sums of a group's products. VNNI takes unsigned levels. AVX2 would saturate on those,
// so there a level's sign moves to the input.
func (r *integerTile) sumGroup(levels reg.Register) [][]reg.VecVirtual {
	sums := make([][]reg.VecVirtual, len(r.chains))
	for row, chains := range r.chains {
		if !r.wide() {
			sums[row] = r.zeros(len(chains))
			continue
		}
		for range chains {
			sums[row] = append(sums[row], r.broadcast(r.inputs.at(row, r.groupLen+trailerCorrection)))
		}
	}
	for quad := range r.groupLen / quadLen {
		var weights, magnitudes []reg.VecVirtual
		for index := range sums[0] {
			weights = append(weights, r.load(at(levels, quad*panelRow+index*r.vectorSize())))
			if !r.wide() {
				magnitudes = append(magnitudes, r.vector())
				build.VPABSB(weights[index], magnitudes[index])
			}
		}
		for row := range sums {
			x := r.broadcast(r.inputs.at(row, quad*quadLen))
			for index, sum := range sums[row] {
				if r.wide() {
					build.VPDPBUSD(x, weights[index], sum)
					continue
				}
				products := r.vector()
				build.VPSIGNB(weights[index], x, products)
				build.VPMADDUBSW(products, magnitudes[index], products)
				build.VPMADDWD(r.bits(0x00010001), products, products)
				build.VPADDD(products, sum, sum)
			}
		}
	}
	return sums
}

func (r *integerTile) loadRow(from operand.Mem) (row []reg.VecVirtual) {
	for index := range r.chains[0] {
		row = append(row, r.load(from.Offset(index*r.vectorSize())))
	}
	return row
}

func (r *integerTile) addScaled(sums [][]reg.VecVirtual, scaleRow reg.Register) {
	scales := r.loadRow(at(scaleRow, 0))
	for row := range sums {
		var inputScale reg.VecVirtual
		if r.scalesGroups() {
			inputScale = r.broadcast(r.inputs.at(row, r.groupLen+trailerScale))
		}
		for index, sum := range sums[row] {
			scale := scales[index]
			if r.scalesGroups() {
				scale = r.vector()
				build.VMULPS(inputScale, scales[index], scale)
			}
			build.VCVTDQ2PS(sum, sum)
			build.VFMADD231PS(scale, sum, r.chains[row][index])
		}
	}
}

func (r *integerTile) addOffsets(offsetRow operand.Mem) {
	offsets := r.loadRow(offsetRow)
	for row, chains := range r.chains {
		sum := r.broadcast(r.inputs.at(row, r.groupLen+trailerSum))
		for index, chain := range chains {
			build.VFMADD231PS(offsets[index], sum, chain)
		}
	}
}
