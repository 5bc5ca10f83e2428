package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	unroll = 4
	// An address can add 0, 1 or 2 strides to a pointer.
	rowsPerPointer = 3
)

// registerTile is the state of a routine that keeps rows × strips of outputs in registers.
type registerTile struct {
	target
	left       []reg.Register // to every third row
	leftStride reg.Register
	strips     []reg.Register
	ahead      reg.Register       // from the panel to the upcoming one
	later      reg.Register       // to the next line of weights to fetch
	chains     [][]reg.VecVirtual // [row][vector]
}

func (t target) multiply(rows, strips int) {
	t.begin(fmt.Sprint("multiply", rows), multiplySignature)
	left, base, out, tiles := argument("left"), argument("base"), argument("out"), argument("tiles")
	tile := registerTile{target: t, leftStride: byteStride("leftStride"), ahead: argument("upcoming"), later: argument("later")}
	build.SUBQ(argument("panel"), tile.ahead)

	countDown("tile", tiles, 1, func() {
		for row := range rows {
			if row%rowsPerPointer == 0 {
				tile.left = append(tile.left, build.GP64())
				build.MOVQ(left, tile.left[row/rowsPerPointer])
			}
			build.ADDQ(tile.leftStride, left)
			tile.chains = append(tile.chains, t.zeros(strips*stripWidth/t.lanes))
		}
		tile.strips = []reg.Register{argument("panel")}
		if strips == 2 {
			tile.strips = append(tile.strips, byteStride("panelStride"))
			build.ADDQ(tile.strips[0], tile.strips[1])
		}
		tile.prefetchOutputs(out)
		eachStep(tile.steps)
		tile.store(base, out)
	})
	end()
}

func byteStride(name string) reg.Register {
	stride := argument(name)
	build.SHLQ(operand.U8(2), stride)
	return stride
}

func (r *registerTile) prefetchOutputs(out reg.Register) {
	row, stride := build.GP64(), byteStride("outStride")
	build.MOVQ(out, row)
	for range r.chains {
		for strip := range r.strips {
			build.PREFETCHT0(at(row, strip*stripRow))
		}
		build.ADDQ(stride, row)
	}
}

// eachStep emits the loop over a routine's depth. steps emits so many of them.
func eachStep(steps func(count int)) {
	remaining := argument("depth")
	build.SUBQ(operand.U8(unroll), remaining)
	build.JL(operand.LabelRef("rest"))
	build.Label("unrolled")
	steps(unroll)
	build.SUBQ(operand.U8(unroll), remaining)
	build.JGE(operand.LabelRef("unrolled"))

	build.Label("rest")
	build.ADDQ(operand.U8(unroll), remaining)
	build.JZ(operand.LabelRef("store"))
	countDown("single", remaining, 1, func() { steps(1) })
	build.Label("store")
}

// steps extends every chain by count inputs.
func (r *registerTile) steps(count int) {
	for input := range count {
		// AVX2 takes four times as many steps for a product.
		if count == unroll && (r.wide() || input == 0) {
			build.PREFETCHT1(at(r.later, 0))
			build.ADDQ(address(build.Param("laterStep")), r.later)
		}
		var weights []reg.VecVirtual
		for _, strip := range r.strips {
			build.PREFETCHT0(at(strip, input*stripRow).Idx(r.ahead, 1))
			for offset := 0; offset < stripRow; offset += r.vectorSize() {
				weights = append(weights, r.load(at(strip, input*stripRow+offset)))
			}
		}
		for row, chains := range r.chains {
			from := at(r.left[row/rowsPerPointer], input*floatSize)
			if strides := row % rowsPerPointer; strides > 0 {
				from = from.Idx(r.leftStride, uint8(strides))
			}
			x := r.broadcast(from)
			for i, chain := range chains {
				build.VFMADD231PS(weights[i], x, chain)
			}
		}
	}
	for _, pointer := range r.left {
		advance(pointer, count*floatSize)
	}
	for _, strip := range r.strips {
		advance(strip, count*stripRow)
	}
}

// store writes base + chains to out, and leaves both pointers at the next tile.
func (r *registerTile) store(base, out reg.Register) {
	baseStride, outStride := byteStride("baseStride"), byteStride("outStride")
	for _, chains := range r.chains {
		for i, chain := range chains {
			build.VADDPS(at(base, i*r.vectorSize()), chain, chain)
			build.VMOVUPS(chain, at(out, i*r.vectorSize()))
		}
		build.ADDQ(baseStride, base)
		build.ADDQ(outStride, out)
	}
}
