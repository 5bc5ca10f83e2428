package main

import "fmt"

// byLane emits an instruction whose last operand is one 32-bit lane.
func (n *neon) byLane(bits uint32, text string, to, a, b neonVector, lane int) {
	n.encode(opcode{bits | uint32(lane&1)<<21 | uint32(lane>>1)<<11, fmt.Sprintf("%s[%d]", text, lane)}, to, a, b)
}

func (n *neon) roundToFloat16(x neonVector) {
	n.encode(opcode{0x0e216800, "fcvtn v%d.4h, v%d.4s"}, x, x)
	n.fromHalves(x)
}

func (n *neon) roundFloats() {
	const (
		dst, src, count                     general    = 0, 1, 2
		x, rounded, kept, one, half, uppers neonVector = 0, 1, 2, 3, 4, 5
	)
	routine := func(name string, round func()) {
		n.argument(dst, "dst")
		n.argument(src, "src")
		n.argument(count, "count")
		n.countDown(name, count, neonLanes, func() {
			n.load(x, src, 0)
			round()
			n.store(x, dst, 0)
			n.advance(src, neonVectorSize)
			n.advance(dst, neonVectorSize)
		})
		n.emit("RET")
	}
	n.begin("toFloat16", roundSignature)
	routine("half", func() { n.roundToFloat16(x) })

	n.begin("toBFloat16", roundSignature)
	n.bits(one, 1)
	n.bits(half, 0x7fff)
	n.bits(uppers, 0xffff0000)
	routine("bfloat", func() {
		n.emit("VUSHR $16, %s.S4, %s.S4", x, rounded)
		n.emit("VAND %s.B16, %s.B16, %s.B16", one, rounded, rounded)
		n.emit("VADD %s.S4, %s.S4, %s.S4", half, rounded, rounded)
		n.emit("VADD %s.S4, %s.S4, %s.S4", x, rounded, rounded)
		n.emit("VAND %s.B16, %s.B16, %s.B16", uppers, rounded, rounded)
		n.binary(0x4e20e400, "fcmeq", kept, x, x)
		n.emit("VBIT %s.B16, %s.B16, %s.B16", kept, rounded, x)
	})
}

// quantize leaves out the trailer's correction, as NEON multiplies signed levels.
func (n *neon) quantize(l integerLayout) {
	const (
		dst, src, blocks, groups                        general    = 0, 1, 2, 3
		codes, largest, inverse, scale, sum, top, least neonVector = 0, 8, 9, 10, 11, 12, 13
	)
	n.begin("quantize"+l.String(), quantizeSignature)
	n.argument(dst, "dst")
	n.argument(src, "src")
	n.argument(blocks, "blocks")
	n.float(top, 127)
	n.float(least, leastLargest)
	n.countDown("block", blocks, 1, func() {
		n.zero(largest, 1)
		for offset := 0; offset < l.blockLen*floatSize; offset += neonVectorSize {
			n.load(codes, src, offset)
			n.unary(0x4ea0f800, "fabs", codes, codes)
			n.binary(0x6ea06400, "umax", largest, largest, codes)
		}
		n.encode(opcode{0x6eb0a800, "umaxv s%d, v%d.4s"}, largest, largest)
		n.emit("VDUP %s.S[0], %s.S4", largest, largest)
		n.divide(inverse, top, largest)
		n.divide(scale, largest, top)
		n.emit("VMOV %s.B16, %s.B16", largest, sum)
		n.zeroWhereBelow(inverse, largest, least)
		n.zeroWhereBelow(scale, sum, least)
		if l.scalesGroups() {
			n.roundToFloat16(scale)
		}
		n.emit("MOVD $%d, %s", l.blockLen/l.groupLen, groups)
		n.countDown("group", groups, 1, func() {
			vectors := l.groupLen / neonLanes
			n.zero(sum, 1)
			for index := range vectors {
				x, quads, place := codes.plus(index), codes.plus(index%(vectors/quadLen)), index/(vectors/quadLen)
				n.load(x, src, index*neonVectorSize)
				n.times(x, x, inverse)
				n.unary(0x4e21a800, "fcvtns", x, x)
				n.emit("VADD %s.S4, %s.S4, %s.S4", x, sum, sum)
				if place > 0 {
					n.emit("VSLI $%d, %s.S4, %s.S4", 8*place, x, quads)
				}
			}
			for index := range vectors / quadLen {
				n.store(codes.plus(index), dst, index*neonVectorSize)
			}
			n.emit("VADDV %s.S4, %s", sum, sum)
			n.fromInteger(sum, sum)
			if l.scalesGroups() {
				n.times(sum, sum, scale)
			}
			n.emit("FMOVS F%d, %d(%s)", scale, l.groupLen+trailerScale, dst)
			n.emit("FMOVS F%d, %d(%s)", sum, l.groupLen+trailerSum, dst)
			n.advance(src, l.groupLen*floatSize)
			n.advance(dst, l.groupBytes())
		})
	})
	n.emit("RET")
}

