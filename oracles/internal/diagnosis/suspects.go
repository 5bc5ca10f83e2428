package diagnosis

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

const (
	// clearLikeness shows the very departure, and not only one of its kind.
	clearLikeness = 0.8
	// mostProbes is how many replies each suspect is tried on.
	mostProbes = 3
)

// Likeness is how far a departure from the model moves its logprobs as the target's are moved, from -1 to 1, or 0 without
// logprobs. own are the model's positions, and departed the same ones with a control that has the departure.
// Every kind of damage flattens the logprobs, so that part is left out. So is the size, which many faults share.
func Likeness(own, departed []history.Position) float64 {
	var theirs, ours, flattening []float64
	for i, position := range own[:min(len(own), len(departed))] {
		claims := slices.Clone(position.Claims)
		for j := range min(len(claims), len(departed[i].Claims)) {
			claims[j].Control = departed[i].Claims[j].Control
		}
		theirs, ours = append(theirs, shifts(claims, grading.ClaimedOf)...), append(ours, shifts(claims, grading.ControlOf)...)
		flattening = append(flattening, shifts(claims, flat)...)
	}
	theirs, ours = tamed(without(theirs, flattening)), tamed(without(ours, flattening))
	return dot(theirs, ours) / cmp.Or(math.Sqrt(dot(theirs, theirs)*dot(ours, ours)), 1)
}

// onlySharper reports whether flattening or sharpening is all that is wrong with the logprobs.
func onlySharper(strays []*grading.Reply) bool {
	const mostLeft, fewest = 0.05, 32
	var theirs, flattening []float64
	for _, at := range grading.Pool(strays).Tokens {
		theirs, flattening = append(theirs, shifts(at.Claims, grading.ClaimedOf)...), append(flattening, shifts(at.Claims, flat)...)
	}
	whole := dot(theirs, theirs)
	rest := without(theirs, flattening)
	return len(rest) >= fewest && dot(rest, rest) < mostLeft*whole
}

func flat(history.Claim) float32 { return 0 }

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// without takes from a series all that moves with another.
func without(series, other []float64) []float64 {
	share := dot(series, other) / cmp.Or(dot(other, other), 1)
	for i := range series {
		series[i] -= share * other[i]
	}
	return series
}

// tamed keeps a few positions, at which any change tips the model over, from deciding for all.
func tamed(series []float64) []float64 {
	limit := math.Sqrt(dot(series, series) / float64(max(1, len(series))))
	for i := range series {
		series[i] = max(-limit, min(limit, series[i]))
	}
	return series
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

// ofSuspects has the suspects tried, one after the other, on a few replies that stray, until the logprobs follow one.
func ofSuspects(v *view.Case, strays []*grading.Reply) Diagnosis {
	strays = strays[:min(len(strays), mostProbes)]
	for i := 0; len(strays) > 0; i++ {
		suspect, tried := suspectOn(v, strays, i)
		switch {
		case !tried:
			return Diagnosis{}
		case suspect.Likeness < clearLikeness:
		case suspect.Declare == "":
			return suspecting(verdicts.ForwardPass).Because("they stray as with %s", suspect.Name)
		default:
			stage := map[bool]verdicts.Stage{true: verdicts.Cache, false: verdicts.Weights}[suspect.InCache()]
			return suspecting(stage).Because("they stray just as with %s (if that is meant, pass --declare %s)", suspect.Name, suspect.Declare)
		}
	}
	return Diagnosis{}
}

// suspectOn returns a suspect with its mean likeness, or asks for the replays that are missing.
func suspectOn(v *view.Case, strays []*grading.Reply, index int) (mean history.Suspect, tried bool) {
	tried = true
	for _, g := range strays {
		replay := g.Sample.Replay
		if index >= len(replay.Suspects) {
			// Once the case is over, the reference can no longer be asked.
			if tried = false; replay.MoreSuspects && v.End == nil {
				v.Needs.Replays = append(v.Needs.Replays, g.Sample.Number)
			}
			continue
		}
		one := replay.Suspects[index]
		one.Likeness = mean.Likeness + one.Likeness/float64(len(strays))
		mean = one
	}
	return mean, tried
}
