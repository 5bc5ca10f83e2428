// Package rates compares how often groups of requests fail, so that a server can be its own control.
package rates

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// Alpha is the chance that we accept of blaming a server for a model's own slips, when the
// only control is the server itself. 7 bad of 8 against none of 8 is just past it.
const Alpha = 0.001

// Groups has the failures of the sentinels that open each round, of the hard steps, and of the sentinels after those.
type Groups struct{ Control, Hard, Later stats.Tally }

// BySentinels counts each distinct prompt once in each group, since a deterministic server repeats
// its slips. A prompt is bad if any of its replies is.
func BySentinels(samples []*history.Sample, bad func(*history.Sample) bool) *Groups {
	g := new(Groups)
	type counted struct {
		group  *stats.Tally
		prompt string
	}
	anyBad := map[counted]bool{}
	opening, round := true, 0
	for _, s := range samples {
		if s.Round != round {
			opening, round = true, s.Round
		}
		group := &g.Hard
		if opening = opening && s.Sentinel; opening {
			group = &g.Control
		} else if s.Sentinel {
			group = &g.Later
		}
		key := counted{group, s.Asked.Text()}
		anyBad[key] = anyBad[key] || bad(s)
	}
	for key, isBad := range anyBad {
		key.group.Add(isBad)
	}
	return g
}

// OneStepWorse finds damage in one kind of hard request, which the sound kinds beside it would dilute.
func OneStepWorse(list []*history.Sample, bad func(*history.Sample) bool, control stats.Tally) bool {
	groups := samples.ByStepAndVariant(samples.Filter(list, samples.IsHard))
	return slices.ContainsFunc(groups, func(group []*history.Sample) bool {
		return stats.Fisher(TallyPrompts(group, bad), control)*float64(len(groups)) < Alpha
	})
}

// CouldSettle reports whether more rounds might make a difference significant.
func (g *Groups) CouldSettle() bool { return g.Control.Total > 0 && g.Hard.Bad+g.Later.Bad > 0 }

// Worse returns the group that does clearly worse than the control, or nil.
func (g *Groups) Worse() *stats.Tally {
	for _, group := range []*stats.Tally{&g.Hard, &g.Later} {
		if stats.Fisher(*group, g.Control) < Alpha {
			return group
		}
	}
	return nil
}

// TallyPrompts counts each distinct prompt once, as bad if any reply to it is: a server repeats its slips.
func TallyPrompts(list []*history.Sample, bad func(*history.Sample) bool) stats.Tally {
	var tally stats.Tally
	for _, group := range samples.ByPrompt(list) {
		// Every sample is looked at, so that all the evidence that bad needs is asked for at once.
		tally.Add(len(samples.Filter(group, bad)) > 0)
	}
	return tally
}

// ModesDiffer reports whether one streaming mode does clearly worse than the other on the same requests.
func ModesDiffer(list []*history.Sample, bad func(*history.Sample) bool) bool {
	var paired []*history.Sample
	streams := func(s *history.Sample) bool { return s.Asked.Stream }
	plain := func(s *history.Sample) bool { return !s.Asked.Stream }
	for _, group := range samples.GroupBy(list, samples.RepeatKey) {
		if slices.ContainsFunc(group, streams) && slices.ContainsFunc(group, plain) {
			paired = append(paired, group...)
		}
	}
	byVariant := samples.GroupBy(paired, func(s *history.Sample) string { return s.Variant })
	return slices.ContainsFunc(append(byVariant, paired), func(group []*history.Sample) bool {
		a, b := TallyPrompts(samples.Filter(group, plain), bad), TallyPrompts(samples.Filter(group, streams), bad)
		return min(stats.Fisher(a, b), stats.Fisher(b, a)) < Alpha
	})
}
