package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// referenceGaps sets a server's misses beside the reference's on the same prompts, in each step and in all.
func referenceGaps(v *view.Case, list []*history.Sample, missed func(*history.Sample) bool, theyMiss func(*history.Sample, wire.Reply) bool) (gaps []rates.Gap) {
	if !v.SameWeights() || !v.ReferenceAnswers() {
		return nil
	}
	for _, group := range append(samples.ByStepAndVariant(list), list) {
		ours := rates.TallyPrompts(group, missed)
		gap := rates.Gap{Cell: ours, Control: stats.Tally{Total: ours.Total}}
		// The reference is put to work only once a perfect score of its own would settle the matter.
		if rates.Clear(gap) {
			answered := samples.Filter(group, func(s *history.Sample) bool { return v.ReferenceReply(s) != nil })
			gap.Control = rates.TallyPrompts(answered, func(s *history.Sample) bool { return theyMiss(s, *v.ReferenceReply(s)) })
		}
		gaps = append(gaps, gap)
	}
	return gaps
}

// couldDecide reports whether the rounds that are left could bring every tally up to its share of right replies, or make a gap clear.
func couldDecide(v *view.Case, tallies []stats.Tally, share float64, gaps []rates.Gap) bool {
	outlook := v.Outlook()
	return rates.CouldClear(outlook, gaps...) || !slices.ContainsFunc(tallies, func(t stats.Tally) bool { return !outlook.CouldReach(t, share) })
}

// whatWouldTell ends the summary of misses that are neither the model's nor the server's for sure.
func whatWouldTell(v *view.Case) string {
	if v.SameWeights() && !v.ReferenceAnswers() {
		return v.BetterReference() + " would tell a weak model from a fault"
	}
	if v.SameWeights() {
		return "more rounds on fresh values would tell near ties from a fault"
	}
	return "a reference on the same weights would tell a weak model from a fault"
}
