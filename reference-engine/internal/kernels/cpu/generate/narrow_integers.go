package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// firstWhereThird has VPTERNLOGD keep the bits of its first operand where the third has ones, and take the others from the second.
const firstWhereThird = operand.U8(0xe4)

// eachQuad emits a routine that writes a panel of levels. In the source, neighbouring outputs lie width bytes apart.
func (t target) eachQuad(name string, groupLen, groupBytes, width int, gather func(src reg.Register, quad int) reg.VecVirtual) {
	t.begin(name, unpackSignature)
	dst, src, addend := argument("dst"), argument("src"), t.vector()
	build.VMOVQ(argument("addend"), addend.AsX())
	build.VPBROADCASTB(addend.AsX(), addend)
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
			if t.wide() && levels != nil {
				build.VPTERNLOGD(firstWhereThird, t.bits(p.mask), levels, piece)
			} else if build.VANDPS(t.bits(p.mask), piece, piece); levels != nil {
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

func (t target) multiplyIntegers(name string, l integerLayout, rows, vectors int, sumGroup func(*integerTile, reg.Register) [][]reg.VecVirtual) {
	t.begin(fmt.Sprintf("%s%sBy%d", name, l, rows), integersSignature)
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
		r.addScaled(sumGroup(&r, levels), scales)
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

// corrections returns the integer sums that products with unsigned levels start from.
func (r *integerTile) corrections() [][]reg.VecVirtual {
	sums := make([][]reg.VecVirtual, len(r.chains))
	for row, chains := range r.chains {
		for range chains {
			sums[row] = append(sums[row], r.broadcast(r.inputs.at(row, r.groupLen+trailerCorrection)))
		}
	}
	return sums
}

// sumUnsigned sums a group's products with VNNI.
func (r *integerTile) sumUnsigned(levels reg.Register) [][]reg.VecVirtual {
	sums := r.corrections()
	for quad := range r.groupLen / quadLen {
		weights := r.loadRow(at(levels, quad*panelRow))
		for row := range sums {
			x := r.broadcast(r.inputs.at(row, quad*quadLen))
			for index, sum := range sums[row] {
				build.VPDPBUSD(x, weights[index], sum)
			}
		}
	}
	return sums
}

// sumSigned is for one AVX2 vector. Unsigned levels could saturate its 16-bit sums, so their signs move to the inputs.
func (r *integerTile) sumSigned(levels reg.Register) (sums [][]reg.VecVirtual) {
	for range r.chains {
		sums = append(sums, r.zeros(1))
	}
	ones := r.load(r.bits(0x00010001))
	for quad := range r.groupLen / quadLen {
		weights, magnitudes := r.load(at(levels, quad*panelRow)), r.vector()
		build.VPABSB(weights, magnitudes)
		for row := range sums {
			x := r.broadcast(r.inputs.at(row, quad*quadLen))
			build.VPSIGNB(weights, x, x)
			build.VPMADDUBSW(x, magnitudes, x)
			build.VPMADDWD(ones, x, x)
			build.VPADDD(x, sums[row][0], sums[row][0])
		}
	}
	return sums
}

// sumSmall is for AVX2 and levels so small that half a group's products can be summed in 16 bits. The first half's
// sums wait on the stack, since two vectors share each input only if the registers hold nothing else.
func (r *integerTile) sumSmall(levels reg.Register) (sums [][]reg.VecVirtual) {
	half, rowBytes := r.groupLen/quadLen/2, len(r.chains[0])*r.vectorSize()
	waiting := build.AllocLocal(len(r.chains) * rowBytes)
	for row, firsts := range r.sumQuads(levels, 0, half) {
		correction := r.broadcast(r.inputs.at(row, r.groupLen+trailerCorrection))
		for index, sum := range firsts {
			build.VPADDD(correction, sum, sum)
			build.VMOVUPS(sum, waiting.Offset(row*rowBytes+index*r.vectorSize()))
		}
	}
	sums = r.sumQuads(levels, half, 2*half)
	for row := range sums {
		for index, sum := range sums[row] {
			build.VPADDD(waiting.Offset(row*rowBytes+index*r.vectorSize()), sum, sum)
		}
	}
	return sums
}

// sumQuads adds the products of some of a group's quads in 16 bits, and widens the sums.
func (r *integerTile) sumQuads(levels reg.Register, from, to int) [][]reg.VecVirtual {
	sums := make([][]reg.VecVirtual, len(r.chains))
	for quad := from; quad < to; quad++ {
		weights := r.loadRow(at(levels, quad*panelRow))
		for row := range sums {
			x := r.broadcast(r.inputs.at(row, quad*quadLen))
			for index := range weights {
				products := r.vector()
				if build.VPMADDUBSW(x, weights[index], products); quad == from {
					sums[row] = append(sums[row], products)
				} else {
					build.VPADDW(products, sums[row][index], sums[row][index])
				}
			}
		}
	}
	ones := r.load(r.bits(0x00010001))
	for _, sum := range slices.Concat(sums...) {
		build.VPMADDWD(ones, sum, sum)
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
