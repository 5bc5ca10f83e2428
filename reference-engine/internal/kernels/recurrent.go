package kernels

// Recurrent has the operations of a delta net. Those that take runs go through them in order, and through each run's rows
// in order, so their bits do not depend on where a sequence is cut. Below, exp(x) is exp2(-|x| × log₂e).
type Recurrent interface {
	// Convolve sets out, which is not in, to SiLU of a causal convolution of each column. Weights has a row for each tap,
	// the earliest first, and the rounded products are added in that order. The state is the last rows of in, one fewer
	// than the taps.
	Convolve(out, in, weights Buffer, runs []Run)
	// NormalizeL2 multiplies each run of size values by scale / sqrt(s + epsilon), where s is the lane sum of the rounded
	// squares.
	NormalizeL2(x Buffer, size int, epsilon, scale float32)
	// DeltaGates replaces each strength by its sigmoid, and each decay x by exp(rate × softplus(x + bias)), or, unless
	// floor is 0, by exp(floor × sigmoid(-rate × (x + bias))). Rates, which are not positive, and bias have one row.
	DeltaGates(decays, strengths, rates, bias Buffer, floor float32)
	// DeltaRule updates each head's state S, a matrix of keys by values, and reads it. With chains of fused multiply-adds
	// that run from +0 over the keys i, for each element of the value:
	//
	//	change = (value - chain of (key[i] × decay[i]) × S[i]) × strength
	//	S[i]   = fma(key[i], change, S[i] × decay[i]), rounded to stateFormat, which is Float32 or BFloat16
	//	out    = chain of query[i] × S[i]
	DeltaRule(out Buffer, in DeltaInputs, shape DeltaShape, stateFormat Format, runs []Run)
}

// DeltaInputs have a row for each token. Decays has a value for each value head, or for each of its keys too.
type DeltaInputs struct{ Queries, Keys, Values, Decays, Strengths Buffer }

// DeltaShape describes the heads of a delta net. Several value heads may share the query and key of one key head.
type DeltaShape struct {
	KeyHeads, ValueHeads, KeySize, ValueSize int
	// Tiled means that value heads take the key heads in turn. Otherwise neighbours share one.
	Tiled bool
}

const (
	// MaxDeltaKeySize lets a strip of a state fit in a GPU's shared memory.
	MaxDeltaKeySize = 256
	// DeltaStrip is how many elements of a value lie side by side in a state, which is [head][strip][key][DeltaStrip].
	DeltaStrip = 32
)

// Strips returns how many strips a head has. The last is padded with zeros.
func (s DeltaShape) Strips() int { return (s.ValueSize + DeltaStrip - 1) / DeltaStrip }

// StateSize returns the number of values in a sequence's state.
func (s DeltaShape) StateSize() int { return s.ValueHeads * s.Strips() * s.KeySize * DeltaStrip }

// Sharing returns how many neighbouring value heads have one key head: value head h has number h / Sharing mod KeyHeads.
func (s DeltaShape) Sharing() int {
	if s.Tiled {
		return 1
	}
	return s.ValueHeads / s.KeyHeads
}
