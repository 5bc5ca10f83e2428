package oracles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/diagnosis"
	"github.com/inferdiff/inferdiff/oracles/internal/markup"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// toolCalls holds each reply's calls to their tools' schemas, and to the calls that are expected or
// that the reference makes. A weak model is not a server bug, so a miss counts only against a control.
type toolCalls struct {
	// AtLeast is the share of right replies that each step needs for a pass, excused misses aside.
	AtLeast float64 `json:"at_least" range:"0,1"`
}

// callReview is what has been made of a case's replies.
type callReview struct {
	*view.Case
	schemas replies.Schemas
	// open are the replies that are right, that echo the reference, or that are wrong with no excuse.
	open   []*history.Sample
	misses map[*history.Sample]Evidence
	proven []*history.Sample
	// dropped is set when the server made no call where the reference is sure of one, if not of the right one.
	malformed, dropped           bool
	called, excused, echoed, cut int
}

func (o *toolCalls) Judge(v *view.Case) Result {
	asked := samples.Filter(v.Answered, func(s *history.Sample) bool { return s.Asked.Tools != "" })
	if len(asked) == 0 {
		return Inconclusive.Because("no request offers tools; give a step tools, or a task that has them")
	}
	r := &callReview{Case: v, schemas: replies.Schemas{}, misses: map[*history.Sample]Evidence{}}
	for _, s := range asked {
		r.weigh(s)
	}
	var result Result
	switch proof := r.proof(); {
	case proof != "":
		result = Fail.Because("%d of %s got the call wrong%s; %s%s", len(r.misses), words.Replies(len(asked)),
			verdicts.WhereItFails(r.open, r.missed), proof, diagnosis.Onset(v, r.open, r.missed)).Showing(r.evidence()...)
	case len(r.misses) == 0 && r.cut > 0 && r.called == 0:
		result = Inconclusive.Because("max_tokens cut every call short; raise it")
	case len(r.misses) == 0 && r.excused > 0 && (r.called == 0 || !slices.ContainsFunc(r.open, samples.IsHard)):
		result = verdicts.Skip(history.FeatureSkill, "the model cannot make these calls, on the reference either")
	case r.shortSteps(o.AtLeast) != nil:
		hard, later := r.sentinelGaps()
		v.Needs.Round = couldDecide(v, r.shortSteps(o.AtLeast), o.AtLeast, slices.Concat(r.referenceGaps(), hard, later, rates.ModeGaps(r.open, r.missed)))
		result = Inconclusive.Because("%d of %s got the call wrong%s; %s", len(r.misses), words.Replies(len(asked)),
			verdicts.WhereItFails(r.open, r.missed), whatWouldTell(v)).Showing(r.evidence()...)
	case r.called == 0 && !slices.ContainsFunc(asked, (*history.Sample).Checkable):
		result = Inconclusive.Because("no tool was called; say with calls: what a right reply does")
	default:
		result = r.pass(len(asked)).Noting(len(r.misses) > 0, "%s too rare to lay on the server", words.Plural(len(r.misses), "miss is", "misses are"))
	}
	unusable := 0
	for _, schema := range r.schemas {
		if schema == nil {
			unusable++
		}
	}
	speculation := unevenSpeculation(v.Target, asked)
	return result.
		Noting(r.excused > 0 && result.Verdict != Skipped, "the model itself accounts for %s, as the reference shows", words.Plural(r.excused, "miss", "misses")).
		Noting(r.cut > 0 && r.called > 0, "max_tokens cut the call of %s short", words.Replies(r.cut)).
		Noting(unusable > 0, "%s not valid or not self-contained, and went unchecked", words.Plural(unusable, "schema is", "schemas are")).
		Noting(speculation != "", "%s", speculation)
}

// pass claims that calls are right only of replies that had known calls, or the reference's, to be held to.
func (r *callReview) pass(asked int) Result {
	sound := samples.Filter(r.open, func(s *history.Sample) bool { return !r.missed(s) })
	known := func(s *history.Sample) bool { return s.Calls != nil || s.Asked.Greedy() && r.ReferenceReply(s) != nil }
	right := samples.Filter(sound, known)
	unknown := len(samples.Filter(sound, func(s *history.Sample) bool { return len(s.Reply.ToolCalls) > 0 && !known(s) }))
	switch {
	case r.called == 0:
		return Pass.Because("%d of %s answered without a call, and none was expected", len(sound), words.Replies(asked))
	case unknown > 0 && !slices.ContainsFunc(right, replies.MakesCall):
		return Pass.Because("the calls of %s fit their tools; which are right is not known", words.Replies(unknown))
	}
	if r.echoed > 0 {
		return Pass.Because("%d of %s made the right calls, and %d the same wrong ones as the reference", len(right)-r.echoed, words.Replies(asked), r.echoed)
	}
	return Pass.Because("%d of %s made the right calls", len(right), words.Replies(asked)).
		Noting(unknown > 0, "the calls of %d more fit their tools", unknown)
}

// wasCut reports whether the token limit fell inside a call that, for all that is known, would have been right.
func (r *callReview) wasCut(s *history.Sample) bool {
	if !s.Asked.HitCap(s.Reply) {
		return false
	}
	call := markup.CallIn(r.Case, s)
	if !call.Open && !replies.EndsInsideCall(s, s.Reply) {
		return false
	}
	if s.Calls == nil {
		return true
	}
	// A reference tells better. Without one, a model that got lost has written more than the right calls take.
	const markupBytes = 150
	room := -len(replies.CallText(s.Reply)) - len(call.Text[call.Start:])
	for _, want := range s.Calls {
		room += markupBytes + len(want.Arguments)
	}
	return !r.ReferenceAnswers() && room > 0
}

