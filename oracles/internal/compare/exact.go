package compare

import (
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// Exactly returns the first difference between two replies, however small.
func Exactly(v *view.Case, first, other wire.Reply) (verdicts.Fact, bool) {
	sameMode := first.Streamed == other.Streamed
	switch a, b := replies.Text(first), replies.Text(other); {
	case a != b:
		return FirstDifference(a, b), true
	case sameMode && (first.Content != other.Content || first.Reasoning != other.Reasoning):
		return verdicts.Fact{Label: "they differ", Text: "in the white space around the text"}, true
	case sameMode && first.FinishReason != other.FinishReason:
		return verdicts.Factf("they differ", "in the finish reason, %q against %q", first.FinishReason, other.FinishReason), true
	case sameMode && len(first.TokenIDs) > 0 && len(other.TokenIDs) > 0 && !slices.Equal(first.TokenIDs, other.TokenIDs):
		return verdicts.Fact{Label: "they differ", Text: "in their token ids"}, true
	}
	as, bs := first.Logprobs, other.Logprobs
	if len(as) == 0 || len(bs) == 0 {
		return verdicts.Fact{}, false
	}
	if !slices.EqualFunc(as, bs, func(a, b wire.TokenLogprob) bool { return replies.SameToken(a.Candidate, b.Candidate) }) {
		return verdicts.Fact{Label: "they differ", Text: "in the tokens that spell the same text"}, sameMode
	}
	v.RestsOn(verdicts.OnLogprobs)
	for i, a := range as {
		if before, after, moved := movedLogprob(a, bs[i]); moved {
			return verdicts.Factf("they differ", "at token %d, %q, where a logprob moved from %v to %v", i+1, a.Bytes, before, after), true
		}
	}
	return verdicts.Fact{}, false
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
