package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/runner/history"
)

// samePrompt finds drift of the template or the tokenizer, by the server's count of prompts of many shapes.
type samePrompt struct{}

func (*samePrompt) judge(q *inquiry) Result {
	counted := those(q.answered, func(s *history.Sample) bool { return promptCount(s) > 0 && !q.mayCompress(s) })
	if len(counted) == 0 {
		return skippedf(history.FeatureUsage, "the server gives no token counts")
	}
	if counted = slices.DeleteFunc(counted, q.hasOldReasoning); len(counted) == 0 {
		return verdictf(Inconclusive, "every prompt holds earlier reasoning, which a server may keep or drop")
	}
	q.using(OnUsage)
	var found findings
	grown := findLostText(&found, counted)

	var comparable []*history.Sample
	if q.Reference != nil {
		comparable = those(counted, func(s *history.Sample) bool { return !s.Asked.RendersFreely() && q.referenceCount(s) > 0 })
	}
	usual := 0
	if len(comparable) > 0 {
		q.using(OnReference)
		offset := func(s *history.Sample) int { return promptCount(s) - q.referenceCount(s) }
		byOffset := groupBy(comparable, func(s *history.Sample) string { return fmt.Sprint(offset(s)) })
		usual = offset(slices.MaxFunc(byOffset, func(a, b []*history.Sample) int { return len(a) - len(b) })[0])
		for _, s := range comparable {
			// Ids are the prompt itself, so they cannot be off by a difference in counting.
			if offset(s) != usual || offset(s) != 0 && len(s.Reply.PromptTokenIDs) > 0 {
				found.add(s, "the template or the tokenizer differs from the model's", factf("prompt tokens", "%d, and %d on the reference", promptCount(s), q.referenceCount(s)))
			}
		}
	}
	switch {
	case found.any():
		return found.failure(counted)
	case len(comparable) > 1:
		return verdictf(Pass, "%s counted as on the reference", plural(len(comparable), "prompt is", "prompts are")).
			noting(usual != 0, "every count is off the reference's by %+d; a doubled or missing BOS does that, and fidelity shows whether it matters", usual)
	case grown > 0:
		return verdictf(Pass, "the count grows with the text in %s", plural(grown, "prompt", "prompts"))
	}
	return skippedf(history.FeatureReference, "there is no tokenizer to count these prompts with; pass --weights")
}

// hasOldReasoning finds reasoning in an earlier turn of the request. Healthy servers and templates differ on whether it reaches the prompt.
func (q *inquiry) hasOldReasoning(s *history.Sample) bool {
	for _, message := range field(s, `messages.#(role=="assistant")#`).Array() {
		inline, _ := q.ChatFormat().InlineReasoning(message.Get("content").String())
		if message.Get("reasoning").Str+message.Get("reasoning_content").Str+inline != "" {
			return true
		}
	}
	return false
}

func promptCount(s *history.Sample) int {
	if s.Reply.Usage == nil {
		return len(s.Reply.PromptTokenIDs)
	}
	return s.Reply.Usage.PromptTokens
}

// findLostText compares prompts of which one is the other with more text in it, and returns how many have such a sibling.
func findLostText(found *findings, counted []*history.Sample) (grown int) {
	const someWords, mostCompared = 30, 200
	counted = counted[:min(len(counted), mostCompared)]
	for _, long := range counted {
		i := slices.IndexFunc(counted, func(short *history.Sample) bool {
			a, b := short.Asked, long.Asked
			return len(a.Messages) == len(b.Messages) && (a.Tools == "") == (b.Tools == "") && len(a.Text())+someWords <= len(b.Text()) && isSubsequence(a.Text(), b.Text())
		})
		if i < 0 {
			continue
		}
		if grown++; promptCount(long) <= promptCount(counted[i]) {
			found.add(long, "more text in the request does not lengthen the prompt",
				factf("prompt tokens", "%d, and %d for the shorter request of step %s", promptCount(long), promptCount(counted[i]), cellOf(counted[i])))
		}
	}
	return grown
}
