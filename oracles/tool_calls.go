package oracles

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// sureLead is the lead, in nats, beyond which no rounding makes a greedy server choose another token.
const sureLead = 3.0

// toolCalls holds each reply's calls to their tools' schemas, and to the calls that are expected or
// that the reference makes. A weak model is not a server bug, so a miss counts only against a control.
type toolCalls struct {
	// AtLeast is the share of right replies that each step needs for a pass, excused misses aside.
	AtLeast float64 `json:"at_least" range:"0,1"`
}

// callReview is what has been made of a case's replies.
type callReview struct {
	*inquiry
	schemas schemas
	// open are the replies that are right, or wrong with no excuse.
	open      []*history.Sample
	misses    map[*history.Sample]Evidence
	convicted []*history.Sample
	// dropped is set when the server made no call where the reference is sure of one, if not of the right one.
	malformed, dropped   bool
	called, excused, cut int
}

func (o *toolCalls) judge(q *inquiry) Result {
	asked := slices.DeleteFunc(slices.Clone(q.answered), func(s *history.Sample) bool { return s.Asked.Tools == "" })
	if len(asked) == 0 {
		return verdictf(Inconclusive, "no request offers tools; give a step tools, or a task that has them")
	}
	r := &callReview{inquiry: q, schemas: schemas{}, misses: map[*history.Sample]Evidence{}}
	for _, s := range asked {
		r.weigh(s)
	}
	var result Result
	switch proof := r.proof(); {
	case proof != "":
		result = verdictf(Fail, "%d of %s got the call wrong%s; %s%s", len(r.misses), replies(len(asked)),
			whereItFails(r.open, r.missed), proof, findOnset(q, r.open, r.missed)).showing(r.evidence()...)
	case len(r.misses) == 0 && r.cut > 0 && r.called == 0:
		result = verdictf(Inconclusive, "max_tokens cut every call short; raise it")
	case len(r.misses) == 0 && r.excused > 0 && (r.called == 0 || !slices.ContainsFunc(r.open, isHard)):
		result = skippedf(history.FeatureSkill, "the model cannot make these calls, on the reference either")
	case r.fallsShort(o.AtLeast):
		// With no reference, a server that gets nothing right offers no control, however long we go on.
		q.needs.Round = r.sameWeights() || len(r.misses) < len(r.open) || asked[len(asked)-1].Round == 0
		result = verdictf(Inconclusive, "%d of %s got the call wrong%s; %s", len(r.misses), replies(len(asked)),
			whereItFails(r.open, r.missed), r.whatWouldTell()).showing(r.evidence()...)
	case r.called == 0 && !slices.ContainsFunc(asked, func(s *history.Sample) bool { return s.Checkable() }):
		result = verdictf(Inconclusive, "no tool was called; say with calls: what a right reply does")
	default:
		result = r.pass(len(asked)).noting(len(r.misses) > 0, "%s too rare to lay on the server", plural(len(r.misses), "miss is", "misses are"))
	}
	unusable := 0
	for _, schema := range r.schemas {
		if schema == nil {
			unusable++
		}
	}
	speculation := unevenSpeculation(q.Target, asked)
	return result.
		noting(r.excused > 0 && result.Verdict != Skipped, "the model itself accounts for %s, as the reference shows", plural(r.excused, "miss", "misses")).
		noting(r.cut > 0 && r.called > 0, "max_tokens cut the call of %s short", replies(r.cut)).
		noting(unusable > 0, "%s not valid or not self-contained, and went unchecked", plural(unusable, "schema is", "schemas are")).
		noting(speculation != "", "%s", speculation)
}

