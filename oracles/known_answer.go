package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/diagnosis"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// knownAnswer holds replies to the answers that their tasks or steps give. A weak model is not a
// server bug, so a miss counts only against a control: the reference, or the case's own sentinels.
type knownAnswer struct {
	// AtLeast is the share of right answers that passes, of those that no control accounts for.
	// The hard steps and the sentinels after them must each reach it.
	AtLeast float64 `json:"at_least" range:"0,1"`
	// TrustReference lets the reference excuse any number of misses that its model makes too.
	TrustReference bool `json:"trust_reference"`
	// TrustSentinels fails steps that miss clearly more often than the sentinels. It is wrong for steps that are too hard for a weak model.
	TrustSentinels bool `json:"trust_sentinels"`
}

func (o *knownAnswer) Judge(v *view.Case) Result {
	hasAnswer := func(s *history.Sample) bool {
		return s.Answer != "" && !slices.ContainsFunc(v.Plan.Checks, func(check history.Check) bool {
			return check.Name == "known-answer" && check.Steps != nil && !slices.Contains(check.Steps, s.Step)
		})
	}
	asked := samples.Filter(v.Answered, hasAnswer)
	if sent := samples.Filter(v.Samples, hasAnswer); len(asked) == 0 && len(sent) > 0 && !slices.ContainsFunc(sent, func(s *history.Sample) bool { return !s.Optional }) {
		return verdicts.Skip(history.FeatureRequest, "only optional requests have a known answer, and the server serves none of them")
	}
	if len(asked) == 0 {
		return Inconclusive.Because("no request has a known answer; give a step an answer, or a task that has one")
	}
	var proven, unsettled []Evidence
	var open []*history.Sample // The right answers, and the misses that are not excused.
	var right, modelsOwn, reasoning, compressed int
	for _, s := range asked {
		if replies.IsRight(s, s.Reply) {
			right, open = right+1, append(open, s)
			continue
		}
		if s.Calls == nil && v.MayCompress(s) {
			compressed++
			continue
		}
		if s.Reply.Reasoned() && replies.FinalText(s.Reply) == "" {
			reasoning++
		}
		verdict, facts := weighMiss(v, s)
		if verdict.ModelsOwn {
			modelsOwn++
		}
		switch {
		case verdict.Against != nil:
			proven = append(proven, verdicts.EvidenceOf(s, append(facts, verdict.Against...)...))
		case !verdict.ModelsOwn || !o.TrustReference:
			unsettled, open = append(unsettled, verdicts.EvidenceOf(s, facts...)), append(open, s)
		}
	}
	missed := func(s *history.Sample) bool { return !replies.IsRight(s, s.Reply) }
	g := rates.BySentinels(open, missed)
	groups := []stats.Tally{g.Control, g.Hard, g.Later}
	tooFew := slices.ContainsFunc(groups, func(t stats.Tally) bool { return !t.Reaches(o.AtLeast) })
	toSentinels := o.sentinelGaps(g, modelsOwn)
	worse := slices.IndexFunc(toSentinels, func(gap rates.Gap) bool { return rates.Clear(gap) })
	var toReference []rates.Gap
	// Declared rounding, like another prompt, may cost a weak model any number of answers.
	if len(proven) == 0 && worse < 0 && len(unsettled) > 0 && !v.DeclaresRounding() {
		toReference = referenceGaps(v, samples.Filter(open, v.SameInput), missed, func(s *history.Sample, theirs wire.Reply) bool { return !replies.IsRight(s, theirs) })
	}
	var result Result
	switch {
	case len(proven) > 0 && !v.ReferenceAnswers():
		result = Fail.Because("%d of %s miss their answer, with text that the model would not write%s",
			len(proven), words.Replies(len(asked)), diagnosis.Onset(v, open, missed)).Showing(proven...)
	case len(proven) > 0:
		result = Fail.Because("%d of %s miss an answer that the reference gets right by more than noise%s",
			len(proven), words.Replies(len(asked)), diagnosis.Onset(v, open, missed)).Showing(proven...)
	case len(open) == 0 && compressed > 0:
		result = verdicts.Skip(history.FeatureLongPrompts, "no answer is right, but the server may compress these prompts")
	case len(open) == 0:
		result = verdicts.Skip(history.FeatureSkill, "the model gets none of the answers right, on the reference either")
	case rates.Clear(toReference...):
		result = Fail.Because("%d of %s miss their answer, far more than on the reference%s",
			len(unsettled), words.Replies(len(asked)), diagnosis.Onset(v, open, missed)).Showing(unsettled...)
	case worse >= 0:
		result = Fail.Because("%d of %d requests miss their answer, against %d of the %d easy ones before them%s",
			toSentinels[worse].Cell.Bad, toSentinels[worse].Cell.Total, g.Control.Bad, g.Control.Total, diagnosis.Onset(v, open, missed)).Showing(unsettled...)
	// Easy requests alone show nothing of what the hard ones are there to test.
	case !tooFew && slices.ContainsFunc(asked, samples.IsHard) && !slices.ContainsFunc(open, samples.IsHard):
		result = verdicts.Skip(history.FeatureSkill, "the model gets only the easy answers right, on the reference too")
		if compressed > 0 {
			result = verdicts.Skip(history.FeatureLongPrompts, "only the easy answers are right, but the server may compress the other prompts")
		}
	case right > 0 && !tooFew:
		result = Pass.Because("%d of %d answers right", right, len(asked)).
			Noting(modelsOwn > 0, "the model itself accounts for %s, as the reference shows", words.Plural(modelsOwn, "miss", "misses"))
	case modelsOwn > 0 && !o.TrustReference:
		result = Inconclusive.Because("only %d of %d answers right, and the reference misses them too; the model is very weak, or the file is damaged",
			right, len(asked)).Showing(unsettled...)
	default:
		v.Needs.Round = couldDecide(v, groups, o.AtLeast, slices.Concat(toReference, toSentinels))
		result = Inconclusive.Because("only %d of %d answers right; %s", right, len(asked), whatWouldTell(v)).Showing(unsettled...)
	}
	return result.
		Noting(compressed > 0, "%s above the declared compression threshold", words.Plural(compressed, "miss lies", "misses lie")).
		Noting(reasoning > 0, "%s never got past the reasoning", words.Replies(reasoning))
}

