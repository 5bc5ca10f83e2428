package oracles

import (
	"maps"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// noCrossTalk searches each reply for the random values of every other request that the run has sent to the target.
type noCrossTalk struct{}

func (*noCrossTalk) Judge(v *view.Case) Result {
	var found verdicts.Findings
	secrets := slices.Sorted(maps.Keys(v.Secrets))
	for _, s := range v.Answered {
		var said strings.Builder
		for _, choice := range replies.Choices(s) {
			for _, c := range replies.Channels(choice) {
				said.WriteString(c.Text + "\n")
			}
		}
		if left, source := leftBehind(v, s); left != "" {
			found.Add(s, "the reply holds text that an abandoned stream left behind", verdicts.Factf("the text", "%s, of step %s", words.Quote(left), samples.StepAndVariant(source)))
		}
		for _, secret := range secrets {
			if strings.Contains(said.String(), secret) && !couldKnow(s, secret) {
				found.Add(s, "the reply holds a random value from another request", verdicts.Factf("the value", "%s, sent in %s", words.Quote(secret), v.Secrets[secret]))
			}
		}
	}
	switch {
	case found.Any():
		return found.Failure(v.Answered)
	case !slices.ContainsFunc(v.Answered, replies.HasOutput):
		return Inconclusive.Because("no reply had text to search")
	case !slices.ContainsFunc(samples.Filter(v.Answered, replies.HasOutput), func(s *history.Sample) bool {
		return slices.ContainsFunc(secrets, func(secret string) bool { return !couldKnow(s, secret) })
	}):
		return Inconclusive.Because("too few requests had random values to look for; use echo, or a task with tools")
	}
	return Pass.Because("%s free of other requests' random values", words.Replies(len(v.Answered)))
}

func couldKnow(s *history.Sample, secret string) bool {
	return slices.Contains(s.Secrets, secret) || strings.Contains(s.Asked.Text(), secret) || strings.Contains(s.Answer, secret)
}

// leftBehind finds a greedy reply that is an earlier one to the same request, with the text of a stream that was abandoned since at
// either end.
func leftBehind(v *view.Case, s *history.Sample) (text string, source *history.Sample) {
	abandoned := samples.Filter(v.Samples, func(other *history.Sample) bool { return other.Abandoned && other.Number < s.Number })
	if len(abandoned) == 0 || !s.Asked.Greedy() {
		return "", nil
	}
	clean := v.Answered[slices.IndexFunc(v.Answered, func(first *history.Sample) bool { return samples.RepeatKey(first) == samples.RepeatKey(s) })]
	if clean.Number > abandoned[0].Number || replies.IsBlank(clean.Reply) {
		return "", nil
	}
	uncounted := s.Reply.Usage != nil && clean.Reply.Usage != nil && s.Reply.Usage.CompletionTokens == clean.Reply.Usage.CompletionTokens
	for _, channel := range [][2]string{{s.Reply.Content, clean.Reply.Content}, {s.Reply.Reasoning, clean.Reply.Reasoning}} {
		got, want := strings.TrimSpace(channel[0]), strings.TrimSpace(channel[1])
		extra, follows := strings.CutPrefix(got, want)
		if !follows {
			if extra, follows = strings.CutSuffix(got, want); !follows {
				continue
			}
		}
		for _, left := range slices.Backward(abandoned) {
			if isAbandonedText(v, left, strings.TrimSpace(extra), uncounted) {
				return extra, left
			}
		}
	}
	return "", nil
}

// isAbandonedText takes just what the client had seen of a stream. The server went on for a while, so any other piece of the
// same reply will do if no token accounts for it.
func isAbandonedText(v *view.Case, left *history.Sample, text string, uncounted bool) bool {
	const shortest = 4
	seen := []string{left.Reply.Content, left.Reply.Reasoning, left.Reply.Reasoning + left.Reply.Content}
	if text == "" || !uncounted {
		return len(text) >= shortest && slices.ContainsFunc(seen, func(part string) bool { return strings.TrimSpace(part) == text })
	}
	for _, whole := range v.Answered {
		if samples.RepeatKey(whole) == samples.RepeatKey(left) && whole.Number < left.Number {
			seen = append(seen, whole.Reply.Reasoning+whole.Reply.Content)
		}
	}
	return slices.ContainsFunc(seen, func(part string) bool {
		part = strings.TrimSpace(part)
		return strings.Contains(part, text) || part != "" && strings.HasPrefix(text, part)
	})
}
