package direction

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// The thresholds below are measured; docs/checks.md has the method, and docs/results.md the figures.
const (
	// leastErrors is how many standard errors a change must have.
	leastErrors = 6.0
	// Rounding has a direction of its own: it flattens attention and logits, by about the square of its size. So an effect
	// must be leastEffect times the noise, and biasGrowth times its square, in nats.
	leastEffect, biasGrowth = 0.2, 2.0
	// leastNoise keeps logprobs that were rounded for printing from counting.
	leastNoise = 0.005
	// A position counts as if it moved at most so many times as far as the median one.
	mostSway = 2.0
)

// series has a value for each claim of some replies, less the mean of its position, which only keeps the probabilities' sum at 1.
type series []float64

// position is a run of a series.
type position struct {
	reply, index int
	claims       []history.Claim
	from         int
	// noise is the control's deviation there.
	noise float64
}

func (p position) of(s series) series { return s[p.from : p.from+len(p.claims)] }

// frame is how far the server and the control are from the reference, in some replies.
type frame struct {
	replies           []*grading.Reply
	positions         []position
	size              int
	residual, control series
}

func newFrame(replies []*grading.Reply) *frame {
	f := &frame{replies: replies}
	for reply, g := range replies {
		for _, at := range g.Tokens {
			if !telling(at) {
				continue
			}
			shifts := make([]float64, len(at.Top))
			for i, token := range at.Top {
				shifts[i] = float64(token.Control - token.Logprob)
			}
			f.positions = append(f.positions, position{reply, at.Index, at.Claims, f.size, stats.Deviation(shifts)})
			f.size += len(at.Claims)
		}
	}
	f.residual = f.series(func(p position, i int) float64 { return float64(p.claims[i].Claimed - p.claims[i].Logprob) })
	f.control = f.series(func(p position, i int) float64 { return float64(p.claims[i].Control - p.claims[i].Logprob) })
	return f
}

func telling(at grading.Token) bool { return len(at.Claims) > 1 && at.Index < history.NudgedPositions }

func (f *frame) series(value func(p position, claim int) float64) series {
	all := make(series, f.size)
	for _, p := range f.positions {
		values, mean := p.of(all), 0.0
		for i := range values {
			values[i] = value(p, i)
			mean += values[i] / float64(len(values))
		}
		for i := range values {
			values[i] -= mean
		}
	}
	return all
}

// direction is how a unit of change in a setting moves the logprobs, by one nudge for each reply.
func (f *frame) direction(s Setting, nudges []*history.Nudge) series {
	// The server chose which tokens to list by its own logprobs. Against the reference's, its noise would look like flatter logits.
	if !s.NeedsNudge() {
		return f.series(func(p position, i int) float64 { return float64(p.claims[i].Claimed) })
	}
	return f.series(func(p position, i int) float64 {
		nudge := nudges[p.reply]
		if p.index >= len(nudge.Logprobs) || i >= len(nudge.Logprobs[p.index]) {
			return 0
		}
		return float64(nudge.Logprobs[p.index][i]-p.claims[i].Logprob) / cmp.Or(s.ChangeTo(nudge.Value), 1)
	})
}

// weights discount the positions that rounding moves most, and those at which anything tips the model over.
func (f *frame) weights(directions []series) []float64 {
	weights, sizes := make([]float64, len(f.positions)), make([]float64, len(f.positions))
	for i, p := range f.positions {
		sizes[i] = p.noise
	}
	usual := max(stats.Median(sizes), leastNoise)
	for i, p := range f.positions {
		weights[i] = 1 / math.Hypot(p.noise, usual)
	}
	sway := slices.Repeat([]float64{1}, len(weights))
	for _, s := range append([]series{f.residual}, directions...) {
		for i, p := range f.positions {
			sizes[i] = weights[i] * p.of(s).size()
		}
		if limit := mostSway * stats.Median(sizes); limit > 0 {
			for i, size := range sizes {
				sway[i] = max(sway[i], size/limit)
			}
		}
	}
	for i := range weights {
		weights[i] /= sway[i]
	}
	// Weighted series are then still in nats.
	scale := series(weights).size()
	for i := range weights {
		weights[i] /= scale
	}
	return weights
}

