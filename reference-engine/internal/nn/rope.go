package nn

import (
	"fmt"
	"math"

	"github.com/inferdiff/inferdiff/reference-engine/internal/kernels/stablemath"
	"github.com/inferdiff/inferdiff/reference-engine/internal/nn/pass"
)

// ropeDivisors is where GGUF files keep Llama 3's scaling: one divisor per frequency.
var ropeDivisors = Name{GGUF: "rope_freqs.weight"}

// neverTurns is the divisor with which GGUF stands for a frequency of 0.
const neverTurns = 1e30

// maxFrequency keeps every angle within the range of stablemath.SinCos. Real models stay at or below 1.
const maxFrequency = 4

// Rope describes a rotary position embedding.
type Rope struct {
	kind   string // "default", "linear", "llama3", "yarn" or "proportional"
	size   int    // how many of a head's values turn
	base   float64
	factor float64 // how much slower the scaled frequencies turn
	// Llama 3 and YaRN scale only the frequencies that turn fewer than lowTurns times in the original context, keep those
	// above highTurns, and blend between.
	originalContext     int
	lowTurns, highTurns float64
	fractionalBounds    bool    // YaRN's blend need not start and end at a pair
	amplitude           float64 // multiplies queries and keys
	proportion          float64 // of the pairs that turn at all, in the proportional kind
	local               bool    // of the layers with a window, to which ropeDivisors do not apply
	allDimensions       float64 // YaRN's mscale_all_dim, where it counts
	queryGrowth         float64 // see WithQueryGrowth
}

// RopeSettings are those in rope_scaling, or in the rope_parameters that replaced it in transformers 5.
func (b *Builder) RopeSettings() Settings {
	if b.Ignore("rope_parameters"); len(b.object("rope_scaling")) > 0 {
		return b.Object("rope_scaling", "rope")
	}
	return b.Object("rope_parameters", "rope")
}

// Rope reads the model's rotary embedding, which turns whole heads.
func (b *Builder) Rope() Rope {
	b.Refuse("partial_rotary_factor", "rope.dimension_count", b.wholeHead(), "RoPE on part of a head")
	b.RopeSettings().Refuse("partial_rotary_factor", "", 1, "RoPE on part of a head")
	return b.ropeOn(b.HeadSize)
}

// PartialRope reads a rotary embedding that turns only the start of each head: the given fraction, unless it says.
func (b *Builder) PartialRope(fraction float64) Rope {
	fraction = b.RopeSettings().Positive("partial_rotary_factor", "", b.Positive("partial_rotary_factor", "", fraction))
	size := b.Size("", "rope.dimension_count", max(1, int(float64(b.HeadSize)*min(fraction, 2))))
	if size%2 != 0 || size > b.HeadSize {
		b.Failf("RoPE cannot turn %d of a head's %d values", size, b.HeadSize)
	}
	return b.ropeOn(size)
}

// LatentRope reads a rotary embedding of so many values as DeepSeek has it, where YaRN also multiplies the scores.
func (b *Builder) LatentRope(size int) (r Rope, scoreFactor float64) {
	b.Refuse("", "rope.dimension_count", size, "RoPE on another part of a head")
	b.Refuse("partial_rotary_factor", "", 1, "RoPE on another part of a head")
	s := b.RopeSettings()
	s.Refuse("partial_rotary_factor", "", 1, "RoPE on another part of a head")
	if r = b.ropeOn(size); r.kind != "yarn" {
		return r, 1
	}
	weight := s.Number("mscale_all_dim", "scaling.yarn_log_multiplier", 0)
	if b.IsGGUF() && weight != 0 {
		// The file has a tenth of mscale_all_dim, and llama.cpp takes mscale to be the same.
		weight, r.amplitude = weight/float64(float32(0.1)), 1
	}
	return r, r.growth(weight) * r.growth(weight)
}

// IgnoreMultimodalRope is for models that give a token a position in time, height and width. In text all three are equal.
func (b *Builder) IgnoreMultimodalRope() {
	b.RopeSettings().Ignore("mrope_section", "mrope_interleaved", "dimension_sections")
	b.noteSections()
}

