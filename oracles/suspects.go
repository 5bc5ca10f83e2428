package oracles

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/runner/history"
)

// These are measured; docs/fidelity.md has the figures.
const (
	// clearLikeness shows the very departure. Any two kinds of damage are a little alike, as each flattens the logprobs.
	clearLikeness = 0.7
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
	g := grade(&under, reference, measureNoise(&history.Case{Reference: reference, Samples: []*history.Sample{&under}}))
	suspect.Stray = g.suspect() != nil

	var product, theirSquares, ourSquares, theirs, ours, margin, marginLeft float64
	for i, own := range s.Replay.Positions {
		departed := other.Positions[i]
		if i < len(g.steps) {
			best := slices.MaxFunc(departed.Top, func(a, b history.Scored) int { return cmp.Compare(a.Control, b.Control) })
			margin, marginLeft = margin+float64(own.Top[0].Logprob-own.Emitted.Logprob), marginLeft+max(0, float64(best.Control-departed.Emitted.Control))
		}
		claims := slices.Clone(own.Claims)
		for j := range min(len(claims), len(departed.Claims)) {
			claims[j].Control = departed.Claims[j].Control
		}
		theirs, ours = theirs+variation(claims, claimedOf), ours+variation(claims, controlOf)
		ourShifts := shifts(claims, controlOf)
		for j, shift := range shifts(claims, claimedOf) {
			product, theirSquares, ourSquares = product+shift*ourShifts[j], theirSquares+shift*shift, ourSquares+ourShifts[j]*ourShifts[j]
		}
	}
	switch {
	case theirSquares > 0 && ourSquares > 0 && ours > 0:
		suspect.Size, suspect.Likeness = theirs/ours, product/math.Sqrt(theirSquares*ourSquares)
	case margin > 0:
		suspect.Likeness = max(0, 1-marginLeft/margin)
	}
	return suspect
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

// likelyCause has the suspects tried, one after the other, on a few replies that stray. It is "" if none fits.
func (q *inquiry) likelyCause(trials []trial) string {
	probes := slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return t.badToken == nil && !t.badLogprobs() })
	if probes = probes[:min(len(probes), mostProbes)]; len(probes) == 0 {
		return ""
	}
	var fitting []history.Suspect
	for i := 0; ; i++ {
		suspect, tried := q.suspectOn(probes, i)
		switch {
		case !tried:
			return describeSuspects(fitting)
		case suspect.Likeness >= clearLikeness && suspect.Declare == "":
			return fmt.Sprintf("they stray as with %s, so look at the forward pass", suspect.Name)
		case suspect.Likeness >= clearLikeness:
			return fmt.Sprintf("they stray just as with %s; if that is meant, pass --declare %s", suspect.Name, suspect.Declare)
		case suspect.Declare != "" && !suspect.Stray && (suspect.Size == 0 || leastSize <= suspect.Size && suspect.Size <= largestSize):
			fitting = append(fitting, suspect)
		}
	}
}

// suspectOn returns the mean of a suspect's measures, or asks for those that are missing.
func (q *inquiry) suspectOn(probes []trial, index int) (mean history.Suspect, tried bool) {
	tried = true
	for _, t := range probes {
		replay := t.sample.Replay
		if index >= len(replay.Suspects) {
			if tried = false; replay.MoreSuspects {
				q.needs.Replays = append(q.needs.Replays, t.sample.Number)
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

// shunsRepeats reports whether the wrong tokens keep taking the place of ones that were already there, as under a penalty.
func shunsRepeats(trials []trial) bool {
	const fewest, leastShare = 5, 0.9
	var wrong, repeats float64
	for _, t := range trials {
		for _, at := range t.steps {
			if at.z > suspectZ {
				if wrong++; strings.Contains(t.sample.Asked.Text()+at.before, string(at.Top[0].Bytes)) {
					repeats++
				}
			}
		}
	}
	return wrong >= fewest && repeats >= leastShare*wrong
}
