package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// knownAnswer holds replies to the answers that their tasks or steps give. A weak model is not a
// server bug, so a miss counts only against a control: the reference, or the case's own sentinels.
type knownAnswer struct {
	// AtLeast is the share of right answers that passes, of those that no control accounts for.
	// The hard steps and the sentinels after them must each reach it.
	AtLeast float64 `json:"at_least" range:"0,1"`
	// TrustReference lets the reference excuse any number of misses that its model makes too.
	TrustReference bool `json:"trust_reference"`
	// TrustSentinels lets a clear gap to the sentinels fail. It is wrong for steps that are too hard for a weak model.
	TrustSentinels bool `json:"trust_sentinels"`
}

func (o *knownAnswer) judge(q *inquiry) Result {
	hasAnswer := func(s *history.Sample) bool {
		return s.Answer != "" && !slices.ContainsFunc(q.Plan.Checks, func(check history.Check) bool {
			return check.Name == "known-answer" && check.Steps != nil && !slices.Contains(check.Steps, s.Step)
		})
	}
	asked := those(q.answered, hasAnswer)
	if sent := those(q.Samples, hasAnswer); len(asked) == 0 && len(sent) > 0 && !slices.ContainsFunc(sent, func(s *history.Sample) bool { return !s.Optional }) {
		return skippedf(history.FeatureRequest, "only optional requests have a known answer, and the server serves none of them")
	}
	if len(asked) == 0 {
		return verdictf(Inconclusive, "no request has a known answer; give a step an answer, or a task that has one")
	}
	var convicted, unsettled []Evidence
	var open []*history.Sample // The right answers, and the misses that are not excused.
	var right, modelsOwn, reasoning, compressed int
	for _, s := range asked {
		if isRight(s, s.Reply) {
			right, open = right+1, append(open, s)
			continue
		}
		if s.Calls == nil && q.mayCompress(s) {
			compressed++
			continue
		}
		if s.Reply.Reasoned() && finalText(s.Reply) == "" {
			reasoning++
		}
		verdict, facts := weighMiss(q, s)
		if verdict.vouches {
			modelsOwn++
		}
		switch {
		case verdict.against != nil:
			convicted = append(convicted, exhibit(s, append(facts, verdict.against...)...))
		case !verdict.vouches || !o.TrustReference:
			unsettled, open = append(unsettled, exhibit(s, facts...)), append(open, s)
		}
	}
	missed := func(s *history.Sample) bool { return !isRight(s, s.Reply) }
	g := measureGap(open, missed)
	tooFew := slices.ContainsFunc([]stats.Tally{g.control, g.hard, g.later}, func(t stats.Tally) bool {
		return float64(t.Total-t.Bad) < o.AtLeast*float64(t.Total)
	})
	var result Result
	switch worse := g.clear(); {
	case len(convicted) > 0:
		result = verdictf(Fail, "%d of %s miss an answer that the reference gets right by more than noise%s",
			len(convicted), replies(len(asked)), findOnset(q, open, missed)).showing(convicted...)
	case len(open) == 0 && compressed > 0:
		result = skippedf(history.FeatureLongPrompts, "no answer is right, but the server may compress these prompts")
	case len(open) == 0:
		result = skippedf(history.FeatureSkill, "the model gets none of the answers right, on the reference either")
	case worse != nil && (o.TrustSentinels || worse == &g.later) && (o.TrustReference || modelsOwn == 0):
		result = verdictf(Fail, "%d of %d requests miss their answer, against %d of the %d easy ones before them%s",
			worse.Bad, worse.Total, g.control.Bad, g.control.Total, findOnset(q, open, missed)).showing(unsettled...)
	// Easy requests alone show nothing of what the hard ones are there to test.
	case !tooFew && slices.ContainsFunc(asked, isHard) && !slices.ContainsFunc(open, isHard):
		result = skippedf(history.FeatureSkill, "the model gets only the easy answers right, on the reference too")
		if compressed > 0 {
			result = skippedf(history.FeatureLongPrompts, "only the easy answers are right, but the server may compress the other prompts")
		}
	case right > 0 && !tooFew:
		result = verdictf(Pass, "%d of %d answers right", right, len(asked)).
			noting(modelsOwn > 0, "the model itself accounts for %s, as the reference shows", plural(modelsOwn, "miss", "misses"))
	case modelsOwn > 0 && !o.TrustReference:
		result = verdictf(Inconclusive, "only %d of %d answers right, and the reference misses them too; the model is very weak, or the file is damaged",
			right, len(asked)).showing(unsettled...)
	default:
		q.needs.Round = g.couldClear() && (o.TrustSentinels || g.later.Bad > 0)
		result = verdictf(Inconclusive, "only %d of %d answers right; a reference on the same weights would tell a weak model from a fault",
			right, len(asked)).showing(unsettled...)
	}
	return result.
		noting(compressed > 0, "%s above the declared compression threshold", plural(compressed, "miss lies", "misses lie")).
		noting(reasoning > 0, "%s never got past the reasoning", replies(reasoning))
}

// weighMiss finds out whose fault a wrong answer is, and says what was expected.
func weighMiss(q *inquiry, s *history.Sample) (opinion, []Fact) {
	facts := expectation(s.Answer, s.Calls)
	reply := q.referenceReply(s)
	if reply == nil {
		return opinion{}, facts
	}
	facts = append(facts, Fact{"reference", describeReply(*reply)})
	if !isRight(s, *reply) {
		return opinion{vouches: true}, facts
	}
	if s.Asked.Tools != "" {
		return opinion{against: provesMiss(q, s, *reply)}, facts
	}
	verdict := q.replayOpinion(s)
	// Every token can be right and the answer still lost, if the reply claims a cap that it is far from.
	verdict.vouches = verdict.vouches && (s.Reply.FinishReason != "length" || 2*len(s.Replay.Positions) >= s.Asked.Cap)
	return verdict, facts
}