func (r *callReview) missed(s *history.Sample) bool {
	_, missed := r.misses[s]
	return missed
}

func (r *callReview) weigh(s *history.Sample) {
	if r.wasCut(s) {
		r.cut++
		return
	}
	flaw, malformed := r.flaw(s, s.Reply)
	for i, choice := range s.Reply.Others {
		if other, broken := r.flaw(s, choice); flaw == "" && other != "" && choice.FinishReason != "length" {
			flaw, malformed = fmt.Sprintf("in choice %d, %s", i+1, other), broken
		}
	}
	if flaw == "" {
		r.open, r.called = append(r.open, s), r.called+len(s.Reply.ToolCalls)
		return
	}
	facts := append([]Fact{{Label: "what is wrong", Text: flaw}}, verdicts.Expectation(s.Answer, s.Calls)...)
	var against []Fact
	if theirs := r.ReferenceReply(s); theirs != nil {
		// The reference's parser makes no call of one that is malformed.
		if flaw, _ := r.flaw(s, *theirs); flaw != "" && (!malformed || len(theirs.ToolCalls) == 0) {
			if r.echoes(s, *theirs) {
				r.open, r.called, r.echoed = append(r.open, s), r.called+len(s.Reply.ToolCalls), r.echoed+1
				return
			}
			if !r.drops(s, *theirs) {
				r.excused++
				return
			}
			r.dropped = true
		}
		against = r.ProvesMiss(s, *theirs)
		facts = append(append(facts, Fact{Label: "reference", Text: words.Reply(*theirs)}), against...)
		if r.SameWeights() && !r.SameInput(s) && s.Reply.Usage != nil {
			facts = append(facts, verdicts.Factf("prompt tokens", "the server counts %d, the reference %d", s.Reply.Usage.PromptTokens, r.ReferenceCount(s)))
		}
	}
	r.open, r.misses[s] = append(r.open, s), verdicts.EvidenceOf(s, facts...)
	if r.malformed = r.malformed || malformed; malformed || against != nil {
		r.proven = append(r.proven, s)
	}
}

// echoes reports whether the server makes the reference's very calls, with a value that only the prompt could give.
// Wrong as they may be, the model then saw its tools, and its calls came through whole.
func (r *callReview) echoes(s *history.Sample, theirs wire.Reply) bool {
	return s.Calls != nil && replies.SameCalls(replies.Calls(theirs), replies.Calls(s.Reply)) &&
		slices.ContainsFunc(s.Secrets, func(secret string) bool { return strings.Contains(replies.CallText(s.Reply), secret) })
}

// drops reports whether the server made no call where its model surely did. That the call is wrong is no excuse for losing it.
func (r *callReview) drops(s *history.Sample, theirs wire.Reply) bool {
	unfit := func(call history.Call) bool { return r.schemas.Violation(s.Asked.Tools, call) != "" }
	return len(s.Reply.ToolCalls) == 0 && len(theirs.ToolCalls) > 0 && !s.Asked.HitCap(s.Reply) && !s.Asked.HitCap(theirs) &&
		!slices.ContainsFunc(replies.Calls(theirs), unfit) && r.ProvesMiss(s, theirs) != nil
}

// flaw says what is wrong with a reply to the sample's request, if anything. A malformed call fails by itself.
func (r *callReview) flaw(s *history.Sample, reply wire.Reply) (flaw string, malformed bool) {
	calls := replies.Calls(reply)
	for _, call := range calls {
		if !replies.IsObject(call.Arguments) {
			return "the arguments of " + words.Quote(call.Name) + " are not one JSON object", !s.Asked.HitCap(reply)
		}
		flaw = cmp.Or(flaw, r.schemas.Violation(s.Asked.Tools, call))
	}
	switch want := r.expected(s); {
	case flaw != "":
		return flaw, false
	case want != nil && len(want) != len(calls):
		return words.Plural(len(calls), "call", "calls") + " in place of " + words.Plural(len(want), "call", "calls"), false
	case want != nil && !replies.SameCalls(want, calls):
		return "a name or an argument differs", false
	case s.Answer != "" && !replies.GivesAnswer(s, reply):
		return "the answer is missing", false
	}
	return "", false
}

// expected returns the known calls, or else the reference's, or else those of the first reply to
// the same greedy request. It is nil if there are none of these.
func (r *callReview) expected(s *history.Sample) []history.Call {
	if s.Calls != nil || !s.Asked.Greedy() {
		return s.Calls
	}
	if theirs := r.ReferenceReply(s); theirs != nil {
		return replies.Calls(*theirs)
	}
	return replies.Calls(r.Answered[slices.IndexFunc(r.Answered, func(first *history.Sample) bool { return samples.RepeatKey(first) == samples.RepeatKey(s) })].Reply)
}

// evidence puts the misses that are proven first.
func (r *callReview) evidence() []Evidence {
	var proven, others []Evidence
	for _, s := range r.open {
		if slices.Contains(r.proven, s) {
			proven = append(proven, r.misses[s])
		} else if r.missed(s) {
			others = append(others, r.misses[s])
		}
	}
	return append(proven, others...)
}
