package oracles

import (
	"fmt"

	"github.com/inferdiff/inferdiff/history"
)

// usage checks a server's token counts against each other, against the tokens that it sent, and between repeats.
type usage struct{}

func (*usage) judge(q *inquiry) Result {
	counted := those(q.answered, func(s *history.Sample) bool { return s.Reply.Usage != nil })
	var found findings
	for _, s := range counted {
		found.add(s, miscount(s), usageFact("usage", s))
	}
	for _, group := range groupBy(counted, repeatKey) {
		first := group[0]
		for _, s := range group[1:] {
			was, is := first.Reply.Usage, s.Reply.Usage
			facts := []Fact{usageFact("usage", s), usageFact("at first", first)}
			if is.PromptTokens != was.PromptTokens && !q.dateExplainsCounts(first, s) {
				found.add(s, "the same prompt is counted differently on a repeat", facts...)
			}
			// A hidden token can come and go at a near tie.
			plain := s.Asked.Choices == 1 && s.Asked.Greedy() && !q.Target.Reasons && s.Asked.Tools == ""
			if gap := is.CompletionTokens - was.CompletionTokens; (plain || s.Reply.Reasoning != "") && s.Asked.Choices == 1 && wording(s.Reply) == wording(first.Reply) && max(gap, -gap) > 2 {
				found.add(s, "the same reply is counted differently on a repeat", facts...)
			}
		}
	}
	q.using(OnUsage)
	switch {
	case found.any():
		return found.failure(counted)
	case len(counted) == 0 && !q.Target.Usage:
		return skippedf(history.FeatureUsage, "the server gives no token counts")
	case len(counted) == 0:
		return verdictf(Inconclusive, "no reply had token counts; a stream needs stream_options for them")
	}
	return verdictf(Pass, "the counts of %s add up", replies(len(counted))).
		noting(q.Target.Streaming && !q.Target.StreamUsage, "the server's streams carry no usage")
}

func usageFact(label string, s *history.Sample) Fact {
	u := s.Reply.Usage
	return factf(label, "%d in the prompt (%d cached), %d in the reply (%d of reasoning)", u.PromptTokens, u.CachedTokens, u.CompletionTokens, u.ReasoningTokens)
}

func miscount(s *history.Sample) string {
	u, sent := s.Reply.Usage, tokensSent(s)
	switch {
	case u.Unaccounted != 0:
		return fmt.Sprintf("the total is off the sum of its parts by %d", u.Unaccounted)
	case u.PromptTokens <= 0:
		return "the prompt counts no tokens"
	case u.CachedTokens > u.PromptTokens*s.Asked.Choices:
		return "more tokens are cached than the prompt has"
	case u.ReasoningTokens > u.CompletionTokens:
		return "the reasoning counts more tokens than the whole reply"
	case u.CompletionTokens <= 0 && len(channels(s.Reply)) > 0:
		return "a reply with text counts no tokens"
	// The end of the turn may have an entry, and not be counted.
	case sent > u.CompletionTokens+1:
		return fmt.Sprintf("%d tokens were sent and %d counted", sent, u.CompletionTokens)
	}
	return ""
}

// tokensSent is the number of tokens that a reply names, which can be fewer than it has.
func tokensSent(s *history.Sample) int { return max(len(s.Reply.TokenIDs), len(s.Reply.Logprobs)) }
