package oracles

import "github.com/inferdiff/inferdiff/history"

// cacheHit looks for proof that a repeated prompt came from the prefix cache.
type cacheHit struct{}

func (*cacheHit) judge(q *inquiry) Result {
	var repeats []*history.Sample
	for _, group := range groupBy(q.answered, func(s *history.Sample) string { return s.Asked.Text() }) {
		repeats = append(repeats, those(group[1:], func(s *history.Sample) bool { return s.Flush == "" })...)
	}
	counted := those(repeats, func(s *history.Sample) bool { return s.Reply.Usage != nil })
	hits := those(counted, wasWarm)
	q.using(OnUsage)
	switch {
	case len(repeats) == 0:
		return verdictf(Inconclusive, "no prompt was sent twice; use repeat or again")
	case len(hits) > 0:
		return verdictf(Pass, "%d of %s came from the prefix cache", len(hits), plural(len(counted), "repeated prompt", "repeated prompts"))
	case len(counted) == 0 && !q.Target.Usage:
		return skippedf(history.FeatureUsage, "the server gives no token counts, so no cache hit can be seen")
	case len(counted) == 0:
		return verdictf(Inconclusive, "no repeat had token counts; a stream needs stream_options for them")
	}
	return skippedf(history.FeaturePrefixCache, "the server reports no cache hit for %s: it does not cache them, or leaves cached_tokens out of its usage",
		plural(len(counted), "repeated prompt", "repeated prompts"))
}

// wasWarm takes more than a hit on the opening of the chat template, which all prompts share.
func wasWarm(s *history.Sample) bool {
	usage := s.Reply.Usage
	return usage != nil && 2*usage.CachedTokens > usage.PromptTokens
}
