// Package diagnosis says more of a failure: its likely cause, where it starts, and whether it lasts.
package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// These were measured on llama.cpp with SmolLM2-135M.
const (
	// clearLikeness shows the very departure. Any two kinds of damage are a little alike, as each flattens the logprobs.
	clearLikeness = 0.7
	// clearLead tells a fault from its opposite, such as too high a RoPE base from too low a one.
	clearLead = 1.0
	// Rounding of the right kind and another draw takes the logprobs between so many times as far.
	leastSize, largestSize = 0.5, 1.5
	// mostProbes is how many replies each suspect is tried on.
	mostProbes = 3
)

// MeasureSuspect fills in how well a departure from the model accounts for a sample's reply. other is a replay of the
// same tokens whose control has that departure.
func MeasureSuspect(suspect history.Suspect, s *history.Sample, other *history.Replay, reference *history.Reference) history.Suspect {
	under := *s
	under.Replay = other
	g := grading.Grade(&under, reference, grading.MeasureNoise(&history.Case{Reference: reference, Samples: []*history.Sample{&under}}))
	suspect.Stray = g.FirstSuspect() != nil

	var logprobs, flips cosine
	var theirs, ours, margins, marginsLeft float64
	for i, own := range s.Replay.Positions {
		departed := other.Positions[i]
		if i < len(g.Tokens) {
			margin, best := grading.Margin(own), slices.MaxFunc(departed.Top, func(a, b history.Scored) int { return cmp.Compare(a.Control, b.Control) })
			margins, marginsLeft = margins+margin, marginsLeft+max(0, float64(best.Control-departed.Emitted.Control))
			if j := slices.IndexFunc(departed.Top, func(t history.Scored) bool { return t.ID == own.Top[0].ID }); margin > 0 && j >= 0 {
				flips.add(margin, margin+float64(departed.Emitted.Control-departed.Top[j].Control))
			}
		}
		claims := slices.Clone(own.Claims)
		for j := range min(len(claims), len(departed.Claims)) {
			claims[j].Control = departed.Claims[j].Control
		}
		theirs, ours = theirs+grading.Variation(claims, grading.ClaimedOf), ours+grading.Variation(claims, grading.ControlOf)
		ourShifts := shifts(claims, grading.ControlOf)
		for j, shift := range shifts(claims, grading.ClaimedOf) {
			logprobs.add(shift, ourShifts[j])
		}
	}
	switch {
	case ours > 0:
		suspect.Size, suspect.Likeness = theirs/ours, logprobs.value()
	// A fault comes in every size, so it is enough that this one pushes the same way.
	case suspect.Declare == "" && flips.count > 1:
		suspect.Likeness = flips.value()
	case margins > 0:
		suspect.Likeness = max(0, 1-marginsLeft/margins)
	}
	return suspect
}

// cosine says how far two series move together, from -1 to 1.
type cosine struct{ count, product, firstSquares, secondSquares float64 }

func (c *cosine) add(first, second float64) {
	*c = cosine{c.count + 1, c.product + first*second, c.firstSquares + first*first, c.secondSquares + second*second}
}

func (c cosine) value() float64 {
	return c.product / cmp.Or(math.Sqrt(c.firstSquares*c.secondSquares), 1)
}

// shifts leaves out what all of a position's logprobs have in common, which only keeps their sum at 1.
func shifts(claims []history.Claim, other func(history.Claim) float32) []float64 {
	all, mean := make([]float64, len(claims)), 0.0
	for i, claim := range claims {
		all[i] = float64(other(claim) - claim.Logprob)
		mean += all[i] / float64(len(claims))
	}
	for i := range all {
		all[i] -= mean
	}
	return all
}

// LikelyCause has the suspects tried, one after the other, on a few replies that stray. It is "" if none fits.
func LikelyCause(v *view.Case, probes []*history.Sample) string {
	if probes = probes[:min(len(probes), mostProbes)]; len(probes) == 0 {
		return ""
	}
	var faults, fitting []history.Suspect
	for i := 0; ; i++ {
		suspect, tried := suspectOn(v, probes, i)
		switch {
		case !tried:
			return describeSuspects(fitting)
		case suspect.Declare == "":
			faults = append(faults, suspect)
			slices.SortFunc(faults, func(a, b history.Suspect) int { return cmp.Compare(b.Likeness, a.Likeness) })
			if faults[0].Likeness-faults[len(faults)-1].Likeness >= clearLead {
				return fmt.Sprintf("they stray as with %s, so look at the forward pass (RoPE)", faults[0].Name)
			}
		case suspect.Likeness >= clearLikeness:
			return fmt.Sprintf("they stray just as with %s; if that is meant, pass --declare %s", suspect.Name, suspect.Declare)
		case !suspect.Stray && (suspect.Size == 0 || leastSize <= suspect.Size && suspect.Size <= largestSize):
			fitting = append(fitting, suspect)
		}
	}
}

// suspectOn returns the mean of a suspect's measures, or asks for those that are missing.
func suspectOn(v *view.Case, probes []*history.Sample, index int) (mean history.Suspect, tried bool) {
	tried = true
	for _, s := range probes {
		replay := s.Replay
		if index >= len(replay.Suspects) {
			if tried = false; replay.MoreSuspects {
				v.Needs.Replays = append(v.Needs.Replays, s.Number)
			}
			continue
		}
		one := replay.Suspects[index]
		mean.Name, mean.Declare, mean.Stray = one.Name, one.Declare, mean.Stray || one.Stray
		mean.Size, mean.Likeness = mean.Size+one.Size/float64(len(probes)), mean.Likeness+one.Likeness/float64(len(probes))
	}
	return mean, tried
}

// describeSuspects names the two nearest in size, or without logprobs the two mildest.
func describeSuspects(fitting []history.Suspect) string {
	if len(fitting) == 0 {
		return ""
	}
	slices.SortStableFunc(fitting, func(a, b history.Suspect) int { return cmp.Compare(math.Abs(a.Size-1), math.Abs(b.Size-1)) })
	var causes []string
	for _, suspect := range fitting[:min(len(fitting), 2)] {
		causes = append(causes, fmt.Sprintf("%s (--declare %s)", suspect.Name, suspect.Declare))
	}
	otherwise := "look at the forward pass"
	if fitting[0].Size == 0 {
		otherwise = "logprobs would tell the sampler from the forward pass"
	}
	return fmt.Sprintf("that is within the noise of %s, the likely cause; if the server has no such thing, %s", strings.Join(causes, " or "), otherwise)
}
