package oracles

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

const (
	// No working model is this unsure of its best token for most of a reply: it is 1 in 3,000.
	hopelessLogprob = -8.0
	// Alternatives this close to the best, while it is this unlikely, are a uniform distribution
	// over a vocabulary of any size.
	uniformSpread  = 0.02
	uniformLogprob = -4.0
	// A distribution is frozen when it moves less than this over so many positions in a row.
	frozenDrift     = 0.01
	frozenPositions = 8
)

// notANumber matches a JSON encoder's complaint about a NaN, in Go's words and in Python's.
var notANumber = regexp.MustCompile(`\bNaN\b|JSON compliant: nan`)

// noFlatLogits finds distributions that no working model gives. It never asks the reference,
// which may have loaded the same damaged weights.
type noFlatLogits struct{}

func (*noFlatLogits) Judge(v *view.Case) Result {
	var evidence []Evidence
	var first string
	var positions, judged int
	for _, s := range v.Answered {
		entries := slices.DeleteFunc(slices.Clone(s.Reply.Logprobs), wire.TokenLogprob.Placeholder)
		if len(entries) == 0 {
			continue
		}
		positions, judged = positions+len(entries), judged+1
		if kind, detail := deadDistribution(entries, s); kind != "" {
			if len(evidence) == 0 {
				first = kind
			}
			evidence = append(evidence, verdicts.EvidenceOf(s, Fact{Label: "logprobs", Text: detail}))
		}
	}
	v.RestsOn(verdicts.OnLogprobs)
	switch {
	case len(evidence) > 0:
		return Fail.Because("%d of %s have %s, as damaged weights or an overflow give", len(evidence), words.Replies(judged), first).Showing(evidence...)
	case judged == 0 && notANumber.MatchString(v.Target.LogprobsRefusal):
		return Fail.Because("the server cannot send its logprobs because they are not numbers: %s", words.Quote(v.Target.LogprobsRefusal))
	case judged == 0 && !v.Target.Logprobs:
		return verdicts.Skip(history.FeatureLogprobs, "the server gives no logprobs")
	case judged == 0:
		return Inconclusive.Because("no reply had real logprobs; ask for them with logprobs: true")
	}
	return Pass.Because("live distributions at %s", words.Plural(positions, "position", "positions"))
}

func deadDistribution(entries []wire.TokenLogprob, s *history.Sample) (kind, detail string) {
	var broken, flat, frozen, longestFrozen int
	var level float64
	for i, entry := range entries {
		best := entry.Logprob
		if len(entry.Top) > 0 {
			best = entry.Top[0].Logprob
		}
		// Without a top list, a sampled or forced token's own logprob says nothing of the best one.
		knowsBest := len(entry.Top) > 0 || s.Asked.Greedy() && !s.Asked.Steered
		uniform := len(entry.Top) > 1 && best < uniformLogprob && best-entry.Top[len(entry.Top)-1].Logprob < uniformSpread
		switch {
		case math.IsNaN(best) || math.IsInf(best, 0) && knowsBest:
			broken++
		case uniform || knowsBest && best < hopelessLogprob:
			flat, level = flat+1, best
		}
		if frozen++; i == 0 || !sameDistribution(entries[i-frozen+1], entry) {
			frozen = 1
		}
		longestFrozen = max(longestFrozen, frozen)
	}
	// A few such positions fail a long reply, but one does not: servers write null in odd corners.
	enough := min(len(entries)/2+1, frozenPositions)
	switch {
	case broken >= enough:
		return "logprobs that are not numbers", fmt.Sprintf("%d of %d positions are NaN, null or infinite", broken, len(entries))
	case flat >= enough:
		return "flat logits", fmt.Sprintf("at %d of %d positions the best token has about %.2f, like a uniform choice among %.0f", flat, len(entries), level, math.Exp(-level))
	case longestFrozen >= frozenPositions:
		return "a frozen distribution", fmt.Sprintf("the top tokens and their logprobs stay the same for %d positions", longestFrozen)
	}
	return "", ""
}

func sameDistribution(a, b wire.TokenLogprob) bool {
	return len(a.Top) > 1 && slices.EqualFunc(a.Top, b.Top, func(x, y wire.Candidate) bool {
		return replies.SameToken(x, y) && math.Abs(x.Logprob-y.Logprob) < frozenDrift
	})
}
