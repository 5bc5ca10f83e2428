package stats

import "math"

// Outlook tells what a tally could come to, when so many of the rounds that feed it are done.
// The rounds to come are taken to run at an end of the 95% interval of those so far.
type Outlook struct{ Done, Most int }

// AtWorst is the tally after the last round, with as many bad outcomes as can be expected.
func (o Outlook) AtWorst(t Tally) Tally {
	_, high := t.Interval()
	return o.extend(t, high)
}

// AtBest is the tally after the last round, with as few.
func (o Outlook) AtBest(t Tally) Tally {
	low, _ := t.Interval()
	return o.extend(t, low)
}

func (o Outlook) extend(t Tally, rate float64) Tally {
	more := t.Total * max(0, o.Most-o.Done) / o.Done
	return Tally{Bad: t.Bad + int(math.Round(rate*float64(more))), Total: t.Total + more}
}

// CouldTrail reports whether a cell does worse than its control, by a gap that the rounds could bring below a p-value.
func (o Outlook) CouldTrail(cell, control Tally, alpha float64) bool {
	return cell.Bad*control.Total > control.Bad*cell.Total && Fisher(o.AtWorst(cell), o.AtBest(control)) < alpha
}

// CouldReach reports whether the rounds could bring the share of good outcomes up to the given one.
func (o Outlook) CouldReach(t Tally, share float64) bool { return o.AtBest(t).Reaches(share) }

// Reaches reports whether at least the given share of the outcomes is good.
func (t Tally) Reaches(share float64) bool { return float64(t.Total-t.Bad) >= share*float64(t.Total) }
