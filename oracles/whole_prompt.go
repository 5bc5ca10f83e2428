package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// Another template, or our own estimate, can be off by this much. A cut takes more.
const (
	leastPromptShare = 0.9
	templateTokens   = 64
	// Servers re-encode tool definitions, which can save a third of their tokens.
	toolBytesPerSavedToken = 10
)

// wholePrompt compares the server's count of each prompt with ours. A server may refuse a long
// prompt, but one that drops part of it and answers 200 gives wrong output.
type wholePrompt struct{}

func (*wholePrompt) judge(q *inquiry) Result {
	var evidence []Evidence
	var counted, longest, kept, sent int
	anyCounted := false
	for _, s := range q.answered {
		usage := s.Reply.Usage
		anyCounted = anyCounted || s.PromptTokens > 0
		if usage == nil || usage.PromptTokens == 0 || s.PromptTokens == 0 || q.mayCompress(s) {
			continue
		}
		counted, longest = counted+1, max(longest, usage.PromptTokens)
		// Some servers leave the tokens that they found in their cache out of the count.
		slack := templateTokens + len(s.Asked.Tools)/toolBytesPerSavedToken
		if float64(usage.PromptTokens+usage.CachedTokens+slack) < leastPromptShare*float64(s.PromptTokens) {
			kept, sent = usage.PromptTokens, s.PromptTokens
			evidence = append(evidence, exhibit(s, factf("prompt tokens", "the server counts %d of about %d", kept, sent)))
		}
	}
	q.using(OnUsage)
	switch {
	case len(evidence) > 0:
		return verdictf(Fail, "the server silently cut %s, keeping %d of about %d tokens; look at its context size and its chat template",
			plural(len(evidence), "prompt", "prompts"), kept, sent).showing(evidence...)
	case counted == 0 && slices.ContainsFunc(q.Samples, rejectsInvalid):
		return verdictf(Pass, "the server openly refuses a prompt that it cannot take whole")
	case counted == 0 && slices.ContainsFunc(q.answered, q.mayCompress):
		return q.aboveThreshold()
	case counted == 0 && !q.Target.Usage:
		return skippedf(history.FeatureUsage, "the server gives no token counts")
	case !anyCounted && len(q.answered) > 0:
		return skippedf(history.FeatureReference, "there is no tokenizer to count these prompts with; pass --weights")
	case counted == 0:
		return verdictf(Inconclusive, "no reply counted its prompt; a stream needs stream_options for that")
	}
	return verdictf(Pass, "%s read whole, the longest of %d tokens", plural(counted, "prompt", "prompts"), longest)
}