// The registers that unpack and deal share.
const (
	levelsDst, levelsSrc, levelGroups general    = 0, 1, 2
	levelAddend                       neonVector = 4
)

func (n *neon) beginLevels(name string) {
	n.begin(name, unpackSignature)
	n.argument(levelsDst, "dst")
	n.argument(levelsSrc, "src")
	n.argument(levelGroups, "groups")
	n.argument(temporary, "addend")
	n.emit("VDUP %s, %s.B16", temporary, levelAddend)
}

func (n *neon) unpack(stream fieldStream) {
	const (
		vectors                  general    = 3
		levels, piece, firstMask neonVector = 0, 1, 5
	)
	n.beginLevels(fmt.Sprint("unpack", stream.bits))
	masks, quads := map[uint32]neonVector{}, stream.groupLen/quadLen
	for quad := range quads {
		for _, p := range stream.piecesOfQuad(quad) {
			if masks[p.mask] == 0 {
				masks[p.mask] = firstMask.plus(len(masks))
				n.bits(masks[p.mask], p.mask)
			}
		}
	}
	n.countDown("group", levelGroups, 1, func() {
		n.prefetch(levelsSrc, prefetchDistance, stream.groupBytes())
		n.emit("MOVD $%d, %s", neonRow, vectors)
		n.countDown("vector", vectors, 1, func() {
			for quad := range quads {
				n.zero(levels, 1)
				for _, p := range stream.piecesOfQuad(quad) {
					n.load(piece, levelsSrc, p.word*panelRow)
					if p.rise > 0 {
						n.emit("VSHL $%d, %s.S4, %s.S4", p.rise, piece, piece)
					} else if p.rise < 0 {
						n.emit("VUSHR $%d, %s.S4, %s.S4", -p.rise, piece, piece)
					}
					n.emit("VBIT %s.B16, %s.B16, %s.B16", masks[p.mask], piece, levels)
				}
				n.emit("VADD %s.B16, %s.B16, %s.B16", levelAddend, levels, levels)
				n.store(levels, levelsDst, quad*panelRow)
			}
			n.advance(levelsSrc, neonVectorSize)
			n.advance(levelsDst, neonVectorSize)
		})
		n.advance(levelsSrc, stream.groupBytes()-panelRow)
		n.advance(levelsDst, (quads-1)*panelRow)
	})
	n.emit("RET")
}

func (n *neon) deal(groupLen int) {
	n.beginLevels(fmt.Sprint("deal", groupLen))
	n.countDown("group", levelGroups, 1, func() {
		for offset := 0; offset < groupLen/quadLen*panelWidth; offset += neonVectorSize {
			for place := range neonVector(quadLen) {
				n.load(place, levelsSrc, offset+int(place)*groupLen/quadLen*panelWidth)
				n.emit("VADD %s.B16, %s.B16, %s.B16", levelAddend, place, place)
			}
			n.emit("VST4.P [V0.B16, V1.B16, V2.B16, V3.B16], %d(%s)", quadLen*neonVectorSize, levelsDst)
		}
		n.advance(levelsSrc, groupLen*panelWidth)
	})
	n.emit("RET")
}

