package oracles

import (
	"cmp"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/scripts"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// sameRendering holds a puppet's prompts to its template. Servers write tool definitions and count in their own ways,
// so each prompt is measured from the case's first with the same tools.
type sameRendering struct{}

func (*sameRendering) Judge(v *view.Case) Result {
	scripted := samples.Filter(v.Answered, isScripted)
	if !slices.ContainsFunc(scripted, samples.IsHard) {
		if v.End != nil && len(v.End.Lacked) > 0 && len(v.End.LeftOut) > 0 {
			return verdicts.Skip(history.FeatureOf(v.End.Lacked[0]), "%s", v.End.LeftOut[0])
		}
		return verdicts.Skip(history.FeaturePuppet, "no reply was scripted")
	}
	v.RestsOn(verdicts.OnReference)
	var found verdicts.Findings
	for _, s := range scripted {
		const otherwise = "the prompt ends otherwise than the template has it"
		if difference := scripts.EndingDifference(s); difference != "" {
			found.Add(s, otherwise+": "+difference)
		} else if s.Script.Suffix != s.Script.OwnSuffix {
			found.Add(s, otherwise, verdicts.Factf("tokens", "%d follow the last message, and %d by the template", s.Script.Suffix, s.Script.OwnSuffix))
		}
	}
	// Any other difference would be measured from a wrong prompt.
	if found.Any() {
		return found.Failure(scripted)
	}
	// A server that has no place for reasoning in a reply need have none for it in a request.
	comparable := samples.Filter(scripted, func(s *history.Sample) bool {
		return !v.MayCompress(s) && (s.Script.Turn.Reasoning != "" || !hasOldReasoning(v, s))
	})
	var read, counted int
	var ownWording string
	for _, group := range samples.GroupBy(comparable, func(s *history.Sample) string { return s.Asked.Tools }) {
		first := group[0]
		ownWording = cmp.Or(ownWording, scripts.OwnWording(first.Script.Rendering))
		for _, s := range group[1:] {
			const otherwise = "the conversation is rendered otherwise than the template has it"
			if difference, known := scripts.PromptDifference(first.Script.Rendering, s.Script.Rendering); known && !v.MayStraddleMidnight(first, s) {
				if read++; difference != "" {
					found.Add(s, otherwise+": "+difference)
					continue
				}
			}
			if !isCounted(first) || !isCounted(s) {
				continue
			}
			if counted++; drifts(first, s) {
				found.Add(s, otherwise, verdicts.Factf("prompt tokens", "%d, and %d by the template; for %s they are %d and %d",
					replies.PromptCount(s), ownCount(s), samples.StepAndVariant(first), replies.PromptCount(first), ownCount(first)))
			}
		}
	}
	switch {
	case found.Any():
		return found.Failure(scripted)
	case read+counted == 0 && !v.Target.Usage:
		return verdicts.Skip(history.FeatureUsage, "the server gives no token counts")
	case read+counted == 0:
		return Inconclusive.Because("no two prompts with the same tools were counted")
	}
	measure := map[bool]string{true: "text", false: "length and ending"}[read >= counted]
	return Pass.Because("%s as the template has it, in %s", words.Plural(len(scripted), "prompt is", "prompts are"), measure).
		Noting(ownWording != "", "what the prompts share is not judged, and there %s", ownWording)
}

// drifts allows for a token that joins a message to the server's own wording, if it has more of that than a BOS.
func drifts(first, s *history.Sample) bool {
	offset, slack := replies.PromptCount(first)-ownCount(first), 0
	if offset < -1 || offset > 1 {
		slack = 1
	}
	drift := replies.PromptCount(s) - ownCount(s) - offset
	return drift < -slack || drift > slack
}

func ownCount(s *history.Sample) int { return cmp.Or(s.Script.OwnPrompt, s.PromptTokens) }

func isCounted(s *history.Sample) bool { return replies.PromptCount(s) > 0 && ownCount(s) > 0 }
