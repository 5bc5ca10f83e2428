package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// samePrompt finds drift of the template or the tokenizer, by the server's count of prompts of many shapes.
type samePrompt struct{}

func (*samePrompt) Judge(v *view.Case) Result {
	counted := samples.Filter(v.Answered, func(s *history.Sample) bool { return replies.PromptCount(s) > 0 && !v.MayCompress(s) })
	switch {
	case v.Served.EstimatesCounts():
		return skipEstimates()
	case len(counted) > 0:
	case slices.ContainsFunc(v.Answered, v.MayCompress):
		return v.SkipCompressed()
	case !v.Target.Usage:
		return verdicts.Skip(history.FeatureUsage, "the server gives no token counts")
	default:
		return Inconclusive.Because("no reply had a count of its prompt, though the server gives them; a stream needs stream_options for them")
	}
	if counted = slices.DeleteFunc(counted, func(s *history.Sample) bool { return hasOldReasoning(v, s) }); len(counted) == 0 {
		return Inconclusive.Because("every prompt holds earlier reasoning, which a server may keep or drop")
	}
	v.RestsOn(verdicts.OnUsage)
	var found verdicts.Findings
	grown := findLostText(&found, counted)

	var comparable []*history.Sample
	if v.Reference != nil {
		comparable = samples.Filter(counted, func(s *history.Sample) bool { return !s.Asked.RendersFreely() && v.ReferenceCount(s) > 0 })
	}
	usual := 0
	if len(comparable) > 0 {
		v.RestsOn(verdicts.OnReference)
		offset := func(s *history.Sample) int { return replies.PromptCount(s) - v.ReferenceCount(s) }
		byOffset := samples.GroupBy(comparable, func(s *history.Sample) string { return fmt.Sprint(offset(s)) })
		usual = offset(slices.MaxFunc(byOffset, func(a, b []*history.Sample) int { return len(a) - len(b) })[0])
		for _, s := range comparable {
			// Ids are the prompt itself, so they cannot be off by a difference in counting.
			if offset(s) != usual || offset(s) != 0 && len(s.Reply.PromptTokenIDs) > 0 {
				found.Add(s, "the template or the tokenizer differs from the model's", verdicts.Factf("prompt tokens", "%d, and %d on the reference", replies.PromptCount(s), v.ReferenceCount(s)))
			}
		}
	}
	switch {
	case found.Any():
		return found.Failure(counted)
	case usual != 0:
		return weighOffset(v, comparable, usual)
	case len(comparable) > 0:
		return Pass.Because("%s counted as on the reference", words.Plural(len(comparable), "prompt is", "prompts are"))
	case grown > 0:
		return Pass.Because("the count grows with the text in %s", words.Plural(grown, "prompt", "prompts"))
	case v.Reference != nil:
		return Inconclusive.Because("no count can be held to the reference's, as servers write tools and efforts in their own ways; add a request that is another with more text")
	}
	return verdicts.Skip(history.FeatureReference, "there is no tokenizer to count these prompts with; pass %s", v.BetterReference())
}

// weighOffset is for counts that are all off alike. Either the server counts in its own way or it has another prompt,
// as with a doubled BOS, and only the model's output tells which.
func weighOffset(v *view.Case, samples []*history.Sample, offset int) Result {
	// So few positions are noisier than a whole reply, so a failure takes more than one flag of fidelity does.
	const fewest, mostReplayed, clearVariation = 4, 16, 1.5 * grading.SuspectVariation
	// Ways of counting differ by a BOS, or by the tokens that open the reply.
	const longestHeader = 8
	var replayed []*grading.Reply
	for _, s := range samples {
		if len(s.Reply.Logprobs) > 0 && v.SameWeights() && len(replayed)+len(v.Needs.Replays) < mostReplayed {
			if g := v.Replay(s); g != nil {
				replayed = append(replayed, g)
			}
		}
	}
	off := fmt.Sprintf("every count is off the reference's by %+d", offset)
	if len(replayed) > 0 {
		pooled := grading.Pool(replayed)
		switch ratio, _, positions := pooled.VariationOver(); {
		case positions >= fewest && ratio > clearVariation:
			return Fail.Because("%s and the logprobs are off too, so the template or the tokenizer differs from the model's", off).Showing(verdicts.EvidenceOf(pooled.Sample,
				verdicts.Factf("prompt tokens", "%d, and %d on the reference", replies.PromptCount(pooled.Sample), v.ReferenceCount(pooled.Sample)),
				verdicts.Factf("logprobs", "%.1f times further off than rounding takes them", ratio)))
		// A model can ignore a preamble on so few replies.
		case positions >= fewest && max(offset, -offset) > longestHeader:
			return Inconclusive.Because("%s, which is more than a turn's markers, though the logprobs do not show it; look for a preamble in the chat template", off)
		case positions >= fewest && ratio <= grading.SuspectVariation:
			return Pass.Because("%s, but the logprobs of %s are within noise", off, words.Replies(len(replayed)))
		}
	}
	return Inconclusive.Because("%s, as with a doubled or missing BOS or a preamble; the prompt's ids, or more logprobs on the reference's weights, would tell that from a way of counting", off)
}

// hasOldReasoning finds reasoning in an earlier turn of the request. Healthy servers and templates differ on whether it reaches the prompt.
func hasOldReasoning(v *view.Case, s *history.Sample) bool {
	for _, message := range samples.Field(s, `messages.#(role=="assistant")#`).Array() {
		inline, _ := v.ChatFormat().InlineReasoning(message.Get("content").String())
		if message.Get("reasoning").Str+message.Get("reasoning_content").Str+inline != "" {
			return true
		}
	}
	return false
}

// findLostText compares prompts of which one is the other with more text in it, and returns how many have such a shorter one.
func findLostText(found *verdicts.Findings, counted []*history.Sample) (grown int) {
	const someWords, mostCompared = 30, 200
	counted = counted[:min(len(counted), mostCompared)]
	for _, long := range counted {
		i := slices.IndexFunc(counted, func(short *history.Sample) bool {
			a, b := short.Asked, long.Asked
			return len(a.Messages) == len(b.Messages) && (a.Tools == "") == (b.Tools == "") && len(a.Text())+someWords <= len(b.Text()) && replies.IsSubsequence(a.Text(), b.Text())
		})
		if i < 0 {
			continue
		}
		if grown++; replies.PromptCount(long) <= replies.PromptCount(counted[i]) {
			found.Add(long, "more text in the request does not lengthen the prompt",
				verdicts.Factf("prompt tokens", "%d, and %d for the shorter request of step %s", replies.PromptCount(long), replies.PromptCount(counted[i]), samples.StepAndVariant(counted[i])))
		}
	}
	return grown
}