// LocalAndGlobalRope reads Gemma's two rotary embeddings, for the layers with a window and for the others.
func (b *Builder) LocalAndGlobalRope() (local, global Rope) {
	s := b.Object("rope_parameters", "rope")
	if b.IsGGUF() {
		b.Refuse("", "rope.dimension_count", b.HeadSize, "RoPE on part of a head")
		local = Rope{kind: "default", base: s.Positive("", "freq_base_swa", 1e4), factor: 1, amplitude: 1, local: true}
		return local, b.readRope(s, 0, s.Positive("", "freq_base", Required))
	}
	sliding, full := s.Object("sliding_attention", ""), s.Object("full_attention", "")
	sliding.Refuse("partial_rotary_factor", "", 1, "RoPE on part of a head")
	local = b.readRope(sliding, 0, sliding.Positive("rope_theta", "", b.Positive("rope_local_base_freq", "", 1e4)))
	b.noted["rope.freq_base_swa"] = float32(local.base)
	base := full.Positive("rope_theta", "", b.Positive("rope_theta", "", 1e6))
	if len(b.object("rope_scaling")) > 0 {
		full.Ignore("rope_type", "factor")
		full = b.Object("rope_scaling", "")
	}
	return local, b.readRope(full, 0, base)
}

// On returns the embedding for whole heads of a size.
func (r Rope) On(headSize int) Rope {
	r.size = headSize
	return r
}

func (b *Builder) ropeOn(size int) Rope {
	s := b.RopeSettings()
	return b.readRope(s, size, s.Positive("rope_theta", "freq_base", b.Positive("rope_theta", "", 10000)))
}

// readRope reads how the frequencies are scaled.
func (b *Builder) readRope(s Settings, size int, base float64) Rope {
	r := Rope{size: size, base: base, factor: 1, amplitude: 1}
	const original = "original_max_position_embeddings"
	r.originalContext = b.Size(original, "", s.Size(original, "scaling.original_context_length", b.ContextLength))
	s.Ignore("max_position_embeddings", "scaling.finetuned", "scaling.beta_*") // Ollama writes the betas even without YaRN.

	r.kind = s.Text("rope_type", "scaling.type", s.Text("type", "", "default"))
	factor := s.Number("factor", "scaling.factor", s.Number("", "scale_linear", 0))
	if b.IsGGUF() && s.Text("", "scaling.type", "") == "" {
		r.kind = "linear"
	}
	switch {
	case r.kind == "default", b.IsGGUF() && (r.kind == "none" || r.kind == "linear" && factor == 0):
		r.kind = "default"
	case r.kind == "linear":
		r.factor = s.Positive("factor", "scaling.factor", factor)
	case r.kind == "llama3" && !b.IsGGUF():
		r.factor = s.Positive("factor", "", Required)
		r.lowTurns, r.highTurns = s.Positive("low_freq_factor", "", Required), s.Positive("high_freq_factor", "", Required)
		if r.highTurns <= r.lowTurns {
			s.reject("high_freq_factor", "", "above low_freq_factor")
		}
	case r.kind == "yarn":
		r.readYaRN(s)
	case r.kind == "proportional" && !b.IsGGUF():
		r.factor, r.proportion = s.Positive("factor", "", 1), s.Positive("partial_rotary_factor", "", 1)
	default:
		b.Failf("RoPE scaling of type %.60q is not supported (supported: none, linear, llama3, yarn, proportional)", r.kind)
	}
	s.Refuse("", "scaling.attn_factor", 1, "scaling the rotated values")
	b.noteRope(r)
	b.RopeBase, b.RopeScaled = r.base, r.kind != "default"
	return r
}

// wholeHead is how much of a head is rotated, in the format's unit.
func (b *Builder) wholeHead() int {
	if b.IsGGUF() {
		return b.HeadSize
	}
	return 1
}

// readYaRN knows llama.cpp's names in GGUF, and as their fallbacks Ollama's.
func (r *Rope) readYaRN(s Settings) {
	r.factor = s.Positive("factor", "scaling.factor", Required)
	r.highTurns = s.Positive("beta_fast", "scaling.yarn_beta_fast", s.Positive("", "scaling.beta_fast", 32))
	r.lowTurns = s.Positive("beta_slow", "scaling.yarn_beta_slow", s.Positive("", "scaling.beta_slow", 1))
	r.fractionalBounds = !s.Flag("truncate", "scaling.yarn_truncate", true)

	numerator := s.Number("mscale", "scaling.mscale", 0)
	if s.Has("", "scaling.yarn_log_multiplier") {
		numerator = 1
	}
	denominator := s.Number("mscale_all_dim", "scaling.yarn_log_multiplier", s.Number("", "scaling.mscale_all_dim", 0))
	if numerator == 0 || denominator == 0 {
		numerator, denominator = 1, 0
	}
	r.allDimensions = denominator
	r.amplitude = s.Positive("attention_factor", "", r.growth(numerator)/r.growth(denominator))
}

