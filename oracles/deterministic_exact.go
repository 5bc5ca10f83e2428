package oracles

import (
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// exactChanges holds a target that is declared bit-deterministic to its word: no difference is weighed.
func exactChanges(q *inquiry, groups [][]*history.Sample) []Evidence {
	var changes []Evidence
	for _, group := range groups {
		for i, other := range group[1:] {
			// A stream may show less of a reply, so the first reply in the same mode is the stricter match.
			earlier := group[:i+1]
			sameMode := max(0, slices.IndexFunc(earlier, func(s *history.Sample) bool { return s.Reply.Streamed == other.Reply.Streamed }))
			for _, first := range []*history.Sample{earlier[sameMode], earlier[0]} {
				if fact, differs := exactDifference(q, first.Reply, other.Reply); differs && !q.mayStraddleMidnight(first, other) {
					changes = append(changes, exhibit(other, firstReply(first), fact))
					break
				}
			}
		}
	}
	return changes
}

func exactDifference(q *inquiry, first, other wire.Reply) (Fact, bool) {
	sameMode := first.Streamed == other.Streamed
	switch a, b := wording(first), wording(other); {
	case a != b:
		return partingPlace(a, b), true
	case sameMode && (first.Content != other.Content || first.Reasoning != other.Reasoning):
		return Fact{"they differ", "in the white space around the text"}, true
	case sameMode && first.FinishReason != other.FinishReason:
		return factf("they differ", "in the finish reason, %q against %q", first.FinishReason, other.FinishReason), true
	case sameMode && len(first.TokenIDs) > 0 && len(other.TokenIDs) > 0 && !slices.Equal(first.TokenIDs, other.TokenIDs):
		return Fact{"they differ", "in their token ids"}, true
	}
	as, bs := first.Logprobs, other.Logprobs
	if len(as) == 0 || len(bs) == 0 {
		return Fact{}, false
	}
	if !slices.EqualFunc(as, bs, func(a, b wire.TokenLogprob) bool { return sameToken(a.Candidate, b.Candidate) }) {
		return Fact{"they differ", "in the tokens that spell the same text"}, sameMode
	}
	q.using(OnLogprobs)
	for i, a := range as {
		if before, after, moved := movedLogprob(a, bs[i]); moved {
			return factf("they differ", "at token %d, %q, where a logprob moved from %v to %v", i+1, a.Bytes, before, after), true
		}
	}
	return Fact{}, false
}

// movedLogprob compares top lists by rank, as far as both go, so that the order of exact ties does not count.
func movedLogprob(a, b wire.TokenLogprob) (before, after float64, moved bool) {
	if a.Placeholder() || b.Placeholder() {
		return 0, 0, false
	}
	as, bs := append([]wire.Candidate{a.Candidate}, a.Top...), append([]wire.Candidate{b.Candidate}, b.Top...)
	for i := range min(len(as), len(bs)) {
		if before, after = as[i].Logprob, bs[i].Logprob; before != after && (!math.IsNaN(before) || !math.IsNaN(after)) {
			return before, after, true
		}
	}
	return 0, 0, false
}
