package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The routines and the layout of the cpu package's columnRoutines and columnSums.
const (
	columnProductSignature = "func(out, right, strips *float32, stripStride, count, depth int, upcoming, sums *float32)"
	columnWeighSignature   = "func(scores, sums *float32, count int, scale float32)"
	columnDivideSignature  = "func(totals, sums *float32, count int)"

	transposeSignature = "func(dst *float32, dstStride int, src *float32, srcStride, rows, columns int)"

	mostColumnVectors = 3
	sumsRow           = 48 * floatSize
)

const (
	exponentsAt = iota * sumsRow
	sumsAt
	totalFactorsAt
	partFactorsAt
	partExponentsAt
	lanesAt
)

// columns emits attention's routines for so many vectors of queries.
type columns struct {
	target
	vectors int
}

func (t target) columnRoutines() {
	for vectors := 1; vectors <= mostColumnVectors; vectors++ {
		c := columns{t, vectors}
		c.product("scoreColumns", func(chain reg.VecVirtual, out, _ operand.Mem) { build.VMOVUPS(chain, out) })
		c.product("sumColumns", c.merge)
		c.weigh()
		c.divide()
	}
}

// transpose takes eight rows by four columns at a time, with rows i and i+4 in the halves of a vector.
func (t target) transpose() {
	t.begin("transpose", transposeSignature)
	dst, src, dstStride, srcStride := argument("dst"), argument("src"), byteStride("dstStride"), byteStride("srcStride")
	countDown("rows", argument("rows"), 8, func() {
		from, to := build.GP64(), build.GP64()
		build.MOVQ(src, from)
		build.MOVQ(dst, to)
		countDown("columns", argument("columns"), 4, func() {
			row, v := build.GP64(), make([]reg.VecVirtual, 4)
			build.MOVQ(from, row)
			for i := range v {
				v[i] = t.vector()
				build.VBROADCASTF128(at(row, 0), v[i])
				build.VINSERTF128(operand.U8(1), at(row, 0).Idx(srcStride, 4), v[i], v[i])
				build.ADDQ(srcStride, row)
			}
			for range 2 {
				mixed := []reg.VecVirtual{t.vector(), t.vector(), t.vector(), t.vector()}
				for i := range 2 {
					build.VUNPCKLPS(v[i+2], v[i], mixed[2*i])
					build.VUNPCKHPS(v[i+2], v[i], mixed[2*i+1])
				}
				v = mixed
			}
			for _, column := range v {
				build.VMOVUPS(column, at(to, 0))
				build.ADDQ(dstStride, to)
			}
			advance(from, 4*floatSize)
		})
		build.LEAQ(at(src, 0).Idx(srcStride, 8), src)
		advance(dst, 8*floatSize)
	})
	end()
}

func (c columns) rowBytes() int { return c.vectors * c.vectorSize() }

// eachOffset visits the vectors of a row.
func (c columns) eachOffset(visit func(index, offset int)) {
	for index := range c.vectors {
		visit(index, index*c.vectorSize())
	}
}

// product multiplies strips of keys or values, transposed, by rows of columns. Each number of a strip's row starts a
// row of out, and the registers hold the chains of half a vector of those.
func (c columns) product(name string, store func(chain reg.VecVirtual, out, sums operand.Mem)) {
	c.begin(fmt.Sprint(name, c.vectors), columnProductSignature)
	rows := c.lanes / 2
	out, strip, upcoming, sums := argument("out"), argument("strips"), argument("upcoming"), argument("sums")
	countDown("strip", argument("count"), stripWidth, func() {
		place := build.GP64()
		build.XORQ(place, place)
		build.Label("tile")
		left, right, chains := build.GP64(), argument("right"), c.zeros(rows*c.vectors)
		build.LEAQ(at(strip, 0).Idx(place, 1), left)
		eachStep(func(count int) {
			for step := range count {
				if read := step * rows * floatSize; read%cacheLine == 0 {
					build.PREFETCHT1(at(upcoming, read))
				}
				var factors []reg.VecVirtual
				c.eachOffset(func(_, offset int) { factors = append(factors, c.load(at(right, step*c.rowBytes()+offset))) })
				for row := range rows {
					x := c.broadcast(at(left, step*stripRow+row*floatSize))
					for index, factor := range factors {
						build.VFMADD231PS(factor, x, chains[row*c.vectors+index])
					}
				}
			}
			advance(upcoming, count*rows*floatSize)
			advance(left, count*stripRow)
			advance(right, count*c.rowBytes())
		})
		for row := range rows {
			c.eachOffset(func(index, offset int) {
				store(chains[row*c.vectors+index], at(out, row*c.rowBytes()+offset), at(sums, offset))
			})
		}
		advance(out, rows*c.rowBytes())
		advance(place, rows*floatSize)
		build.CMPQ(place, operand.U8(stripRow))
		build.JL(operand.LabelRef("tile"))
		build.ADDQ(byteStride("stripStride"), strip)
	})
	end()
}

