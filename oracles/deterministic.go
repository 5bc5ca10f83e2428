package oracles

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/compare"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// deterministic compares each repeat of a greedy request with the first reply to it.
// Healthy servers flip near ties between cold and warm, so a difference is weighed before it counts.
type deterministic struct{}

func (*deterministic) Judge(v *view.Case) Result {
	groups := samples.Repeats(v.Answered)
	if len(groups) == 0 {
		return Inconclusive.Because("no request with temperature 0 was sent twice; use repeat or again")
	}
	if groups = slices.DeleteFunc(groups, func(group []*history.Sample) bool { return !slices.ContainsFunc(group, replies.HasOutput) }); len(groups) == 0 {
		return Inconclusive.Because("every repeated request got a blank reply, so there is nothing to compare")
	}
	result := compareRepeats(v, groups)
	if result.Verdict != Fail {
		if stale, found := findStaleReplies(v); found {
			return stale
		}
	}
	return notingFlush(result, groups)
}

func compareRepeats(v *view.Case, groups [][]*history.Sample) Result {
	if v.Target.Declared.BitDeterministic {
		if changes := exactChanges(v, groups); len(changes) > 0 {
			return Fail.Because("%s changed on a repeat, although the server is declared bit-deterministic", words.Replies(len(changes))).Showing(changes...)
		}
	}
	found := map[Verdict][]Evidence{}
	var lostAnswers, gainedAnswers stats.Tally
	repeats := 0
	for _, group := range groups {
		repeats += len(group) - 1
		first, variants := group[0], samples.Distinct(group)
		for _, other := range variants[1:] {
			d := compare.Replies(v, first, other, group)
			facts := append([]Fact{firstReply(first)}, d.Facts...)
			found[d.Verdict] = append(found[d.Verdict], verdicts.EvidenceOf(other, facts...))
		}
		if first.Checkable() {
			last := variants[len(variants)-1]
			lostAnswers.Add(replies.IsRight(first, first.Reply) && !replies.IsRight(last, last.Reply))
			gainedAnswers.Add(!replies.IsRight(first, first.Reply) && replies.IsRight(last, last.Reply))
		}
	}
	requests := words.Plural(len(groups), "greedy request", "greedy requests")
	repeatsThat := func(one, many string) string {
		return words.Plural(repeats, "repeat of "+requests+" "+one, "repeats of "+requests+" "+many)
	}
	switch {
	case len(found[Fail]) > 0:
		return Fail.Because("%s to %s changed on a repeat, by more than a near tie", words.Replies(len(found[Fail])), requests).Showing(found[Fail]...)
	case len(found[Inconclusive]) > 0 && stats.Fisher(lostAnswers, gainedAnswers) < rates.Alpha:
		return Fail.Because("%d of %s lost the right answer on a repeat", lostAnswers.Bad, requests).Showing(found[Inconclusive]...)
	case len(found[Inconclusive]) > 0:
		v.Needs.Round = v.Outlook().CouldTrail(lostAnswers, gainedAnswers, rates.Alpha)
		return Inconclusive.Because("%s changed on a repeat, and the text cannot tell a near tie from damage; %s or logprobs would",
			words.Replies(len(found[Inconclusive])), v.BetterReference()).Showing(found[Inconclusive]...)
	case len(found[Pass]) > 0:
		return Pass.Because("%s, but for %s", repeatsThat("agrees", "agree"), words.Plural(len(found[Pass]), "harmless flip", "harmless flips")).
			Noting(true, "healthy servers flip near ties between cold and warm")
	}
	return Pass.Because("%s identical", repeatsThat("is", "are"))
}

func firstReply(s *history.Sample) Fact {
	return verdicts.Factf("first reply", "%s (step %s)", words.Reply(s.Reply), s.Step)
}

// exactChanges holds a target that is declared bit-deterministic to its word: no difference is weighed.
func exactChanges(v *view.Case, groups [][]*history.Sample) []Evidence {
	var changes []Evidence
	for _, group := range groups {
		for i, other := range group[1:] {
			// A stream may show less of a reply, so the first reply in the same mode is the stricter match.
			earlier := group[:i+1]
			sameMode := max(0, slices.IndexFunc(earlier, func(s *history.Sample) bool { return s.Reply.Streamed == other.Reply.Streamed }))
			for _, first := range []*history.Sample{earlier[sameMode], earlier[0]} {
				if fact, differs := compare.Exactly(v, first.Reply, other.Reply); differs && !v.MayStraddleMidnight(first, other) {
					changes = append(changes, verdicts.EvidenceOf(other, firstReply(first), fact))
					break
				}
			}
		}
	}
	return changes
}

// notingFlush says what the repeats that asked for a cold cache add to a verdict on repeats.
func notingFlush(result Result, groups [][]*history.Sample) Result {
	var warm, cured, lasting bool
	for _, group := range groups {
		same := func(s *history.Sample) bool { return replies.Text(s.Reply) == replies.Text(group[0].Reply) }
		for i, s := range group {
			changedBefore := slices.ContainsFunc(group[:i], func(earlier *history.Sample) bool { return !same(earlier) })
			switch {
			case s.Flush == "":
			case !ranCold(s):
				warm = true
			case changedBefore:
				cured, lasting = cured || same(s), lasting || !same(s)
			}
		}
	}
	failed := result.Verdict == Fail
	return result.
		Noting(warm, "the server's cache could not be flushed, so the repeats that asked for that may have been warm; if nobody else uses it, pass --declare dedicated").
		Noting(failed && lasting, "the change is still there with a cold prefix cache").
		Noting(failed && cured && !lasting, "the first reply comes back with a cold prefix cache, so look there")
}

