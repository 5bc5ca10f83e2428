package oracles

import (
	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// cacheHit looks for proof that a repeated prompt came from the prefix cache.
type cacheHit struct{}

func (*cacheHit) Judge(v *view.Case) Result {
	var repeats []*history.Sample
	for _, group := range samples.ByPrompt(v.Answered) {
		repeats = append(repeats, samples.Filter(group[1:], func(s *history.Sample) bool { return s.Flush == "" })...)
	}
	counted := samples.Filter(repeats, replies.HasUsage)
	hits := samples.Filter(counted, replies.WasWarm)
	v.RestsOn(verdicts.OnUsage)
	switch {
	case len(repeats) == 0:
		return Inconclusive.Because("no prompt was sent twice; use repeat or again")
	case len(hits) > 0:
		return Pass.Because("%d of %s came from the prefix cache", len(hits), words.Plural(len(counted), "repeated prompt", "repeated prompts"))
	case len(counted) == 0 && !v.Target.Usage:
		return verdicts.Skip(history.FeatureUsage, "the server gives no token counts, so no cache hit can be seen")
	case len(counted) == 0:
		return Inconclusive.Because("no repeat had token counts; a stream needs stream_options for them")
	}
	return verdicts.Skip(history.FeaturePrefixCache, "the server reports no cache hit for %s: it does not cache them, or leaves cached_tokens out of its usage",
		words.Plural(len(counted), "repeated prompt", "repeated prompts"))
}