func (c columns) merge(part reg.VecVirtual, out, sums operand.Mem) {
	build.VADDPS(c.float(0), part, part) // as multiply adds its base, which makes -0 into +0
	build.VMULPS(sums.Offset(partFactorsAt), part, part)
	total := c.load(out)
	build.VMULPS(sums.Offset(totalFactorsAt), total, total)
	build.VADDPS(part, total, total)
	build.VMOVUPS(total, out)
}

func (c columns) weigh() {
	c.begin(fmt.Sprint("weighColumns", c.vectors), columnWeighSignature)
	sums, scale := argument("sums"), c.floatArgument("scale")
	c.findExponents(sums, scale)

	zero := c.zeros(1)[0]
	for lane := range sumLanes {
		c.eachOffset(func(_, offset int) { build.VMOVUPS(zero, at(sums, lanesAt+lane*c.rowBytes()+offset)) })
	}
	scores, exp2 := argument("scores"), c.exp2()
	countDown("weights", argument("count"), sumLanes, func() {
		lane, left := argument("sums"), build.GP64()
		build.MOVQ(operand.U32(sumLanes), left)
		countDown("lane", left, 1, func() {
			c.eachOffset(func(_, offset int) {
				x := c.load(at(scores, offset))
				build.VFMSUB213PS(at(sums, partExponentsAt+offset), scale, x)
				weights := exp2(x)
				build.VMOVUPS(weights, at(scores, offset))
				build.VADDPS(at(lane, lanesAt+offset), weights, weights)
				build.VMOVUPS(weights, at(lane, lanesAt+offset))
			})
			advance(scores, c.rowBytes())
			advance(lane, c.rowBytes())
		})
	})
	c.eachOffset(func(_, offset int) { c.mergeSums(at(sums, offset)) })
	end()
}

// findExponents gives a query that sees none of the keys the lowest finite exponent, so that its weights are 0.
func (c columns) findExponents(sums reg.Register, scale reg.VecVirtual) {
	const rowsPerRound = 2
	scores := argument("scores")
	var largest []reg.VecVirtual
	for index := range rowsPerRound * c.vectors {
		largest = append(largest, c.load(at(scores, index*c.vectorSize())))
	}
	countDown("largest", argument("count"), rowsPerRound, func() {
		for index, v := range largest {
			build.VMAXPS(at(scores, index*c.vectorSize()), v, v)
		}
		advance(scores, rowsPerRound*c.rowBytes())
	})
	c.eachOffset(func(index, offset int) {
		v := largest[index]
		build.VMAXPS(largest[c.vectors+index], v, v)
		build.VMULPS(scale, v, v)
		build.VRNDSCALEPS(roundToEven, v, v)
		build.VMAXPS(c.float(-math.MaxFloat32), v, v)
		build.VMOVUPS(v, at(sums, partExponentsAt+offset))
	})
}

// mergeSums adds the page's lane sum to the total, and leaves the factors with which the values must be merged.
func (c columns) mergeSums(sums operand.Mem) {
	var laneSum func(first, distance int) reg.VecVirtual
	laneSum = func(first, distance int) reg.VecVirtual {
		if distance == sumLanes {
			return c.load(sums.Offset(lanesAt + first*c.rowBytes()))
		}
		sum := laneSum(first, 2*distance)
		build.VADDPS(laneSum(first+distance, 2*distance), sum, sum)
		return sum
	}
	part, total, exponent := laneSum(0, 1), c.load(sums.Offset(sumsAt)), c.load(sums.Offset(exponentsAt))
	build.VMAXPS(sums.Offset(partExponentsAt), exponent, exponent)
	rescale := func(sum reg.VecVirtual, exponentAt, factorAt int) {
		difference, factor := c.load(sums.Offset(exponentAt)), c.vector()
		build.VSUBPS(exponent, difference, difference)
		build.VADDPS(c.float(exp2Bias), difference, factor)
		build.VPSLLD(operand.U8(23), factor, factor)
		c.keepWhere(factor, difference, notLessThan, c.float(exp2Cutoff))
		build.VMOVUPS(factor, sums.Offset(factorAt))
		build.VMULPS(factor, sum, sum)
	}
	rescale(total, exponentsAt, totalFactorsAt)
	rescale(part, partExponentsAt, partFactorsAt)
	build.VADDPS(part, total, total)
	build.VMOVUPS(total, sums.Offset(sumsAt))
	build.VMOVUPS(exponent, sums.Offset(exponentsAt))
}

func (c columns) divide() {
	c.begin(fmt.Sprint("divideColumns", c.vectors), columnDivideSignature)
	totals, sums := argument("totals"), argument("sums")
	countDown("row", argument("count"), 1, func() {
		c.eachOffset(func(_, offset int) {
			total := c.load(at(totals, offset))
			build.VDIVPS(at(sums, sumsAt+offset), total, total)
			build.VMOVUPS(total, at(totals, offset))
		})
		advance(totals, c.rowBytes())
	})
	end()
}
