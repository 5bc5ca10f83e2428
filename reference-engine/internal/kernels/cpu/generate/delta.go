package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The contract with the cpu package's deltaStep.
const (
	deltaSignature = "func(state, sums, key, query, decay, nextKey, nextDecay *float32, decayBytes, count int)"
	deltaStrip     = 32
	deltaRow       = deltaStrip * floatSize
	// Where the rows of sums start.
	changeOffset, outOffset, recalledOffset = 0, deltaRow, 2 * deltaRow
)

func deltaName(rounded bool) string {
	if rounded {
		return "stepDeltaBF16"
	}
	return "stepDelta"
}

func (t target) deltaRoutines() {
	t.stepDelta(false)
	t.stepDelta(true)
}

func (t target) stepDelta(rounded bool) {
	t.begin(deltaName(rounded), deltaSignature)
	state, sums, decayBytes := argument("state"), argument("sums"), argument("decayBytes")
	key, query, decay, nextKey, nextDecay := argument("key"), argument("query"), argument("decay"), argument("nextKey"), argument("nextDecay")
	vectors := deltaStrip / t.lanes
	outs, recalled, changes := t.zeros(vectors), t.zeros(vectors), make([]operand.Op, vectors)
	for i := range changes {
		if change := at(sums, changeOffset+i*t.vectorSize()); t.wide() {
			changes[i] = t.load(change)
		} else {
			changes[i] = change // AVX2 has no registers left.
		}
	}
	countDown("next", argument("count"), 1, func() {
		probe := t.broadcast(at(nextKey, 0))
		build.VMULPS(t.broadcast(at(nextDecay, 0)), probe, probe)
		k, q, d := t.broadcast(at(key, 0)), t.broadcast(at(query, 0)), t.broadcast(at(decay, 0))
		for i, change := range changes {
			s := t.vector()
			build.VMULPS(at(state, i*t.vectorSize()), d, s)
			build.VFMADD231PS(change, k, s)
			if rounded {
				t.roundBF16(s)
			}
			build.VMOVUPS(s, at(state, i*t.vectorSize()))
			build.VFMADD231PS(s, q, outs[i])
			build.VFMADD231PS(s, probe, recalled[i])
		}
		advance(state, deltaRow)
		for _, pointer := range []reg.Register{key, query, nextKey} {
			advance(pointer, floatSize)
		}
		build.ADDQ(decayBytes, decay)
		build.ADDQ(decayBytes, nextDecay)
	})
	for i := range vectors {
		build.VMOVUPS(outs[i], at(sums, outOffset+i*t.vectorSize()))
		build.VMOVUPS(recalled[i], at(sums, recalledOffset+i*t.vectorSize()))
	}
	end()
}

// roundBF16 is stablemath.RoundBF16, for finite values.
func (t target) roundBF16(x reg.VecVirtual) {
	odd := t.vector()
	build.VPSRLD(operand.U8(16), x, odd)
	build.VANDPS(t.bits(1), odd, odd)
	build.VPADDD(t.bits(0x7fff), x, x)
	build.VPADDD(odd, x, x)
	build.VANDPS(t.bits(0xffff0000), x, x)
}
