package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/diagnosis"
	"github.com/inferdiff/inferdiff/oracles/internal/direction"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

func singleReplies(trials []trial, wanted func(trial) bool) (replies []*grading.Reply) {
	for _, t := range trials {
		if t.prompts == 1 && wanted(t) {
			replies = append(replies, t.Reply)
		}
	}
	return replies
}

// testSettings looks at the direction of replies that their distance has not failed. It waits for all that it will
// get, so that it has only one chance of a false alarm.
func testSettings(v *view.Case, trials []trial, decision stats.Decision) (_ *direction.Finding, replies []*grading.Reply) {
	replies = direction.Usable(v, singleReplies(trials, func(trial) bool { return true }), direction.Replies)
	if decision == stats.Faulty || len(v.Needs.Replays) > 0 || decision == stats.Undecided && len(replies) < direction.Replies {
		return nil, nil
	}
	if decision == stats.Healthy && direction.WantsMore(len(replies), len(v.Answered)) {
		v.Needs.Round = true
	}
	found, tested := direction.Test(v, replies)
	if !tested {
		return nil, nil
	}
	return found, replies
}

// whyNoDirection is for a pass without that test. It is "" for padded prompts, which leave the settings to short ones.
func whyNoDirection(v *view.Case, trials []trial) string {
	if !direction.Applies(v) || slices.ContainsFunc(v.Answered, func(s *history.Sample) bool { return s.PaddedTo > 0 }) {
		return ""
	}
	for _, g := range singleReplies(trials, func(trial) bool { return true }) {
		if why := direction.WhyUnusable(v, g); why != "" {
			return why
		}
	}
	return "the replies are too short"
}

// wrongSetting is the failure of replies that lean one way.
func wrongSetting(found *direction.Finding, replies []*grading.Reply) Result {
	var evidence []Evidence
	for _, g := range replies {
		_, at := g.VariationRatio()
		claim := at.Claims[0]
		evidence = append(evidence, verdicts.EvidenceOf(g.Sample,
			verdicts.Factf("logprobs", "%s, %q has %.2f against the reference's %.2f", at.Where(), claim.Bytes, claim.Claimed, claim.Logprob),
			verdicts.Factf("why it counts", "no one reply need be beyond rounding, but together they lean that way by %.0f standard errors", found.Errors())))
	}
	return Fail.Because("%d prompts stray from the reference in one direction", len(replies)).Diagnosed(found.Diagnosis()).Showing(evidence...)
}

// diagnoseStrays names the wrong settings too, once the plainer causes have been tried.
func diagnoseStrays(v *view.Case, trials []trial, sum fidelitySummary) (verdicts.Diagnosis, *direction.Finding) {
	plain := diagnosis.OfStrays(v, sum.strays)
	if v.Needs.FromReference() || !plain.Allows(verdicts.ForwardPass) || diagnosis.NotNumbers(plain) || !slices.ContainsFunc(trials, trial.badLogprobs) {
		return plain, nil
	}
	if found := direction.Explain(v, singleReplies(trials, trial.flagged)); found != nil {
		return found.Diagnosis(), found
	}
	return plain, nil
}
