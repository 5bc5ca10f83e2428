package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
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

func (*wholePrompt) Judge(v *view.Case) Result {
	var evidence []Evidence
	var counted, longest, kept, sent int
	anyCounted := false
	for _, s := range v.Answered {
		usage := s.Reply.Usage
		anyCounted = anyCounted || s.PromptTokens > 0
		if usage == nil || usage.PromptTokens == 0 || s.PromptTokens == 0 || v.MayCompress(s) {
			continue
		}
		counted, longest = counted+1, max(longest, usage.PromptTokens)
		// Some servers leave the tokens that they found in their cache out of the count.
		slack := templateTokens + len(s.Asked.Tools)/toolBytesPerSavedToken
		if float64(usage.PromptTokens+usage.CachedTokens+slack) < leastPromptShare*float64(s.PromptTokens) {
			kept, sent = usage.PromptTokens, s.PromptTokens
			evidence = append(evidence, verdicts.EvidenceOf(s, verdicts.Factf("prompt tokens", "the server counts %d of about %d", kept, sent)))
		}
	}
	v.RestsOn(verdicts.OnUsage)
	switch {
	case v.Served.EstimatesCounts():
		return skipEstimates()
	case len(evidence) > 0:
		result := Fail.Because("the server silently cut %s, keeping %d of about %d tokens; look at its context size and its chat template",
			words.Plural(len(evidence), "prompt", "prompts"), kept, sent).Showing(evidence...)
		result.Diagnosis = new(verdicts.Suspecting(verdicts.Template).Because("the server's own count shows that it cut the prompt").Surely())
		return result
	case counted == 0 && slices.ContainsFunc(v.Samples, replies.RejectsInvalid):
		return Pass.Because("the server openly refuses a prompt that it cannot take whole")
	case counted == 0 && slices.ContainsFunc(v.Answered, v.MayCompress):
		return v.SkipCompressed()
	case counted == 0 && !v.Target.Usage:
		return verdicts.Skip(history.FeatureUsage, "the server gives no token counts")
	case !anyCounted && len(v.Answered) > 0:
		return verdicts.Skip(history.FeatureReference, "there is no tokenizer to count these prompts with%s", v.EngineAdvice())
	case counted == 0:
		return Inconclusive.Because("no reply counted its prompt; a stream needs stream_options for that")
	}
	return Pass.Because("%s read whole, the longest of %d tokens", words.Plural(counted, "prompt", "prompts"), longest)
}
