package oracles

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// manyQuestions is more than a working model, however weak, answers in the very same words.
const manyQuestions = 8

// findStaleReplies looks for a server that agrees with itself only because it does not read the request, as when its
// cache was stale before the case began. It reports whether it found one, or could not rule one out.
func findStaleReplies(q *inquiry) (Result, bool) {
	// A wall of one token is the same everywhere too, and the check for it says more.
	leavesDamage := hasCheck(q, "no-degeneration")
	var questions []*history.Sample
	for _, group := range groupBy(those(q.answered, saysSomething), func(s *history.Sample) string { return s.Asked.Text() }) {
		if s := group[0]; !s.Invalid && !q.mayCompress(s) && (!leavesDamage || !plainlyDamaged(q, s)) {
			questions = append(questions, s)
		}
	}
	var found findings
	var unsettled []Evidence
	for _, s := range questions {
		alike := those(questions, func(other *history.Sample) bool { return other != s && saysTheSame(s, other) })
		if s.Checkable() && isRight(s, s.Reply) || !s.Asked.Greedy() {
			continue
		}
		// Where each request gets a reply of its own, wrong answers are left to the checks for them, and generated prose to fidelity.
		judgedElsewhere := s.Checkable() && hasCheck(q, "known-answer", "tool-calls") || !s.Checkable() && s.Generated
		if len(alike) == 0 && len(questions) > 1 && judgedElsewhere {
			continue
		}
		facts, fault := expectation(s.Answer, s.Calls), "the replies are steady, but not the model's"
		if len(alike) > 0 {
			fault = "different requests get one reply, which is not the model's"
			facts = append(facts, factf("the same reply", "went to %s", quote(alike[0].Asked.Text())))
		}
		switch verdict := weighSteadyReply(q, s, len(alike) > 0); {
		case verdict.against != nil:
			found.add(s, fault, append(facts, verdict.against...)...)
		case !verdict.vouches && len(alike) > 0 && len(alike) == len(questions)-1:
			unsettled = append(unsettled, exhibit(s, facts...))
		}
	}
	answers := groupBy(those(questions, func(s *history.Sample) bool { return s.Answer != "" && finalText(s.Reply) != "" }),
		func(s *history.Sample) string { return s.Answer })
	switch {
	case found.any():
		return found.failure(questions), true
	case len(unsettled) == 0:
		return Result{}, false
	case len(unsettled) >= manyQuestions && len(answers) > 2:
		return verdictf(Fail, "%d different requests get one reply, though they have %d different answers", len(questions), len(answers)).showing(unsettled...), true
	}
	q.needs.Round = true
	return verdictf(Inconclusive, "%d different requests get one reply, as from a stale cache; --weights, or an answer for each step, would tell",
		len(questions)).showing(unsettled...), true
}

func hasCheck(q *inquiry, names ...string) bool {
	return slices.ContainsFunc(q.Plan.Checks, func(check history.Check) bool { return slices.Contains(names, check.Name) })
}

// saysTheSame allows for caps that cut one reply at different places.
func saysTheSame(a, b *history.Sample) bool {
	opens := func(cut, whole *history.Sample) bool {
		return cut.Asked.HitCap(cut.Reply) && strings.HasPrefix(wording(whole.Reply), wording(cut.Reply))
	}
	return wording(a.Reply) == wording(b.Reply) || opens(a, b) || opens(b, a)
}

// weighSteadyReply objects only to a reply that is far from the model's. Smaller faults are fidelity's to find.
func weighSteadyReply(q *inquiry, s *history.Sample, shared bool) opinion {
	if q.End != nil && s.Replay == nil && s.ReferenceReply == nil {
		return opinion{} // The case is over, so the reference can no longer be asked.
	}
	g := q.replay(s)
	if g != nil && g.roughlyAgrees() {
		return opinion{vouches: true}
	}
	theirs := q.referenceReply(s)
	switch {
	case theirs == nil:
		return opinion{}
	case wording(*theirs) == wording(s.Reply):
		return opinion{vouches: true}
	}
	theyAreRight := s.Checkable() && isRight(s, *theirs)
	// Another template can change a reply, but gives different requests no more than their opening words in common.
	const opening = 16
	if !q.sameInput(s) || !theyAreRight && !countsAlike(q, s) && (!shared || len(wording(s.Reply)) < opening) {
		return opinion{}
	}
	against := q.replayOpinion(s).against
	if against == nil && theyAreRight {
		against = provesMiss(q, s, *theirs)
	}
	if against == nil {
		return opinion{}
	}
	return opinion{against: append(against, Fact{"reference", describeReply(*theirs)})}
}

// countsAlike is false where the server has another template, for which the model may well write something else.
func countsAlike(q *inquiry, s *history.Sample) bool {
	const bos = 1
	if s.Reply.Usage == nil || q.referenceCount(s) == 0 {
		return true
	}
	gap := s.Reply.Usage.PromptTokens - q.referenceCount(s)
	return max(gap, -gap) <= bos
}
