package oracles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// tokenCap holds replies to their token limits, under either name.
type tokenCap struct{}

func (*tokenCap) Judge(v *view.Case) Result {
	limited := samples.Filter(v.Answered, func(s *history.Sample) bool { return s.Asked.Cap > 0 && s.Asked.Choices == 1 })
	var found verdicts.Findings
	reached := 0
	for _, s := range limited {
		found.Add(s, limitFault(v, s))
		if s.Asked.HitCap(s.Reply) {
			reached++
		}
	}
	for _, group := range samples.GroupBy(samples.Filter(limited, samples.IsGreedy), samples.KeyWithout(samples.MaxTokensFields...)) {
		findLostEntries(v, &found, group)
		for _, low := range group {
			for _, high := range group {
				less, more := replies.Text(high.Reply), replies.Text(low.Reply)
				if high.Asked.Cap >= low.Asked.Cap && high.Reply.FinishReason == "length" && len(less) < len(more) && strings.HasPrefix(more, less) && high.Asked.Tools == "" {
					found.Add(high, fmt.Sprintf("a max_tokens of %d got less of the same text than one of %d", high.Asked.Cap, low.Asked.Cap), Fact{Label: "the other reply", Text: words.Reply(low.Reply)})
				}
			}
		}
	}
	switch {
	case found.Any():
		return found.Failure(limited)
	case reached == 0:
		return Inconclusive.Because("no reply reached max_tokens")
	}
	return Pass.Because("%d of %s reached max_tokens, and none passed it", reached, words.Replies(len(limited))).
		Noting(!slices.ContainsFunc(limited, func(s *history.Sample) bool { return s.Reply.Usage != nil || replies.TokensSent(s) > 0 }),
			"the server gives no token counts, so only words were counted")
}

// findLostEntries counts the logprob entries of replies that ran to the token limit. Servers leave out those of markup,
// of text that they hold back and of parts of characters, so it takes plain text only.
func findLostEntries(v *view.Case, found *verdicts.Findings, group []*history.Sample) {
	plain := samples.Filter(group, func(s *history.Sample) bool {
		r := s.Reply
		return r.FinishReason == "length" && r.Usage != nil && len(r.Logprobs) > 0 && replies.Trimmed(r.Content) != "" && !r.Reasoned() &&
			s.Asked.Tools == "" && !s.Asked.StopStrings && replies.NonASCII(s.Asked.Text()+r.Content) == ""
	})
	for _, s := range plain {
		// A model that reasons may open with an empty pair of tags, unless a full count in this mode shows otherwise.
		hidesNothing := !v.Target.Reasons || slices.ContainsFunc(plain, func(o *history.Sample) bool {
			return o.Asked.Stream == s.Asked.Stream && len(o.Reply.Logprobs) == o.Reply.Usage.CompletionTokens
		})
		if counted := s.Reply.Usage.CompletionTokens; hidesNothing && len(s.Reply.Logprobs) < counted {
			found.Add(s, fmt.Sprintf("%d tokens are counted and %d have a logprob entry", counted, len(s.Reply.Logprobs)))
		}
	}
}

func limitFault(v *view.Case, s *history.Sample) string {
	// No tokenizer that we know of joins two words, so they bound a count that the server does not give, or gives too low.
	count, unit := len(strings.Fields(s.Reply.Reasoning+" "+s.Reply.Content)), "words"
	counted := 0
	if s.Reply.Usage != nil {
		counted = s.Reply.Usage.CompletionTokens
		v.RestsOn(verdicts.OnUsage)
	}
	if tokens := max(counted, replies.TokensSent(s)); tokens >= count {
		count, unit = tokens, "tokens"
	}
	name := samples.MaxTokensFields[0]
	if samples.Field(s, samples.MaxTokensFields[1]).Exists() {
		name = samples.MaxTokensFields[1]
	}
	switch ids := len(s.Reply.TokenIDs); {
	case count > s.Asked.Cap:
		return fmt.Sprintf("%d %s for a %s of %d", count, unit, name, s.Asked.Cap)
	case ids > 0 && ids < counted && s.Reply.FinishReason == "length" && !s.Reply.Reasoned() && s.Asked.Tools == "":
		return fmt.Sprintf("%d tokens are counted and %d delivered", counted, ids)
	}
	return ""
}
