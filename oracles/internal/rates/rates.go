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
func BySentinels(list []*history.Sample, bad func(*history.Sample) bool) *Groups {
	g := new(Groups)
	type counted struct {
		group  *stats.Tally
		prompt string
	}
	anyBad := map[counted]bool{}
	opening, round, trial := true, 0, samples.Trial(list)
	for _, s := range list {
		if s.Round != round {
			opening, round = true, s.Round
		}
		group := &g.Hard
		if opening = opening && s.Sentinel; opening {
			group = &g.Control
		} else if s.Sentinel {
			group = &g.Later
		}
		key := counted{group, trial(s)}
		anyBad[key] = anyBad[key] || bad(s)
	}
	for key, isBad := range anyBad {
		key.group.Add(isBad)
	}
	return g
}

// Gap is a group of requests beside its control. The group is clearly worse below a p-value of Alpha over Tests.
type Gap struct {
	Cell, Control stats.Tally
	// Tests counts the comparisons that share one Alpha, if there are several.
	Tests int
}

func (g Gap) alpha() float64 { return Alpha / float64(max(1, g.Tests)) }

// Clear reports whether any group does clearly worse than its control.
func Clear(gaps ...Gap) bool {
	return slices.ContainsFunc(gaps, func(g Gap) bool { return stats.Fisher(g.Cell, g.Control) < g.alpha() })
}

// CouldClear reports whether the rounds that are left could make a gap clear.
func CouldClear(outlook stats.Outlook, gaps ...Gap) bool {
	return slices.ContainsFunc(gaps, func(g Gap) bool { return outlook.CouldTrail(g.Cell, g.Control, g.alpha()) })
}

// Gaps sets the hard steps, and the sentinels after them, beside the opening sentinels.
func (g *Groups) Gaps() (hard, later Gap) {
	return Gap{Cell: g.Hard, Control: g.Control}, Gap{Cell: g.Later, Control: g.Control}
}

// StepGaps finds damage in one kind of hard request, which the sound kinds beside it would dilute.
func StepGaps(list []*history.Sample, bad func(*history.Sample) bool, control stats.Tally) []Gap {
	var gaps []Gap
	groups := samples.ByStepAndVariant(samples.Filter(list, samples.IsHard))
	for _, group := range groups {
		gaps = append(gaps, Gap{TallyPrompts(group, bad), control, len(groups)})
	}
	return gaps
}

// TallyPrompts counts each distinct prompt once, as bad if any reply to it is: a server repeats its slips.
func TallyPrompts(list []*history.Sample, bad func(*history.Sample) bool) stats.Tally {
	return TallyGroups(samples.GroupBy(list, samples.Trial(list)), bad)
}

// TallyGroups counts each group once, as bad if any of its samples is.
func TallyGroups(groups [][]*history.Sample, bad func(*history.Sample) bool) (tally stats.Tally) {
	for _, group := range groups {
		// Every sample is looked at, so that all the evidence that bad needs is asked for at once.
		tally.Add(len(samples.Filter(group, bad)) > 0)
	}
	return tally
}

// ModeGaps sets each streaming mode beside the other, on the requests that were sent in both.
func ModeGaps(list []*history.Sample, bad func(*history.Sample) bool) []Gap {
	var paired []*history.Sample
	streams := func(s *history.Sample) bool { return s.Asked.Stream }
	plain := func(s *history.Sample) bool { return !s.Asked.Stream }
	for _, group := range samples.GroupBy(list, samples.RepeatKey) {
		if slices.ContainsFunc(group, streams) && slices.ContainsFunc(group, plain) {
			paired = append(paired, group...)
		}
	}
	var gaps []Gap
	for _, group := range append(samples.GroupBy(paired, func(s *history.Sample) string { return s.Variant }), paired) {
		a, b := TallyPrompts(samples.Filter(group, plain), bad), TallyPrompts(samples.Filter(group, streams), bad)
		gaps = append(gaps, Gap{Cell: a, Control: b}, Gap{Cell: b, Control: a})
	}
	return gaps
}
