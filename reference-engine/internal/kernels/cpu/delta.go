package cpu

import (
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// deltaToken is one token's part in one head. Decay has one value, or one for each key.
type deltaToken struct{ key, query, decay []float32 }

// deltaSums are what a step reads and writes besides the state: it takes change, and gives the other two.
type deltaSums struct{ change, out, recalled [kernels.DeltaStrip]float32 }

// deltaStep takes a strip of a state past a token. The next token's key is looked up in the same sweep, so that the
// state is read once for each token, and twice as many chains hide one another's latency.
type deltaStep struct {
	state      []float32 // [key][kernels.DeltaStrip]
	sums       *deltaSums
	this, next deltaToken
	rounded    bool // to bfloat16
}

func (portable) stepDelta(s deltaStep) {
	clear(s.sums.out[:])
	clear(s.sums.recalled[:])
	for i, key := range s.this.key {
		row, channel := s.state[i*kernels.DeltaStrip:][:kernels.DeltaStrip], i%len(s.this.decay)
		for lane := range row {
			row[lane] *= s.this.decay[channel]
		}
		stablemath.AddProducts(row, key, s.sums.change[:])
		if s.rounded {
			roundRow(row, row, kernels.BFloat16)
		}
		stablemath.AddProducts(s.sums.out[:], s.this.query[i], row)
		stablemath.AddProducts(s.sums.recalled[:], float32(s.next.key[i]*s.next.decay[channel]), row)
	}
}

var (
	ones = slices.Repeat([]float32{1}, max(kernels.MaxDeltaKeySize, convolvedAtOnce))
	// Adding a product of these and +0 changes no value, not even the sign of a zero.
	negativeZeros = slices.Repeat([]float32{math.Float32frombits(signBit)}, kernels.MaxDeltaKeySize)
)

// DeltaRule gives a task one strip of one head, which stays in the first-level cache through all the rows.
func (b *backend) DeltaRule(out kernels.Buffer, in kernels.DeltaInputs, shape kernels.DeltaShape, stateFormat kernels.Format, runs []kernels.Run) {
	to, queries, keys, values, decays, strengths := own(out), own(in.Queries), own(in.Keys), own(in.Values), own(in.Decays), own(in.Strengths)
	stripSize, decaySize := shape.KeySize*kernels.DeltaStrip, decays.width/shape.ValueHeads
	idle := deltaToken{negativeZeros[:shape.KeySize], ones[:shape.KeySize], ones[:decaySize]}

	b.run(4*to.rows*shape.StateSize(), shape.ValueHeads*shape.Strips(), func(task, thread int) {
		head, firstLane := task/shape.Strips(), task%shape.Strips()*kernels.DeltaStrip
		keyStart, valueStart := head/shape.Sharing()%shape.KeyHeads*shape.KeySize, head*shape.ValueSize+firstLane
		lanes, sums := min(kernels.DeltaStrip, shape.ValueSize-firstLane), &b.scratch[thread].delta
		token := func(row int) deltaToken {
			return deltaToken{
				keys.row(row)[keyStart:][:shape.KeySize], queries.row(row)[keyStart:][:shape.KeySize], decays.row(row)[head*decaySize:][:decaySize],
			}
		}
		for _, run := range runs {
			step := deltaStep{state: own(run.To).row(0)[task*stripSize:][:stripSize], sums: sums, this: idle, next: token(run.First)}
			copy(step.state, own(run.From).row(0)[task*stripSize:])
			clear(sums.change[:])
			b.routines.stepDelta(step) // only looks up the first key
			step.rounded = stateFormat == kernels.BFloat16
			for row, last := run.First, run.First+run.Rows-1; row <= last; row++ {
				strength := strengths.row(row)[head]
				for lane, value := range values.row(row)[valueStart:][:lanes] {
					sums.change[lane] = (value - sums.recalled[lane]) * strength
				}
				step.this, step.next = step.next, token(min(row+1, last))
				b.routines.stepDelta(step)
				copy(to.row(row)[valueStart:], sums.out[:lanes])
			}
		}
	})
}

func probeDelta(r routines) []float32 {
	const keys = 5
	var results []float32
	for _, decays := range []int{1, keys} {
		state, sums, x := noise(keys*kernels.DeltaStrip, 2), new(deltaSums), noise(5*keys, 1)
		copy(sums.change[:], noise(kernels.DeltaStrip, 1))
		this, next := deltaToken{x[:keys], x[keys:], x[2*keys:][:decays]}, deltaToken{key: x[3*keys:], decay: x[4*keys:][:decays]}
		r.stepDelta(deltaStep{state, sums, this, next, decays > 1})
		results = slices.Concat(results, state, sums.out[:], sums.recalled[:])
	}
	return results
}
