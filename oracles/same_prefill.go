package oracles

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// widestPathGap is five times what quantized weights move a logprob by between a prompt's kernels and a reply's.
const widestPathGap = 2.0

// samePrefill has the server read its own replies as prompts. That path shares no cache entry and no draft
// with the one that wrote them, so it is a reference that needs no weights.
type samePrefill struct{}

func (*samePrefill) judge(q *inquiry) Result {
	if !q.Target.Logprobs || !q.Target.TokenIDs {
		return skippedf(history.FeatureScoring, "the server does not give both logprobs and token ids")
	}
	var found findings
	var compared []*history.Sample
	var unscored *history.Response
	positions, widest := 0, 0.0
	scorable := those(q.answered, func(s *history.Sample) bool { return isScorable(s) && !q.mayCompress(s) })
	for _, group := range groupBy(scorable, func(s *history.Sample) string { return fmt.Sprint(s.Tokens()) }) {
		first := group[0]
		if first.Rescore == nil {
			q.needs.Rescores = append(q.needs.Rescores, first.Number)
			continue
		}
		scores := wire.ReadScores(first.Rescore.Status, first.Rescore.Body, len(first.Tokens()))
		if scores == nil {
			unscored = first.Rescore
			continue
		}
		for _, s := range group {
			count, gap := comparePaths(&found, s, scores[len(s.Reply.PromptTokenIDs):])
			if positions, widest = positions+count, max(widest, gap); count > 0 {
				compared = append(compared, s)
			}
		}
	}
	q.using(OnLogprobs)
	// One prompt decides nothing: in a mixture of experts, rounding can send a token to other experts.
	prompts := tallyPrompts(compared, func(s *history.Sample) bool { return slices.Contains(found.samples, s) })
	switch {
	case len(q.needs.Rescores) > 0:
		return verdictf(Inconclusive, "the server has yet to score its replies")
	case prompts.Bad > 1 && 4*prompts.Bad >= prompts.Total:
		return found.failure(compared)
	case unscored != nil && unscored.Failure != nil:
		return verdictf(Error, "a request to score a reply got no answer: %s", unscored.Failure.Message)
	case 8*prompts.Bad > prompts.Total:
		q.needs.Round = true
		return verdictf(Inconclusive, "the two paths disagree in %d of %s, too few to rule out rounding",
			prompts.Bad, plural(prompts.Total, "prompt", "prompts")).showing(found.evidence...)
	case positions > 0:
		return verdictf(Pass, "%s the same when read as a prompt, within %.2f nats", plural(positions, "logprob is", "logprobs are"), widest).
			noting(prompts.Bad > 0, "but for %d of %d prompts, which rounding can explain", prompts.Bad, prompts.Total)
	case unscored != nil:
		return skippedf(history.FeatureScoring, "the server has no route that scores given tokens (HTTP %d: %s)", unscored.Status, quote(string(unscored.Body)))
	case slices.ContainsFunc(q.answered, func(s *history.Sample) bool { return len(s.Reply.Logprobs) > 0 }):
		return skippedf(history.FeatureScoring, "no greedy reply has the ids of its prompt, and an id and a raw logprob for each token")
	}
	return verdictf(Inconclusive, "no reply had logprobs; ask for them with logprobs: true")
}

// isScorable leaves out replies whose logprobs a server may take after its temperature, penalties or grammar.
func isScorable(s *history.Sample) bool {
	r := s.Reply
	return s.Asked.Greedy() && !narrowsToGreedy(s) && !s.Asked.Steered &&
		len(r.PromptTokenIDs) > 0 && len(r.TokenIDs) > 0 && len(r.TokenIDs) == len(r.Logprobs)
}

// comparePaths returns how many positions it could compare, and the widest gap among those that agree.
func comparePaths(found *findings, s *history.Sample, prefill []float64) (count int, widest float64) {
	for i, entry := range s.Reply.Logprobs {
		// Certainty with no rival is a placeholder, or was taken after the sampler had left one token.
		hasRival := len(entry.Top) > 1 && !math.IsInf(entry.Top[1].Logprob, -1)
		gap := math.Abs(entry.Logprob - prefill[i])
		if math.IsNaN(gap) || entry.Logprob == 0 && !hasRival {
			continue
		}
		if count++; gap <= widestPathGap {
			widest = max(widest, gap)
		} else {
			found.add(s, "the server's logprobs while it writes are not those that it gives the same tokens in a prompt",
				factf("at", "position %d, %q: %.2f when written and %.2f when read", i+1, entry.Bytes, entry.Logprob, prefill[i]))
		}
	}
	return count, widest
}
