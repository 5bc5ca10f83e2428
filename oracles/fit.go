package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// Fit is how well a reply fits the model that replayed it, by the measures of the check fidelity.
type Fit struct {
	// Stray is the first position whose token rounding cannot explain, or nil.
	Stray *history.Position
	// InDoubt is set if Stray comes after text that the server may have hidden, and so may be no fault of the tokens.
	InDoubt bool
	// Variation is how many times further off the target's logprobs are than the control's, or 0 without logprobs.
	Variation float64
	// Distance is the mean over positions of the token's margin and the logprobs' total variation. It needs no control.
	Distance float64
	// LogprobDistance is the logprobs' part of that.
	LogprobDistance float64
}

// WrongLogprobs reports whether the logprobs are beyond rounding noise.
func (f Fit) WrongLogprobs() bool { return f.Variation > suspectVariation }

// WithinNoise reports whether a healthy server could have given the reply.
func (f Fit) WithinNoise() bool { return f.Stray == nil && !f.WrongLogprobs() }

// MeasureFits returns the Fit of each of a case's samples, all of which must have a replay with positions.
func MeasureFits(c *history.Case) []Fit {
	// One wild token must not outweigh all the others.
	const widestMargin = 10
	floor := measureNoise(c)
	var fits []Fit
	for _, s := range c.Samples {
		g := grade(s, c.Reference, floor)
		fit, bad := Fit{}, g.objection()
		if s.Asked.Greedy() {
			bad = g.suspect()
		}
		if bad != nil {
			fit.Stray = &bad.Position
		}
		// Text leaves in doubt what a server may have hidden. That acquits it of a failure, but is no sign of a fit.
		doubted := s.Replay.Positions[len(g.steps):]
		if i := slices.IndexFunc(doubted, func(p history.Position) bool { return p.Top[0].Logprob-p.Emitted.Logprob > roughMargin }); bad == nil && i >= 0 {
			fit.Stray, fit.InDoubt = &doubted[i], true
		}
		fit.Variation, _ = g.variationRatio()
		for _, p := range s.Replay.Positions {
			margin := min(float64(p.Top[0].Logprob-p.Emitted.Logprob), widestMargin)
			fit.LogprobDistance += variation(p.Claims, claimedOf) / float64(len(s.Replay.Positions))
			fit.Distance += (margin + variation(p.Claims, claimedOf)) / float64(len(s.Replay.Positions))
		}
		fits = append(fits, fit)
	}
	return fits
}
