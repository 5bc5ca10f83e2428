package main

import "fmt"

// expand emits the routine that turns planes of codes into a byte for each.
func (n *neon) expand(bits int) {
	const (
		dst, planes, table, runs    general    = 0, 1, 2, 3
		codes, piece, levels, masks neonVector = 0, 1, 2, 3
	)
	n.begin(fmt.Sprint("expand", bits), expandSignature)
	n.argument(dst, "dst")
	n.argument(planes, "planes")
	n.argument(table, "levels")
	n.argument(runs, "runs")
	n.load(levels, table, 0)
	for plane, p := range piecesOf(bits, 0) {
		n.bits(masks.plus(plane), p.mask)
	}
	n.countDown("run", runs, 1, func() {
		n.prefetch(planes, prefetchDistance, bits*panelWidth)
		for offset := 0; offset < runLen*panelWidth; offset += neonVectorSize {
			for plane, p := range piecesOf(bits, offset/panelWidth) {
				to := min(codes.plus(plane), piece)
				n.load(to, planes, p.row*panelWidth+offset%panelWidth)
				if p.rise > 0 {
					n.emit("VSHL $%d, %s.S4, %s.S4", p.rise, to, to)
				} else if p.rise < 0 {
					n.emit("VUSHR $%d, %s.S4, %s.S4", -p.rise, to, to)
				}
				n.emit("VAND %s.B16, %s.B16, %s.B16", masks.plus(plane), to, to)
				if plane > 0 {
					n.emit("VORR %s.B16, %s.B16, %s.B16", piece, codes, codes)
				}
			}
			if bits <= tableBits {
				n.emit("VTBL %s.B16, [%s.B16], %s.B16", codes, levels, codes)
			}
			n.store(codes, dst, offset)
		}
		n.advance(planes, bits*panelWidth)
		n.advance(dst, runLen*panelWidth)
	})
	n.emit("RET")
}

// rowReaders emits the routines that read scaled rows.
func (n *neon) rowReaders() {
	for _, kind := range numbers() {
		n.widenRows(kind)
		if kind.size == 1 {
			n.dot("Rows"+kind.name, dotRowsSignature, n.scaledRows(kind))
		}
	}
}

func (n *neon) widenRows(kind number) {
	const firstStrip, secondStrip, rowBytes general = 0, 1, 16
	n.begin("widenRows"+kind.name, widenRowsSignature)
	n.argument(firstStrip, "dst")
	n.argument(secondStrip, "stripBytes")
	n.argument(rowBytes, "rowBytes")
	n.emit("ADD %s, %s", firstStrip, secondStrip)
	n.scaledRows(kind)(neonSink{
		take: func(_, index int) {
			n.store(tileWeights, firstStrip+general(index*neonLanes/stripWidth), index*neonVectorSize%stripRow)
		},
		advance: func(int) {
			n.emit("ADD %s, %s", rowBytes, firstStrip)
			n.emit("ADD %s, %s", rowBytes, secondStrip)
		},
	})
	n.emit("RET")
}

// The vectors that loadNumbers uses.
const loadedNumbers, float8Masks, float8Factors = tileWeights + 1, tileWeights + 2, tileWeights + 3

// scaledRows reads a row at a time, and gives fma(scale, number, offset) for each number.
func (n *neon) scaledRows(kind number) neonSource {
	const (
		row, groups, rowsLeft, scaleRow, offsetRow, scaleBytes, offsetBytes general    = 2, 3, 4, 5, 6, 7, 8
		scales, offsets                                                     neonVector = 16, 16 + neonRow
	)
	return func(to neonSink) {
		n.argument(row, "numbers")
		n.argument(groups, "groups")
		n.argument(scaleRow, "scales")
		n.argument(offsetRow, "offsets")
		n.argument(scaleBytes, "scaleBytes")
		n.argument(offsetBytes, "offsetBytes")
		if kind.name == "Float8" {
			n.bits(float8Masks, float8Mask)
			n.float(float8Factors, float8Factor)
		}
		n.countDown("group", groups, 1, func() {
			for index := range neonRow {
				n.load(scales.plus(index), scaleRow, index*neonVectorSize)
				n.load(offsets.plus(index), offsetRow, index*neonVectorSize)
			}
			n.argument(rowsLeft, "groupLen")
			n.countDown("row", rowsLeft, 1, func() {
				n.prefetch(row, prefetchDistance, kind.size*panelWidth)
				for index := range neonRow {
					n.loadNumbers(kind, row, index*neonLanes*kind.size)
					n.fma(tileWeights, scales.plus(index), loadedNumbers, offsets.plus(index))
					to.take(0, index)
				}
				n.advance(row, kind.size*panelWidth)
				to.advance(1)
			})
			n.emit("ADD %s, %s", scaleBytes, scaleRow)
			n.emit("ADD %s, %s", offsetBytes, offsetRow)
		})
	}
}

func (n *neon) loadNumbers(kind number, base general, offset int) {
	const v = loadedNumbers
	switch kind.name {
	case "Uint8":
		n.loadOne(v, base, offset)
		n.emit("VUXTL %s.B8, %s.H8", v, v)
		n.emit("VUXTL %s.H4, %s.S4", v, v)
		n.fromInteger(v, v)
	case "Int8":
		n.loadInt8s(v, base, offset)
	case "Float8":
		n.loadOne(v, base, offset)
		n.extendBytes(v)
		n.emit("VSHL $%d, %s.H8, %s.H8", float8Shift, v, v)
		n.emit("VAND %s.B16, %s.B16, %s.B16", float8Masks, v, v)
		n.fromHalves(v)
		n.times(v, v, float8Factors)
	case "Float16":
		n.loadHalves(v, base, offset)
	case "BFloat16":
		n.emit("FMOVD %d(%s), F%d", offset, base, v)
		n.emit("VUXTL %s.H4, %s.S4", v, v)
		n.emit("VSHL $16, %s.S4, %s.S4", v, v)
	case "Float32":
		n.load(v, base, offset)
	}
}
