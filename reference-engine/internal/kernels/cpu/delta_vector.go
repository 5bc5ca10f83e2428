//go:build amd64 || arm64

package cpu

// deltaStepper is the assembly behind stepDelta.
type deltaStepper func(state, sums, key, query, decay, nextKey, nextDecay *float32, decayBytes, count int)

func (v *vector) stepDelta(s deltaStep) {
	count, decayBytes, run := len(s.this.key), 0, v.deltaStepper
	_, _, _ = s.state[count*len(s.sums.out)-1], s.this.query[count-1], s.next.key[count-1]
	if len(s.this.decay) > 1 {
		_, _, decayBytes = s.this.decay[count-1], s.next.decay[count-1], 4
	}
	if s.rounded {
		run = v.deltaStepperBF16
	}
	run(&s.state[0], &s.sums.change[0], &s.this.key[0], &s.this.query[0], &s.this.decay[0], &s.next.key[0], &s.next.decay[0], decayBytes, count)
}
