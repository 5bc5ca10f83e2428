package oracles

import (
	"fmt"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// usage checks a server's token counts against each other, against the tokens that it sent, and between repeats.
type usage struct{}

func (*usage) Judge(v *view.Case) Result {
	counted := samples.Filter(v.Answered, replies.HasUsage)
	var found verdicts.Findings
	for _, s := range counted {
		found.Add(s, miscount(s), usageFact("usage", s))
	}
	for _, group := range samples.GroupBy(counted, samples.RepeatKey) {
		first := group[0]
		for _, s := range group[1:] {
			was, is := first.Reply.Usage, s.Reply.Usage
			facts := []Fact{usageFact("usage", s), usageFact("at first", first)}
			if is.PromptTokens != was.PromptTokens && !dateExplainsCounts(v, first, s) {
				found.Add(s, "the same prompt is counted differently on a repeat", facts...)
			}
			// A hidden token can come and go at a near tie.
			plain := s.Asked.Temperature == 0 && !v.Target.Reasons && s.Asked.Tools == ""
			if gap := is.CompletionTokens - was.CompletionTokens; (plain || s.Reply.Reasoning != "") && s.Asked.Choices == 1 && replies.Text(s.Reply) == replies.Text(first.Reply) && max(gap, -gap) > 2 {
				found.Add(s, "the same reply is counted differently on a repeat", facts...)
			}
		}
	}
	v.RestsOn(verdicts.OnUsage)
	switch {
	case found.Any():
		return found.Failure(counted)
	case len(counted) == 0 && !v.Target.Usage:
		return verdicts.Skip(history.FeatureUsage, "the server gives no token counts")
	case len(counted) == 0:
		return Inconclusive.Because("no reply had token counts; a stream needs stream_options for them")
	}
	return Pass.Because("the counts of %s add up", words.Replies(len(counted))).
		Noting(v.Target.Streaming && !v.Target.StreamUsage, "the server's streams carry no usage").Noting(v.Served.EstimatesCounts(), estimatedCounts)
}

const estimatedCounts = "the server's prompt_tokens follow the length of the text, not its tokens"

// skipEstimates is the verdict of a check that reads a prompt's tokens off their count.
func skipEstimates() Result { return verdicts.Skip(history.FeatureUsage, estimatedCounts) }

func usageFact(label string, s *history.Sample) Fact {
	u := s.Reply.Usage
	return verdicts.Factf(label, "%d in the prompt (%d cached), %d in the reply (%d of reasoning)", u.PromptTokens, u.CachedTokens, u.CompletionTokens, u.ReasoningTokens)
}

func miscount(s *history.Sample) string {
	u, sent := s.Reply.Usage, replies.TokensSent(s)
	switch {
	case u.Unaccounted != 0:
		return fmt.Sprintf("the total is off the sum of its parts by %d", u.Unaccounted)
	case u.PromptTokens <= 0:
		return "the prompt counts no tokens"
	case u.CachedTokens > u.PromptTokens*s.Asked.Choices:
		return "more tokens are cached than the prompt has"
	case u.ReasoningTokens > u.CompletionTokens:
		return "the reasoning counts more tokens than the whole reply"
	case u.CompletionTokens <= 0 && !replies.IsBlank(s.Reply):
		return "a reply with text counts no tokens"
	// The end of the turn may have an entry, and not be counted.
	case sent > u.CompletionTokens+1:
		return fmt.Sprintf("%d tokens were sent and %d counted", sent, u.CompletionTokens)
	}
	return ""
}

// dateExplainsCounts reports whether a new day can be why a repeated prompt was counted differently.
func dateExplainsCounts(v *view.Case, a, b *history.Sample) bool {
	gap := replies.PromptCount(b) - replies.PromptCount(a)
	if v.HasEngine() {
		return a.Dated && gap == b.PromptTokens-a.PromptTokens
	}
	// The template is unknown. A weekday, a day and a month can each take more tokens.
	const widestGap = 4
	return max(gap, -gap) <= widestGap && v.MayStraddleMidnight(a, b)
}
