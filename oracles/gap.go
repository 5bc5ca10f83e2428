package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// clearGap is the chance that we accept of blaming a server for a model's own slips, when the
// only control is the server itself. 7 bad of 8 against none of 8 is just past it.
const clearGap = 0.001

// gap compares the sentinels that open each round with the hard steps, and with the sentinels after those.
type gap struct{ control, hard, later stats.Tally }

// measureGap counts each distinct prompt once in each group, since a deterministic server repeats
// its slips. A prompt is bad if any of its replies is.
func measureGap(samples []*history.Sample, bad func(*history.Sample) bool) *gap {
	g := new(gap)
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
		group := &g.hard
		if opening = opening && s.Sentinel; opening {
			group = &g.control
		} else if s.Sentinel {
			group = &g.later
		}
		key := counted{group, s.Asked.Text()}
		anyBad[key] = anyBad[key] || bad(s)
	}
	for key, isBad := range anyBad {
		key.group.Add(isBad)
	}
	return g
}

// oneCellTrails finds damage in one kind of hard request, which the sound kinds beside it would dilute.
func oneCellTrails(samples []*history.Sample, bad func(*history.Sample) bool, control stats.Tally) bool {
	cells := byCell(slices.DeleteFunc(slices.Clone(samples), func(s *history.Sample) bool { return s.Sentinel }))
	return slices.ContainsFunc(cells, func(cell []*history.Sample) bool {
		return stats.Fisher(tallyPrompts(cell, bad), control)*float64(len(cells)) < clearGap
	})
}

func isHard(s *history.Sample) bool { return !s.Sentinel }

// couldClear reports whether more rounds might open a clear gap.
func (g *gap) couldClear() bool { return g.control.Total > 0 && g.hard.Bad+g.later.Bad > 0 }

// clear returns the group that does clearly worse than the control, or nil.
func (g *gap) clear() *stats.Tally {
	for _, group := range []*stats.Tally{&g.hard, &g.later} {
		if stats.Fisher(*group, g.control) < clearGap {
			return group
		}
	}
	return nil
}