// pass claims that calls are right only of replies that had known calls, or the reference's, to be held to.
func (r *callReview) pass(asked int) Result {
	sound := those(r.open, func(s *history.Sample) bool { return !r.missed(s) })
	known := func(s *history.Sample) bool { return s.Calls != nil || s.Asked.Greedy() && r.referenceReply(s) != nil }
	right := those(sound, known)
	unknown := len(those(sound, func(s *history.Sample) bool { return len(s.Reply.ToolCalls) > 0 && !known(s) }))
	switch {
	case r.called == 0:
		return verdictf(Pass, "%d of %s answered without a call, and none was expected", len(sound), replies(asked))
	case unknown > 0 && !slices.ContainsFunc(right, func(s *history.Sample) bool { return len(s.Reply.ToolCalls) > 0 }):
		return verdictf(Pass, "the calls of %s fit their tools; which are right is not known", replies(unknown))
	}
	return verdictf(Pass, "%d of %s made the right calls", len(right), replies(asked)).
		noting(unknown > 0, "the calls of %d more fit their tools", unknown)
}

// wasCut reports whether the cap fell inside a call that, for all that is known, would have been right.
func (r *callReview) wasCut(s *history.Sample) bool {
	if !s.Asked.HitCap(s.Reply) {
		return false
	}
	call := callMarkupOf(r.inquiry, s)
	if !call.open && !endsInsideCall(s, s.Reply) {
		return false
	}
	if s.Calls == nil {
		return true
	}
	// A reference tells better. Without one, a model that got lost has written more than the right calls take.
	const markup = 150
	room := -len(callText(s.Reply)) - len(call.text[call.start:])
	for _, want := range s.Calls {
		room += markup + len(want.Arguments)
	}
	return r.Reference == nil && room > 0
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
	if flaw == "" {
		r.open, r.called = append(r.open, s), r.called+len(s.Reply.ToolCalls)
		return
	}
	facts := append([]Fact{{"what is wrong", flaw}}, expectation(s.Answer, s.Calls)...)
	var against []Fact
	if theirs := r.referenceReply(s); theirs != nil {
		// The reference's parser makes no call of one that is malformed.
		if flaw, _ := r.flaw(s, *theirs); flaw != "" && (!malformed || len(theirs.ToolCalls) == 0) {
			if !r.drops(s, *theirs) {
				r.excused++
				return
			}
			r.dropped = true
		}
		against = provesMiss(r.inquiry, s, *theirs)
		facts = append(append(facts, Fact{"reference", describeReply(*theirs)}), against...)
		if r.sameWeights() && !r.sameInput(s) && s.Reply.Usage != nil {
			facts = append(facts, factf("prompt tokens", "the server counts %d, the reference %d", s.Reply.Usage.PromptTokens, r.referenceCount(s)))
		}
	}
	r.open, r.misses[s] = append(r.open, s), exhibit(s, facts...)
	if r.malformed = r.malformed || malformed; malformed || against != nil {
		r.convicted = append(r.convicted, s)
	}
}

// drops reports whether the server made no call where its model surely did. That the call is wrong is no excuse for losing it.
func (r *callReview) drops(s *history.Sample, theirs wire.Reply) bool {
	unfit := func(call history.Call) bool { return r.schemas.violation(s.Asked.Tools, call) != "" }
	return len(s.Reply.ToolCalls) == 0 && len(theirs.ToolCalls) > 0 && !s.Asked.HitCap(s.Reply) && !s.Asked.HitCap(theirs) &&
		!slices.ContainsFunc(callsOf(theirs), unfit) && provesMiss(r.inquiry, s, theirs) != nil
}