// sentinelGaps returns the comparisons with the opening sentinels that the options let count.
func (o *knownAnswer) sentinelGaps(g *rates.Groups, modelsOwn int) []rates.Gap {
	switch hard, later := g.Gaps(); {
	case !o.TrustReference && modelsOwn > 0:
		return nil
	case o.TrustSentinels:
		return []rates.Gap{hard, later}
	default:
		return []rates.Gap{later}
	}
}

// weighMiss finds out whose fault a wrong answer is, and says what was expected.
func weighMiss(v *view.Case, s *history.Sample) (view.Opinion, []Fact) {
	facts := verdicts.Expectation(s.Answer, s.Calls)
	reply := v.ReferenceReply(s)
	// A reference that only scores can still tell whether the model would have written this very text.
	if reply == nil && (v.Reference == nil || v.ReferenceAnswers() || s.Asked.Tools != "") {
		return view.Opinion{}, facts
	}
	if reply != nil {
		facts = append(facts, Fact{Label: "reference", Text: words.Reply(*reply)})
		if !replies.IsRight(s, *reply) {
			return view.Opinion{ModelsOwn: true}, facts
		}
	}
	if s.Asked.Tools != "" {
		return view.Opinion{Against: v.ProvesMiss(s, *reply)}, facts
	}
	verdict := v.ReplayOpinion(s)
	// Every token can be right and the answer still lost, if the reply claims a token limit that it is far from.
	verdict.ModelsOwn = verdict.ModelsOwn && (s.Reply.FinishReason != "length" || 2*len(s.Replay.Positions) >= s.Asked.Cap)
	if !verdict.ModelsOwn && reply != nil {
		verdict.Against = v.ProvesMiss(s, *reply)
	}
	return verdict, facts
}
