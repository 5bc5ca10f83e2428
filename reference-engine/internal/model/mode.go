package model

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels"
	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// Mode is everything but weights and tokens that decides the logits. The zero value is exact. Sequences can share a
// pass or a prefix only if their modes are equal.
type Mode struct {
	Rounding Rounding
	Cache    CacheType
	Weights  Quantization
	Window   int // the most positions that a token attends to, its own included; 0 leaves it to the model
	Rope     Rope
	Settings Settings
	Seams    *Seams // may be nil
}

// Settings depart from the model's scales and from its norms' epsilon.
type Settings = pass.Settings

// Rope departs from the model's rotary embedding. Zero values keep it. Like servers' settings, it spares one that
// only layers with a window use, and that has a base of its own.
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

// Seams replace parts of the model, for the sequences of one Mode. Each may be nil.
type Seams struct {
	// Kernels wraps the back end, once.
	Kernels func(kernels.Backend) kernels.Backend
	// Frequencies may change the radians per position of each rotary embedding that Rope applies to.
	Frequencies func([]float32)
	// Routing may read and change each token's choice of experts. Only tokens whose logits are wanted reach the last layer.
	Routing func(*pass.Route)
	// Rewind may change where the scheduler takes a sequence with recurrent layers back to.
	Rewind func(*Rewind)
	// Head has the seams of the MTP head that drafts for these sequences.
	Head *Seams
}

// variantFor makes a Mode ready to run, but for its weights.
func (m *Model) variantFor(mode Mode) (pass.Variant, error) {
	if v, known := m.variants[mode]; known {
		return v, nil
	}
	precision, known := precisions[mode.Rounding]
	if !known {
		return pass.Variant{}, fmt.Errorf("rounding %d is unknown", mode.Rounding)
	}
	if precision.DeclaredInputs && m.network.Float8Cache && mode.Cache == "" {
		precision = CacheFP8.apply(precision)
	}
	precision.QuantizedInput = quantizers[mode.Weights].input
	v, seams := pass.Variant{Backend: m.backend, Precision: mode.Cache.apply(precision), Window: mode.Window, Settings: mode.Settings}, cmp.Or(mode.Seams, &Seams{})
	if v.Routing = seams.Routing; seams.Kernels != nil {
		v.Backend = seams.Kernels(v.Backend)
	}
	for _, rotation := range m.network.Layout.Rotations {
		frequencies := slices.Clone(rotation.Frequencies)
		if rotation.Base == m.network.RopeBase {
			mode.Rope.apply(frequencies, rotation.Base)
			if seams.Frequencies != nil {
				seams.Frequencies(frequencies)
			}
		}
		v.Frequencies = append(v.Frequencies, frequencies)
	}
	// Requests choose these, so there is no end to them.
	if mode.Rope == (Rope{}) && mode.Settings == (Settings{}) {
		m.variants[mode] = v
	}
	return v, nil
}
