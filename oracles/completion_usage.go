package oracles

import (
	"fmt"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// completionUsage is usage for plain completions, where a batch counts all of its prompts.
type completionUsage struct{}

func (*completionUsage) Judge(v *view.Case) Result {
	plain := completionsOf(v)
	counted := samples.Filter(plain.Answered, replies.HasUsage)
	if len(counted) == 0 {
		return verdicts.Skip(history.FeatureUsage, "no plain completion has token counts")
	}
	v.RestsOn(verdicts.OnUsage)
	var found verdicts.Findings
	for _, s := range samples.Filter(counted, isBatch) {
		sum, known := 0, true
		for _, prompt := range promptsOf(s, "prompt") {
			if alone := aloneFor(counted, s, prompt); alone != nil {
				sum += alone.Reply.Usage.PromptTokens
			} else {
				known = false
			}
		}
		// A stream may count each choice by itself.
		if known && !s.Asked.Stream && s.Reply.Usage.PromptTokens != sum {
			found.Add(s, fmt.Sprintf("a batch counts %d prompt tokens, and its prompts alone %d", s.Reply.Usage.PromptTokens, sum))
		}
	}
	if found.Any() {
		return found.Failure(counted)
	}
	plain.Answered = samples.Filter(counted, func(s *history.Sample) bool { return !isBatch(s) && !echoes(s) })
	return (&usage{}).Judge(plain)
}
