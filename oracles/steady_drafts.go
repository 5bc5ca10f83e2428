package oracles

import (
	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// steadyDrafts compares the drafts of each sentinel with those of its last repeat. A damaged drafter
// can leave the text right, since the model corrects it, and show only as a server that has become slow.
type steadyDrafts struct{}

func (*steadyDrafts) Judge(v *view.Case) Result {
	groups := samples.Repeats(samples.Filter(v.Answered, func(s *history.Sample) bool { return s.Sentinel }))
	if len(groups) == 0 {
		return Inconclusive.Because("no greedy sentinel was sent twice; use again after the hard steps")
	}
	const suspicious = 0.02
	var before, after stats.Tally
	var evidence []Evidence
	for _, group := range groups {
		last := group[len(group)-1]
		was, is := draftTally(group[0].Reply.Drafts), draftTally(last.Reply.Drafts)
		before, after = stats.Tally{Bad: before.Bad + was.Bad, Total: before.Total + was.Total}, stats.Tally{Bad: after.Bad + is.Bad, Total: after.Total + is.Total}
		if was.Bad < was.Total {
			evidence = append(evidence, verdicts.EvidenceOf(last, verdicts.Factf("drafts accepted", "%d of %d, and at first %d of %d", is.Total-is.Bad, is.Total, was.Total-was.Bad, was.Total)))
		}
	}
	v.RestsOn(verdicts.OnUsage)
	switch {
	case before.Total == 0:
		return verdicts.Skip(history.FeatureDrafts, "the server reports no drafted tokens")
	case after.Bad == after.Total && stats.Fisher(after, before) < rates.Alpha:
		return Fail.Because("none of %d drafted tokens is accepted any more, where the same requests had %d of %d accepted",
			after.Total, before.Total-before.Bad, before.Total).Showing(evidence...)
	case after.Bad == after.Total && stats.Fisher(after, before) < suspicious:
		v.Needs.Round = true
		return Inconclusive.Because("none of %d drafted tokens is accepted any more, against %d of %d at first; more rounds would rule out chance",
			after.Total, before.Total-before.Bad, before.Total).Showing(evidence...)
	case before.Bad == before.Total || after.Bad == after.Total:
		return verdicts.Skip(history.FeatureDrafts, "the server had too few drafts accepted at first, or made too few later, to compare")
	}
	return Pass.Because("%d of %d drafted tokens accepted, and at first %d of %d", after.Total-after.Bad, after.Total, before.Total-before.Bad, before.Total)
}

// draftTally counts rejected tokens as bad.
func draftTally(drafts *wire.Drafts) stats.Tally {
	if drafts == nil || drafts.Accepted < 0 || drafts.Accepted > drafts.Proposed {
		return stats.Tally{}
	}
	return stats.Tally{Bad: drafts.Proposed - drafts.Accepted, Total: drafts.Proposed}
}
