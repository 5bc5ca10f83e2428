package oracles

import (
	"cmp"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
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
	var found verdicts.Findings
	for _, s := range scripted {
		if s.Script.Suffix != s.Script.OwnSuffix {
			found.Add(s, "the prompt ends otherwise than the template has it",
				verdicts.Factf("tokens", "%d follow the last message, and %d by the template", s.Script.Suffix, s.Script.OwnSuffix))
		}
	}
	own := func(s *history.Sample) int { return cmp.Or(s.Script.OwnPrompt, s.PromptTokens) }
	counted := samples.Filter(scripted, func(s *history.Sample) bool {
		return replies.PromptCount(s) > 0 && own(s) > 0 && !v.MayCompress(s) && !hasOldReasoning(v, s)
	})
	offset := func(s *history.Sample) int { return replies.PromptCount(s) - own(s) }
	compared := 0
	for _, group := range samples.GroupBy(counted, func(s *history.Sample) string { return s.Asked.Tools }) {
		for _, s := range group[1:] {
			if compared++; offset(s) != offset(group[0]) {
				found.Add(s, "the conversation is rendered otherwise than the template has it", verdicts.Factf("prompt tokens",
					"%d, and %d by the template; for %s they are %d and %d",
					replies.PromptCount(s), own(s), samples.StepAndVariant(group[0]), replies.PromptCount(group[0]), own(group[0])))
			}
		}
	}
	v.RestsOn(verdicts.OnReference)
	switch {
	case found.Any():
		return found.Failure(scripted)
	case compared == 0 && !v.Target.Usage:
		return verdicts.Skip(history.FeatureUsage, "the server gives no token counts")
	case compared == 0:
		return Inconclusive.Because("no two prompts with the same tools were counted")
	}
	return Pass.Because("%s as the template has it, in length and ending", words.Plural(len(scripted), "prompt is", "prompts are"))
}
