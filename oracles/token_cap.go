package oracles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// tokenCap holds replies to their caps, under either name.
type tokenCap struct{}

func (*tokenCap) judge(q *inquiry) Result {
	capped := those(q.answered, func(s *history.Sample) bool { return s.Asked.Cap > 0 && s.Asked.Choices == 1 })
	var found findings
	reached := 0
	for _, s := range capped {
		found.add(s, offTheCap(q, s))
		if s.Asked.HitCap(s.Reply) {
			reached++
		}
	}
	for _, group := range groupBy(those(capped, isGreedy), apartFrom(capFields...)) {
		findLostEntries(q, &found, group)
		for _, low := range group {
			for _, high := range group {
				less, more := wording(high.Reply), wording(low.Reply)
				if high.Asked.Cap >= low.Asked.Cap && high.Reply.FinishReason == "length" && len(less) < len(more) && strings.HasPrefix(more, less) && high.Asked.Tools == "" {
					found.add(high, fmt.Sprintf("a cap of %d got less of the same text than one of %d", high.Asked.Cap, low.Asked.Cap), Fact{"the other reply", describeReply(low.Reply)})
				}
			}
		}
	}
	switch {
	case found.any():
		return found.failure(capped)
	case reached == 0:
		return verdictf(Inconclusive, "no reply reached its cap")
	}
	return verdictf(Pass, "%d of %s reached their cap, and none passed it", reached, replies(len(capped))).
		noting(!slices.ContainsFunc(capped, func(s *history.Sample) bool { return s.Reply.Usage != nil || tokensSent(s) > 0 }),
			"the server gives no token counts, so only words were counted")
}

// findLostEntries counts the logprob entries of replies that ran to the cap. Servers leave out those of markup,
// of text that they hold back and of parts of characters, so it takes plain text only.
func findLostEntries(q *inquiry, found *findings, group []*history.Sample) {
	plain := those(group, func(s *history.Sample) bool {
		r := s.Reply
		return r.FinishReason == "length" && r.Usage != nil && len(r.Logprobs) > 0 && trimmed(r.Content) != "" && !r.Reasoned() &&
			s.Asked.Tools == "" && !s.Asked.StopStrings && wide(s.Asked.Text()+r.Content) == ""
	})
	for _, s := range plain {
		// A model that reasons may open with an empty pair of tags, unless a full count in this mode shows otherwise.
		hidesNothing := !q.Target.Reasons || slices.ContainsFunc(plain, func(o *history.Sample) bool {
			return o.Asked.Stream == s.Asked.Stream && len(o.Reply.Logprobs) == o.Reply.Usage.CompletionTokens
		})
		if counted := s.Reply.Usage.CompletionTokens; hidesNothing && len(s.Reply.Logprobs) < counted {
			found.add(s, fmt.Sprintf("%d tokens are counted and %d have a logprob entry", counted, len(s.Reply.Logprobs)))
		}
	}
}

func offTheCap(q *inquiry, s *history.Sample) string {
	// No tokenizer that we know of joins two words, so they bound a count that the server does not give, or gives too low.
	count, unit := len(strings.Fields(s.Reply.Reasoning+" "+s.Reply.Content)), "words"
	counted := 0
	if s.Reply.Usage != nil {
		counted = s.Reply.Usage.CompletionTokens
		q.using(OnUsage)
	}
	if tokens := max(counted, tokensSent(s)); tokens >= count {
		count, unit = tokens, "tokens"
	}
	name := capFields[0]
	if field(s, capFields[1]).Exists() {
		name = capFields[1]
	}
	switch ids := len(s.Reply.TokenIDs); {
	case count > s.Asked.Cap:
		return fmt.Sprintf("%d %s for a %s of %d", count, unit, name, s.Asked.Cap)
	case ids > 0 && ids < counted && s.Reply.FinishReason == "length" && !s.Reply.Reasoned() && s.Asked.Tools == "":
		return fmt.Sprintf("%d tokens are counted and %d delivered", counted, ids)
	}
	return ""
}
