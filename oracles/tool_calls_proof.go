package oracles

import (
	"slices"
	"strconv"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// proof says why the misses are the server's, or returns "".
func (r *callReview) proof() string {
	if len(r.misses) == 0 {
		return ""
	}
	switch hard, later := r.sentinelGaps(); {
	case r.malformed:
		return "a call is malformed"
	case r.dropped:
		return "the reference makes a call where the server makes none"
	case len(r.proven) > 0 || rates.Clear(r.referenceGaps()...):
		return "the reference gets it right"
	case rates.Clear(later...), rates.Clear(hard...) && r.triedEnough():
		return "the easy requests get it right"
	case rates.Clear(rates.ModeGaps(r.open, r.missed)...):
		return "the other streaming mode gets it right"
	}
	return ""
}

func (r *callReview) referenceMisses(s *history.Sample, theirs wire.Reply) bool {
	flaw, _ := r.flaw(s, theirs)
	return flaw != ""
}

func (r *callReview) referenceGaps() []rates.Gap {
	return referenceGaps(r.Case, r.open, r.missed, r.referenceMisses)
}

// bySampling keeps like with like, since sampling makes a healthy model slip.
func (r *callReview) bySampling() [][]*history.Sample {
	return samples.GroupBy(r.open, func(s *history.Sample) string { return strconv.FormatBool(s.Asked.Greedy()) })
}

// triedEnough reports whether such a model has had its chance to get one call right.
func (r *callReview) triedEnough() bool {
	outlook := r.Outlook()
	return outlook.Done >= outlook.Most || rates.TallyPrompts(samples.Filter(r.open, samples.IsHard), r.missed).Total >= view.EnoughPrompts
}

// sentinelGaps sets the hard steps, and the sentinels after them, beside the sentinels before.
func (r *callReview) sentinelGaps() (hard, later []rates.Gap) {
	for _, alike := range r.bySampling() {
		hardGap, laterGap := rates.BySentinels(alike, r.missed).Gaps()
		hard, later = append(hard, hardGap), append(later, laterGap)
	}
	// One right call shows that the tools reach the model, and a small one on a healthy server does make far fewer after a long prompt.
	if slices.ContainsFunc(r.open, func(s *history.Sample) bool { return samples.IsHard(s) && !r.missed(s) && replies.MakesCall(s) }) {
		return nil, later
	}
	return hard, later
}

// shortSteps tallies the steps with too few right replies. Near ties and sampling go both ways, so
// each prompt that only the reference misses makes up for one that only the server does.
func (r *callReview) shortSteps(share float64) (short []stats.Tally) {
	for _, group := range samples.ByStepAndVariant(r.open) {
		t := rates.TallyPrompts(group, r.missed)
		if !t.Reaches(share) {
			t.Bad = max(0, t.Bad-rates.TallyPrompts(group, func(s *history.Sample) bool {
				theirs := r.ReferenceReply(s)
				return theirs != nil && !r.missed(s) && !r.echoes(s, *theirs) && r.referenceMisses(s, *theirs)
			}).Bad)
		}
		if !t.Reaches(share) {
			short = append(short, t)
		}
	}
	return short
}
