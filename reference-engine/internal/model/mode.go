package model

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
)

// Mode is everything but weights and tokens that decides the logits. The zero value is exact. Sequences can share a
// pass or a prefix only if their modes are equal.
type Mode struct {
	Rounding Rounding
	Cache    CacheType
	Weights  Quantization
	Window   int // how many positions a token attends to, its own included; 0 for all
	Rope     Rope
	Seams    *Seams // may be nil
}

// Rope departs from the model's rotary embedding. Zero values keep it.
type Rope struct {
	Base float64
	// Scale multiplies positions.
	Scale float64
}

// apply keeps whatever scaling the model has.
func (r Rope) apply(frequencies []float32, ownBase float64) {
	for pair := range frequencies {
		if r.Base > 0 {
			exponent := float64(float64(pair) / float64(len(frequencies)) * stablemath.Log(ownBase/r.Base))
			frequencies[pair] *= float32(stablemath.Exp(exponent))
		}
		if r.Scale > 0 {
			frequencies[pair] *= float32(r.Scale)
		}
	}
}

// Seams replace parts of the model, for the sequences of one Mode. Each may be nil, and is called once.
type Seams struct {
	// Kernels wraps the back end.
	Kernels func(kernels.Backend) kernels.Backend
	// Frequencies may change RoPE's radians per position.
	Frequencies func([]float32)
}

// variant is a Mode, ready to run.
type variant struct {
	kernels.Backend
	precision   precision
	frequencies []float32
}

func (m *Model) variantFor(mode Mode) (*variant, error) {
	if v := m.variants[mode]; v != nil {
		return v, nil
	}
	precision, known := mode.Rounding.precision()
	if !known {
		return nil, fmt.Errorf("rounding %d is unknown", mode.Rounding)
	}
	precision.quantizedInput = quantizers[mode.Weights].input
	v := &variant{m.backend, mode.Cache.apply(precision, m.config.HeadSize), slices.Clone(m.frequencies)}
	mode.Rope.apply(v.frequencies, m.config.rope.base)
	if seams := mode.Seams; seams != nil {
		if seams.Kernels != nil {
			v.Backend = seams.Kernels(v.Backend)
		}
		if seams.Frequencies != nil {
			seams.Frequencies(v.frequencies)
		}
	}
	// Requests choose these, so there is no end to them.
	if mode.Rope == (Rope{}) {
		m.variants[mode] = v
	}
	return v, nil
}
