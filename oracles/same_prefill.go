package oracles

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/rates"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// widestPathGap is five times what quantized weights move a logprob by between a prompt's kernels and a reply's.
const widestPathGap = 2.0

// samePrefill has the server read its own replies as prompts. That path shares no cache entry and no draft
// with the one that wrote them, so it is a reference that needs no weights.
type samePrefill struct{}

func (*samePrefill) Judge(v *view.Case) Result {
	if !v.Target.Logprobs || !v.Target.TokenIDs {
		return verdicts.Skip(history.FeatureScoring, "the server does not give both logprobs and token ids")
	}
	var found verdicts.Findings
	var compared []*history.Sample
	var unscored *history.Response
	positions, widest := 0, 0.0
	scorable := samples.Filter(v.Answered, func(s *history.Sample) bool { return isScorable(s) && !v.MayCompress(s) })
	for _, group := range samples.GroupBy(scorable, func(s *history.Sample) string { return fmt.Sprint(s.Tokens()) }) {
		first := group[0]
		if first.Rescore == nil {
			v.Needs.Rescores = append(v.Needs.Rescores, first.Number)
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
	v.RestsOn(verdicts.OnLogprobs)
	// One prompt decides nothing: in a mixture of experts, rounding can send a token to other experts.
	prompts := rates.TallyPrompts(compared, found.Has)
	switch {
	case len(v.Needs.Rescores) > 0:
		return Inconclusive.Because("the server has yet to score its replies")
	case prompts.Bad > 1 && 4*prompts.Bad >= prompts.Total:
		return found.Failure(compared)
	case unscored != nil && unscored.Failure != nil:
		return Error.Because("a request to score a reply got no answer: %s", unscored.Failure.Message)
	case 8*prompts.Bad > prompts.Total:
		v.Needs.Round = true
		return Inconclusive.Because("the two paths disagree in %d of %s, too few to rule out rounding",
			prompts.Bad, words.Plural(prompts.Total, "prompt", "prompts")).Showing(found.Evidence...)
	case positions > 0:
		return Pass.Because("%s the same when read as a prompt, within %.2f nats", words.Plural(positions, "logprob is", "logprobs are"), widest).
			Noting(prompts.Bad > 0, "but for %d of %d prompts, which rounding can explain", prompts.Bad, prompts.Total)
	case unscored != nil:
		return verdicts.Skip(history.FeatureScoring, "the server has no route that scores given tokens (HTTP %d: %s)", unscored.Status, words.Quote(string(unscored.Body)))
	case slices.ContainsFunc(v.Answered, func(s *history.Sample) bool { return len(s.Reply.Logprobs) > 0 }):
		return verdicts.Skip(history.FeatureScoring, "no greedy reply has the ids of its prompt, and an id and a raw logprob for each token")
	}
	return Inconclusive.Because("no reply had logprobs; ask for them with logprobs: true")
}

// isScorable leaves out replies whose logprobs a server may take after its temperature, penalties or grammar.
func isScorable(s *history.Sample) bool {
	r := s.Reply
	return s.Asked.Greedy() && !samples.NarrowsToGreedy(s) && !s.Asked.Steered &&
		len(r.PromptTokenIDs) > 0 && len(r.TokenIDs) > 0 && len(r.TokenIDs) == len(r.Logprobs)
}

// comparePaths returns how many positions it could compare, and the widest gap among those that agree.
func comparePaths(found *verdicts.Findings, s *history.Sample, prefill []float64) (count int, widest float64) {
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
			found.Add(s, "the server's logprobs while it writes are not those that it gives the same tokens in a prompt",
				verdicts.Factf("at", "position %d, %q: %.2f when written and %.2f when read", i+1, entry.Bytes, entry.Logprob, prefill[i]))
		}
	}
	return count, widest
}