// flaw says what is wrong with a reply to the sample's request, if anything. A malformed call fails by itself.
func (r *callReview) flaw(s *history.Sample, reply wire.Reply) (flaw string, malformed bool) {
	calls := callsOf(reply)
	for _, call := range calls {
		if !isObject(call.Arguments) {
			return "the arguments of " + quote(call.Name) + " are not one JSON object", !s.Asked.HitCap(reply)
		}
		flaw = cmp.Or(flaw, r.schemas.violation(s.Asked.Tools, call))
	}
	switch want := r.expected(s); {
	case flaw != "":
		return flaw, false
	case want != nil && len(want) != len(calls):
		return plural(len(calls), "call", "calls") + " in place of " + plural(len(want), "call", "calls"), false
	case want != nil && !sameCalls(want, calls):
		return "a name or an argument differs", false
	case s.Answer != "" && !givesAnswer(s, reply):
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
	if theirs := r.referenceReply(s); theirs != nil {
		return callsOf(*theirs)
	}
	return callsOf(r.answered[slices.IndexFunc(r.answered, func(first *history.Sample) bool { return repeatKey(first) == repeatKey(s) })].Reply)
}

// provesMiss shows that the model would have got a request right, given that the reference did.
// A call cannot be replayed, since servers re-encode it. But if the reference is sure of every
// token of its own reply, then a healthy greedy server writes the very same.
func provesMiss(q *inquiry, s *history.Sample, theirs wire.Reply) []Fact {
	if !q.sameInput(s) {
		return nil
	}
	narrowest := math.Inf(1)
	for _, entry := range theirs.Logprobs {
		if len(entry.Top) > 1 {
			narrowest = min(narrowest, entry.Top[0].Logprob-entry.Top[1].Logprob)
		}
	}
	if s.Asked.Greedy() && !math.IsInf(narrowest, 1) && narrowest > sureLead {
		return []Fact{factf("why it counts", "every token of the reference's reply leads by at least %.1f nats", narrowest)}
	}
	if len(s.Reply.ToolCalls) > 0 {
		return nil
	}
	return q.replayOpinion(s).against
}

// proof says why the misses are the server's, or returns "".
func (r *callReview) proof() string {
	switch {
	case len(r.misses) == 0:
		return ""
	case r.malformed:
		return "a call is malformed"
	case r.dropped:
		return "the reference makes a call where the server makes none"
	case len(r.convicted) > 0 || r.trailsReference():
		return "the reference gets it right"
	case r.trailsSentinels():
		return "the easy requests get it right"
	case modesDiffer(r.open, r.missed):
		return "the other streaming mode gets it right"
	}
	return ""
}

// trailsReference looks for a clear gap to the reference on the same prompts, in one cell or in all.
func (r *callReview) trailsReference() bool {
	if !r.sameWeights() {
		return false
	}
	referenceMissed := func(s *history.Sample) bool {
		flaw, _ := r.flaw(s, *r.referenceReply(s))
		return flaw != ""
	}
	return slices.ContainsFunc(append(byCell(r.open), r.open), func(group []*history.Sample) bool {
		// The reference is put to work only once a perfect score of its own would settle the matter.
		ours := tallyPrompts(group, r.missed)
		if stats.Fisher(ours, stats.Tally{Total: ours.Total}) >= clearGap {
			return false
		}
		answered := those(group, func(s *history.Sample) bool { return r.referenceReply(s) != nil })
		return stats.Fisher(ours, tallyPrompts(answered, referenceMissed)) < clearGap
	})
}

// trailsSentinels compares like with like, since sampling makes a healthy model slip.
func (r *callReview) trailsSentinels() bool {
	return slices.ContainsFunc(groupBy(r.open, func(s *history.Sample) string { return strconv.FormatBool(s.Asked.Greedy()) }),
		func(alike []*history.Sample) bool { return measureGap(alike, r.missed).clear() != nil })
}

func (r *callReview) fallsShort(share float64) bool {
	return slices.ContainsFunc(byCell(r.open), func(cell []*history.Sample) bool {
		t := tallyPrompts(cell, r.missed)
		return float64(t.Total-t.Bad) < share*float64(t.Total)
	})
}

func (r *callReview) whatWouldTell() string {
	if r.sameWeights() {
		return "more rounds on fresh values would tell near ties from a fault"
	}
	return "a reference on the same weights would tell a weak model from a fault"
}

// evidence puts the misses that are proven first.
func (r *callReview) evidence() []Evidence {
	var proven, others []Evidence
	for _, s := range r.open {
		if slices.Contains(r.convicted, s) {
			proven = append(proven, r.misses[s])
		} else if r.missed(s) {
			others = append(others, r.misses[s])
		}
	}
	return append(proven, others...)
}
