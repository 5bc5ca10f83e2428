package grading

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
func (f Fit) WrongLogprobs() bool { return f.Variation > SuspectVariation }

// WithinNoise reports whether a healthy server could have given the reply.
func (f Fit) WithinNoise() bool { return f.Stray == nil && !f.WrongLogprobs() }

// MeasureFits returns the Fit of each of a case's samples, all of which must have a replay with positions.
func MeasureFits(c *history.Case) []Fit {
	// One wild token must not outweigh all the others.
	const widestMargin = 10
	floor := MeasureNoise(c)
	var fits []Fit
	for _, s := range c.Samples {
		g := Grade(s, c.Reference, floor)
		fit, bad := Fit{}, g.FirstWrong()
		if s.Asked.Greedy() {
			bad = g.FirstSuspect()
		}
		if bad != nil {
			fit.Stray = &bad.Position
		}
		// Text does not show what a server may have hidden. That spares it a failure, but is no sign of a fit.
		ambiguous := s.Replay.Positions[len(g.Tokens):]
		if i := slices.IndexFunc(ambiguous, isFarOff); bad == nil && i >= 0 {
			fit.Stray, fit.InDoubt = &ambiguous[i], true
		}
		fit.Variation, _ = g.VariationRatio()
		for _, p := range s.Replay.Positions {
			margin := min(Margin(p), widestMargin)
			fit.LogprobDistance += Variation(p.Claims, ClaimedOf) / float64(len(s.Replay.Positions))
			fit.Distance += (margin + Variation(p.Claims, ClaimedOf)) / float64(len(s.Replay.Positions))
		}
		fits = append(fits, fit)
	}
	return fits
}