// growth is YaRN's mscale.
func (r Rope) growth(weight float64) float64 {
	return 1 + float64(0.1*weight*stablemath.Log(max(1, r.factor)))
}

// WithQueryGrowth multiplies each query by 1 + beta × ln(1 + the number of whole original contexts before it).
func (r Rope) WithQueryGrowth(beta float64) Rope {
	r.queryGrowth = beta
	return r
}

func (r Rope) forKeys() Rope { return r.WithQueryGrowth(0) }

func (r Rope) amplitudeAt(position int) float32 {
	if r.queryGrowth == 0 {
		return float32(r.amplitude)
	}
	return float32(r.amplitude * (1 + float64(r.queryGrowth*stablemath.Log(float64(1+position/r.originalContext)))))
}

// frequency rounds to float32 where transformers does. Models were trained with those frequencies, and at late
// positions one bit of a frequency is a visible part of an angle.
func (r Rope) frequency(pair int) float32 {
	exponent := float32(2*pair) / float32(r.size)
	power := float32(stablemath.Exp(float64(float64(exponent) * stablemath.Log(r.base))))
	plain, factor := 1/power, float32(r.factor)
	switch r.kind {
	case "llama3":
		turns := float64(r.originalContext) * float64(plain) / (2 * math.Pi)
		kept := float32(min(1, max(0, (turns-r.lowTurns)/(r.highTurns-r.lowTurns))))
		return float32((1-kept)*plain)/factor + float32(kept*plain)
	case "yarn":
		pairThatTurns := func(times float64) float64 {
			return float64(r.size) * stablemath.Log(float64(r.originalContext)/(times*2*math.Pi)) / (2 * stablemath.Log(r.base))
		}
		first, last := max(0, pairThatTurns(r.highTurns)), min(float64(r.size-1), pairThatTurns(r.lowTurns))
		if !r.fractionalBounds {
			first, last = math.Floor(first), math.Ceil(last)
		}
		if first == last {
			last += 0.001
		}
		kept := 1 - min(1, max(0, (float32(pair)-float32(first))/float32(last-first)))
		return float32(1/float32(factor*power)*(1-kept)) + float32(plain*kept)
	}
	return plain / factor
}

// rotation returns nil for the zero Rope. Layers that rotate alike share one.
func (b *Builder) rotation(r Rope) *pass.Rotation {
	if known := b.network.rotations[r]; known != nil || r.kind == "" {
		return known
	}
	frequencies := make([]float32, r.size/2)
	for pair := range frequencies {
		frequencies[pair] = r.frequency(pair)
	}
	if err := checkFrequencies(frequencies); err != nil {
		b.Failf("%w", err)
	}
	if r.kind == "proportional" {
		clear(frequencies[int(min(r.proportion, 1)*float64(r.size)/2):])
	}
	if b.IsGGUF() && !r.local && b.outsideLayers().hasTensor(ropeDivisors) {
		divide := func(divisors []float32) error {
			for pair, divisor := range divisors {
				frequencies[pair] /= divisor
			}
			err := checkFrequencies(frequencies)
			for pair, divisor := range divisors {
				if divisor >= neverTurns {
					frequencies[pair] = 0
				}
			}
			return err
		}
		b.outsideLayers().values(ropeDivisors, len(frequencies), small{}, divide)
	}
	rotation := &pass.Rotation{Base: r.base, Frequencies: frequencies, Amplitude: r.amplitudeAt}
	b.network.Layout.AddRotation(rotation)
	b.network.rotations[r] = rotation
	return rotation
}

func checkFrequencies(frequencies []float32) error {
	for pair, frequency := range frequencies {
		if usable := frequency > 0 && frequency <= maxFrequency; !usable {
			return fmt.Errorf("the RoPE base and scaling give frequency %d the value %g, outside the range (0, %d]", pair, frequency, maxFrequency)
		}
	}
	return nil
}