func (f *frame) weigh(s series, weights []float64) series {
	weighted := make(series, len(s))
	for i, p := range f.positions {
		for j, value := range p.of(s) {
			weighted[p.from+j] = weights[i] * value
		}
	}
	return weighted
}

func (s series) dot(other series) (sum float64) {
	for i := range s {
		sum += s[i] * other[i]
	}
	return sum
}

// size is the root mean square.
func (s series) size() float64 { return math.Sqrt(s.dot(s) / float64(max(1, len(s)))) }

// along is the multiple of a direction that comes closest.
func (s series) along(direction series) float64 {
	return s.dot(direction) / cmp.Or(direction.dot(direction), 1)
}

// without takes out all that moves with directions that are at right angles to each other.
func (s series) without(directions ...series) series {
	rest := slices.Clone(s)
	for _, direction := range directions {
		share := rest.along(direction)
		for i := range rest {
			rest[i] -= share * direction[i]
		}
	}
	return rest
}

// Fit is how far the server's logprobs follow one direction.
type Fit struct {
	// Change is that of the setting, Bias the control's, and Error the standard error.
	Change, Bias, Error float64
	// Reach is how far a unit of change moves the logprobs. Noise is what the fit leaves, or the control's if that is more.
	Reach, Noise float64
	// whole and left are the server's distance from the reference before and after the fit, and control the control's.
	whole, left, control float64
}

// fit fits directions together, and returns what is due to each one beyond all the others.
func (f *frame) fit(directions ...series) []Fit {
	weights := f.weights(directions)
	residual, control := f.weigh(f.residual, weights), f.weigh(f.control, weights)
	fits := make([]Fit, len(directions))
	for k := range directions {
		var others []series
		for _, other := range slices.Delete(slices.Clone(directions), k, k+1) {
			others = append(others, f.weigh(other, weights).without(others...))
		}
		own := f.weigh(directions[k], weights).without(others...)
		left := residual.without(append(others, own)...)
		fits[k] = Fit{
			Change: residual.along(own), Bias: control.along(own), Error: f.standardError(left, own), Reach: own.size(),
			Noise: max(left.size(), control.size(), leastNoise), whole: residual.size(), left: left.size(), control: control.size(),
		}
	}
	return fits
}

// standardError lets a reply's positions err together. A few replies may agree by luck, so it is never less than if they did not.
func (f *frame) standardError(left, direction series) float64 {
	byReply, byPosition := make(series, len(f.replies)), 0.0
	for _, p := range f.positions {
		product := p.of(left).dot(p.of(direction))
		byReply[p.reply] += product
		byPosition += product * product
	}
	replies := float64(len(byReply))
	return math.Sqrt(max(byReply.dot(byReply)*replies/max(1, replies-1), byPosition)) / cmp.Or(direction.dot(direction), 1)
}

// excess is the part of the change that neither an exact server nor the control would show.
func (f Fit) excess() float64 {
	return max(0, f.Change-max(0, f.Bias), min(0, f.Bias)-f.Change)
}

func (f Fit) leastEffect() float64 { return f.Noise * max(leastEffect, biasGrowth*f.Noise) }

// LeastChange is the one that has the least effect. It is infinite for a setting that moves nothing.
func (f Fit) LeastChange() float64 { return f.leastEffect() / f.Reach }

// Effect is the excess as a multiple of that.
func (f Fit) Effect() float64 { return f.excess() / f.LeastChange() }

// Errors is the excess in standard errors.
func (f Fit) Errors() float64 { return f.excess() / max(f.Error, math.SmallestNonzeroFloat32) }

// Shows reports whether neither chance nor the bias of rounding accounts for the change.
func (f Fit) Shows() bool { return f.Effect() >= 1 && f.Errors() >= leastErrors }