// multiplyIntegers emits a routine for tiles of up to 3 rows by a strip.
func (n *neon) multiplyIntegers(l integerLayout, rows int) {
	const (
		inputs, inputStride, base, baseStride, out, outStride, tiles general = 0, 1, 2, 3, 4, 5, 6
		levels, scales, offsets, scaleStride, groups, rowPointers    general = 7, 8, 9, 10, 11, 12

		chains, sums, quads, weights, spare neonVector = 0, 12, 24, 27, 31
		perRow                                         = stripWidth / neonLanes
	)
	loadWeights := func(from general, offset int) {
		for index := range perRow {
			n.load(weights.plus(index), from, offset+index*neonVectorSize)
		}
	}
	loadInputs := func(offset int) {
		for row := range rows {
			n.load(quads.plus(row), rowPointers+general(row), offset)
		}
	}
	each := func(visit func(chain, sum, weight, input neonVector)) {
		for i := range rows * perRow {
			visit(chains.plus(i), sums.plus(i), weights.plus(i%perRow), quads.plus(i/perRow))
		}
	}

	n.begin(fmt.Sprintf("multiply%sBy%d", l, rows), integersSignature)
	for register, name := range []string{"inputs", "inputStride", "base", "baseStride", "out", "outStride", "tiles"} {
		n.argument(inputs+general(register), name)
	}
	n.countDown("tile", tiles, 1, func() {
		for row := range general(rows) {
			n.emit("MOVD %s, %s", inputs, rowPointers+row)
			n.emit("ADD %s, %s", inputStride, inputs)
		}
		for register, name := range []string{"levels", "scales", "offsets", "scaleStride", "groups"} {
			n.argument(levels+general(register), name)
		}
		n.zero(chains, rows*perRow)
		n.countDown("group", groups, 1, func() {
			n.zero(sums, rows*perRow)
			for quad := range l.groupLen / quadLen {
				if quad%neonLanes == 0 {
					loadInputs(quad * quadLen)
				}
				loadWeights(levels, quad*panelRow)
				each(func(_, sum, weight, input neonVector) {
					n.byLane(0x4f80e000, "sdot v%d.4s, v%d.16b, v%d.4b", sum, weight, input, quad%neonLanes)
				})
			}
			loadInputs(l.groupLen) // the trailers
			loadWeights(scales, 0)
			each(func(chain, sum, scale, trailer neonVector) {
				if n.fromInteger(sum, sum); l.scalesGroups() {
					n.byLane(0x4f809000, "fmul v%d.4s, v%d.4s, v%d.s", spare, scale, trailer, trailerScale/floatSize)
					scale = spare
				}
				n.emit("VFMLA %s.S4, %s.S4, %s.S4", sum, scale, chain)
			})
			n.emit("CBZ %s, next", offsets)
			loadWeights(offsets, 0)
			each(func(chain, _, offset, trailer neonVector) {
				n.extendChains(chain, offset, trailer, trailerSum/floatSize)
			})
			n.emit("ADD %s, %s", scaleStride, offsets)
			n.label("next")
			n.emit("ADD %s, %s", scaleStride, scales)
			n.advance(levels, l.groupLen*panelWidth)
			for row := range general(rows) {
				n.advance(rowPointers+row, l.groupBytes())
			}
		})
		for row := range rows {
			loadWeights(base, 0)
			for index := range perRow {
				if total, chain := weights.plus(index), chains.plus(row*perRow+index); l.scalesGroups() {
					n.add(total, total, chain)
				} else {
					n.extendChains(total, chain, quads.plus(row), trailerScale/floatSize)
				}
				n.store(weights.plus(index), out, index*neonVectorSize)
			}
			n.emit("ADD %s, %s", baseStride, base)
			n.emit("ADD %s, %s", outStride, out)
		}
	})
	n.emit("RET")
}
