package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// expand emits the routine that turns planes of codes into a byte for each. A row of bytes is one AVX2 vector, so
// AVX-512 has no use for a routine of its own.
func (t target) expand(bits int) {
	t.begin(fmt.Sprint("expand", bits), expandSignature)
	dst, planes, levels := argument("dst"), argument("planes"), t.vector()
	build.VBROADCASTI128(at(argument("levels"), 0), levels)
	countDown("run", argument("runs"), 1, func() {
		prefetch(planes, bits*panelWidth)
		for input := range runLen {
			var codes reg.VecVirtual
			for _, p := range piecesOf(bits, input) {
				piece := t.load(at(planes, p.row*panelWidth))
				if p.rise > 0 {
					build.VPSLLD(operand.U8(p.rise), piece, piece)
				} else if p.rise < 0 {
					build.VPSRLD(operand.U8(-p.rise), piece, piece)
				}
				build.VPAND(t.bits(p.mask), piece, piece)
				if codes != nil {
					build.VPOR(codes, piece, piece)
				}
				codes = piece
			}
			if bits <= tableBits {
				build.VPSHUFB(codes, levels, codes)
			}
			build.VMOVUPS(codes, at(dst, input*panelWidth))
		}
		advance(planes, bits*panelWidth)
		advance(dst, runLen*panelWidth)
	})
	end()
}

// rowReaders emits the routines that read scaled rows.
func (t target) rowReaders() {
	for _, n := range numbers() {
		t.widenRows(n)
		if n.size == 1 {
			t.dot("Rows"+n.name, dotRowsSignature, 1, t.scaledRows(n))
		}
	}
}

func (t target) widenRows(n number) {
	t.begin("widenRows"+n.name, widenRowsSignature)
	dst, rowBytes, stripBytes := argument("dst"), argument("rowBytes"), argument("stripBytes")
	t.scaledRows(n)(sink{
		panels: 1,
		take: func(_, index int, values reg.VecVirtual) {
			to := at(dst, index*t.vectorSize()%stripRow)
			if index*t.lanes >= stripWidth {
				to = to.Idx(stripBytes, 1)
			}
			build.VMOVUPS(values, to)
		},
		advance: func(int) { build.ADDQ(rowBytes, dst) },
	})
	end()
}

// scaledRows reads a row at a time, and gives fma(scale, number, offset) for each number.
func (t target) scaledRows(n number) source {
	return func(to sink) {
		row, scaleRow, offsetRow := argument("numbers"), argument("scales"), argument("offsets")
		countDown("group", argument("groups"), 1, func() {
			var scales, offsets []reg.VecVirtual
			for index := range t.vectorsPerRow() {
				scales = append(scales, t.load(at(scaleRow, index*t.vectorSize())))
				offsets = append(offsets, t.load(at(offsetRow, index*t.vectorSize())))
			}
			countDown("row", argument("groupLen"), 1, func() {
				prefetch(row, n.size*panelWidth)
				for index := range t.vectorsPerRow() {
					values := t.loadNumbers(n, at(row, index*t.lanes*n.size))
					build.VFMADD213PS(offsets[index], scales[index], values)
					to.take(0, index, values)
				}
				advance(row, n.size*panelWidth)
				to.advance(1)
			})
			build.ADDQ(argument("scaleBytes"), scaleRow)
			build.ADDQ(argument("offsetBytes"), offsetRow)
		})
	}
}

func (t target) loadNumbers(n number, from operand.Mem) reg.VecVirtual {
	v := t.vector()
	switch n.name {
	case "Uint8":
		build.VPMOVZXBD(from, v)
		build.VCVTDQ2PS(v, v)
	case "Int8":
		build.VPMOVSXBD(from, v)
		build.VCVTDQ2PS(v, v)
	case "Float8":
		halves := v.AsX()
		if t.wide() {
			halves = v.AsY()
		}
		build.VPMOVSXBW(from, halves)
		build.VPSLLW(operand.U8(float8Shift), halves, halves)
		build.VPAND(t.bits(float8Mask), halves, halves)
		build.VCVTPH2PS(halves, v)
		build.VMULPS(t.float(float8Factor), v, v)
	case "Float16":
		build.VCVTPH2PS(from, v)
	case "BFloat16":
		build.VPMOVZXWD(from, v)
		build.VPSLLD(operand.U8(16), v, v)
	case "Float32":
		build.VMOVUPS(from, v)
	}
	return v
}