// ranCold goes by the usage too, since some servers acknowledge a flush that they did not make.
func ranCold(s *history.Sample) bool {
	return s.Flush != history.NotFlushed && !replies.WasWarm(s)
}

// manyQuestions is more than a working model, however weak, answers in the very same words.
const manyQuestions = 8

// findStaleReplies looks for a server that agrees with itself only because it does not read the request, as when its
// cache was stale before the case began. It reports whether it found one, or could not rule one out.
func findStaleReplies(v *view.Case) (Result, bool) {
	// One repeated token is the same everywhere too, and the check for it says more.
	leavesDamage := view.HasCheck(v.Case, "no-degeneration")
	var questions []*history.Sample
	for _, group := range samples.ByPrompt(samples.Filter(v.Answered, replies.HasOutput)) {
		if s := group[0]; !s.Invalid && !v.MayCompress(s) && (!leavesDamage || !compare.Malformed(v, s)) {
			questions = append(questions, s)
		}
	}
	var found verdicts.Findings
	var unsettled []Evidence
	for _, s := range questions {
		alike := samples.Filter(questions, func(other *history.Sample) bool { return other != s && saysTheSame(s, other) })
		if s.Checkable() && replies.IsRight(s, s.Reply) || !s.Asked.Greedy() {
			continue
		}
		// Where each request gets a reply of its own, wrong answers are left to the checks for them, and generated prose to fidelity.
		judgedElsewhere := s.Checkable() && view.HasCheck(v.Case, "known-answer", "tool-calls") || !s.Checkable() && s.Generated
		if len(alike) == 0 && len(questions) > 1 && judgedElsewhere {
			continue
		}
		facts, fault := verdicts.Expectation(s.Answer, s.Calls), "the replies are steady, but not the model's"
		if len(alike) > 0 {
			fault = "different requests get one reply, which is not the model's"
			facts = append(facts, verdicts.Factf("the same reply", "went to %s", words.Quote(alike[0].Asked.Text())))
		}
		switch verdict := weighSteadyReply(v, s, len(alike) > 0); {
		case verdict.Against != nil:
			found.Add(s, fault, append(facts, verdict.Against...)...)
		case !verdict.ModelsOwn && len(alike) > 0 && len(alike) == len(questions)-1:
			unsettled = append(unsettled, verdicts.EvidenceOf(s, facts...))
		}
	}
	answers := samples.GroupBy(samples.Filter(questions, func(s *history.Sample) bool { return s.Answer != "" && replies.FinalText(s.Reply) != "" }),
		func(s *history.Sample) string { return s.Answer })
	switch {
	case found.Any():
		return found.Failure(questions), true
	case len(unsettled) == 0:
		return Result{}, false
	case len(unsettled) >= manyQuestions && len(answers) > 2:
		return Fail.Because("%d different requests get one reply, though they have %d different answers", len(questions), len(answers)).Showing(unsettled...), true
	}
	v.Needs.Round = true
	return Inconclusive.Because("%d different requests get one reply, as from a stale cache; %s, or an answer for each step, would tell",
		len(questions), v.BetterReference()).Showing(unsettled...), true
}

// saysTheSame allows for token limits that cut one reply at different places.
func saysTheSame(a, b *history.Sample) bool {
	opens := func(cut, whole *history.Sample) bool {
		return cut.Asked.HitCap(cut.Reply) && strings.HasPrefix(replies.Text(whole.Reply), replies.Text(cut.Reply))
	}
	return replies.Text(a.Reply) == replies.Text(b.Reply) || opens(a, b) || opens(b, a)
}

// weighSteadyReply objects only to a reply that is far from the model's. Smaller faults are fidelity's to find.
func weighSteadyReply(v *view.Case, s *history.Sample, shared bool) view.Opinion {
	if v.End != nil && s.Replay == nil && s.ReferenceReply == nil {
		return view.Opinion{} // The case is over, so the reference can no longer be asked.
	}
	g := v.Replay(s)
	if g != nil && g.RoughlyAgrees() {
		return view.Opinion{ModelsOwn: true}
	}
	theirs := v.ReferenceReply(s)
	switch {
	case theirs == nil:
		return view.Opinion{}
	case replies.Text(*theirs) == replies.Text(s.Reply):
		return view.Opinion{ModelsOwn: true}
	}
	theyAreRight := s.Checkable() && replies.IsRight(s, *theirs)
	// Another template can change a reply, but gives different requests no more than their opening words in common.
	const opening = 16
	if !v.SameInput(s) || !theyAreRight && !countsAlike(v, s) && (!shared || len(replies.Text(s.Reply)) < opening) {
		return view.Opinion{}
	}
	against := v.ReplayOpinion(s).Against
	if against == nil && theyAreRight {
		against = v.ProvesMiss(s, *theirs)
	}
	if against == nil {
		return view.Opinion{}
	}
	return view.Opinion{Against: append(against, Fact{Label: "reference", Text: words.Reply(*theirs)})}
}

// countsAlike is false where the server has another template, for which the model may well write something else.
func countsAlike(v *view.Case, s *history.Sample) bool {
	const bos = 1
	if s.Reply.Usage == nil || v.ReferenceCount(s) == 0 {
		return true
	}
	gap := s.Reply.Usage.PromptTokens - v.ReferenceCount(s)
	return max(gap, -gap) <= bos
}
