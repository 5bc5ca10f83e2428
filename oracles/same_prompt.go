package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// samePrompt finds drift of the template or the tokenizer, by the server's count of prompts of many shapes.
type samePrompt struct{}

func (*samePrompt) judge(q *inquiry) Result {
	counted := those(q.answered, func(s *history.Sample) bool { return promptCount(s) > 0 && !q.mayCompress(s) })
	switch {
	case len(counted) > 0:
	case slices.ContainsFunc(q.answered, q.mayCompress):
		return q.aboveThreshold()
	case !q.Target.Usage:
		return skippedf(history.FeatureUsage, "the server gives no token counts")
	default:
		return verdictf(Inconclusive, "no reply had a count of its prompt, though the server gives them; a stream needs stream_options for them")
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
	case usual != 0:
		return weighOffset(q, comparable, usual)
	case len(comparable) > 0:
		return verdictf(Pass, "%s counted as on the reference", plural(len(comparable), "prompt is", "prompts are"))
	case grown > 0:
		return verdictf(Pass, "the count grows with the text in %s", plural(grown, "prompt", "prompts"))
	case q.Reference != nil:
		return verdictf(Inconclusive, "no count can be held to the reference's, as servers write tools and efforts in their own ways; add a request that is another with more text")
	}
	return skippedf(history.FeatureReference, "there is no tokenizer to count these prompts with; pass --weights")
}

// weighOffset is for counts that are all off alike. Either the server counts in its own way or it has another prompt,
// as with a doubled BOS, and only the model's output tells which.
func weighOffset(q *inquiry, samples []*history.Sample, offset int) Result {
	// So few positions are noisier than a whole reply, so a failure takes more than one flag of fidelity does.
	const fewest, mostReplayed, clearVariation = 4, 16, 1.5 * suspectVariation
	var replayed []*graded
	for _, s := range samples {
		if len(s.Reply.Logprobs) > 0 && q.sameWeights() && len(replayed)+len(q.needs.Replays) < mostReplayed {
			if g := q.replay(s); g != nil {
				replayed = append(replayed, g)
			}
		}
	}
	off := fmt.Sprintf("every count is off the reference's by %+d", offset)
	if len(replayed) > 0 {
		pooled := pool(replayed)
		switch ratio, _, positions := pooled.variationOver(); {
		case positions >= fewest && ratio > clearVariation:
			return verdictf(Fail, "%s and the logprobs are off too, so the template or the tokenizer differs from the model's", off).showing(exhibit(pooled.sample,
				factf("prompt tokens", "%d, and %d on the reference", promptCount(pooled.sample), q.referenceCount(pooled.sample)),
				factf("logprobs", "%.1f times further off than rounding takes them", ratio)))
		case positions >= fewest && ratio <= suspectVariation:
			return verdictf(Pass, "%s, but the logprobs of %s are within noise", off, replies(len(replayed)))
		}
	}
	return verdictf(Inconclusive, "%s, as with a doubled or missing BOS or a preamble; the prompt's ids, or more logprobs on the reference's weights, would tell that from a way of counting", off)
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
