package diagnosis

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// graded returns the replays that are there, and asks for none.
func graded(v *view.Case, list []*history.Sample) (replays []*grading.Reply) {
	for _, s := range list {
		if s.Replay != nil && len(s.Replay.Positions) > 0 {
			if g := v.Replay(s); g != nil {
				replays = append(replays, g)
			}
		}
	}
	return replays
}

func most[T any](list []T, holds func(T) bool) bool {
	count := 0
	for _, item := range list {
		if holds(item) {
			count++
		}
	}
	return 2*count > len(list)
}

// firstOf returns the first diagnosis that leaves any stage.
func firstOf(all ...Diagnosis) Diagnosis {
	if i := slices.IndexFunc(all, func(d Diagnosis) bool { return len(d.Stages) > 0 }); i >= 0 {
		return all[i]
	}
	return Diagnosis{}
}

// OfStrays is the diagnosis of replies that the reference has replayed, and would not have written.
func OfStrays(v *view.Case, wrong []*history.Sample) Diagnosis {
	const fewestPositions = 3
	strays := graded(v, wrong)
	var ratio float64
	var positions int
	if len(strays) > 0 {
		ratio, _, positions = grading.Pool(strays).VariationOver()
	}
	hasLogprobs := positions >= fewestPositions
	wrongLogprobs := hasLogprobs && ratio > grading.SuspectVariation
	counts := ofCounts(v, wrong)
	endShort := most(strays, func(g *grading.Reply) bool { return stopsShort(v, g) })
	switch {
	case most(wrong, isWall):
		return notNumbers
	// A stop string also takes its text out of the reply, which the tokens then do not spell.
	case endShort && (hasLogprobs && !wrongLogprobs || !hasLogprobs && most(strays, endsOnRightToken)):
		return suspecting(verdicts.StopLogic).Because("the tokens and logprobs are right until the replies end where the model would go on, as with a wrong EOS id or a stop string of the server's")
	case !endShort && most(strays, func(g *grading.Reply) bool { return g.Sample.Replay.Garbled }) && !wrongLogprobs:
		return suspecting(verdicts.Tokenizer, verdicts.Parser).Because("the tokens are right but the text is not")
	case !wrongLogprobs && (hasLogprobs || counts.Stages == nil) && most(strays, func(g *grading.Reply) bool { return overruns(v, g) }):
		return suspecting(verdicts.StopLogic).Because("the replies are the model's own up to where it ends its turn, and then go on")
	case hasLogprobs && !wrongLogprobs && most(strays, func(g *grading.Reply) bool { return passesOverBest(v, g) }):
		return suspecting(verdicts.Sampler).Because("the logprobs are right and the tokens are not, as under a penalty or a bias").Surely()
	case counts.Stages != nil:
		return counts
	case most(strays, func(g *grading.Reply) bool { return g.Sample.Replay.Redated }):
		return suspecting(verdicts.Template, verdicts.ForwardPass, verdicts.Weights, verdicts.Cache, verdicts.Sampler).
			Because("they fit other dates in turn, as from servers in several time zones, but have no logprobs")
	case wrongLogprobs && onlySharper(strays):
		return suspecting(verdicts.ForwardPass).Because("the logits are the reference's times a constant")
	case !hasLogprobs && shunsRepeats(strays):
		return suspecting(verdicts.Sampler).Because("the wrong tokens avoid repeats, as under a penalty")
	}
	open := suspecting(verdicts.ForwardPass, verdicts.Weights, verdicts.Cache).Because("the logprobs are off")
	if !wrongLogprobs {
		open = suspecting(append(open.Stages, verdicts.Sampler)...).Because("no logprobs vouch for the wrong tokens")
		if hasLogprobs {
			open = open.Because("the logprobs are off at the wrong tokens alone")
		}
	}
	if !wrongLogprobs && slices.ContainsFunc(strays, func(g *grading.Reply) bool { return stopsShort(v, g) }) {
		open.Stages = append(open.Stages, verdicts.StopLogic)
	}
	if !promptsAreCleared(v, wrong) || v.HasEngine() && most(wrong, func(s *history.Sample) bool { return len(s.Reply.PromptTokenIDs) > 0 }) {
		open.Stages = append(open.Stages, verdicts.Template, verdicts.Tokenizer)
	}
	if open = open.Refine(ofRepeats(v)); wrongLogprobs && !open.Settled() {
		return open.Refine(ofSuspects(v, strays))
	}
	return open
}

var notNumbers = suspecting(verdicts.ForwardPass, verdicts.Weights, verdicts.Cache, verdicts.Sampler).Because("the logits are flat or not numbers")

// passesOverBest is isPassedOver at a reply's first wrong token. A server as the reference keeps the claims only for the
// tokens that it lists too, which need not include the target's first choice, so the target's own entry is read.
func passesOverBest(v *view.Case, g *grading.Reply) bool {
	const sameLogprob = 0.25
	at := g.FirstSuspect()
	if at == nil || v.HasEngine() {
		return isPassedOver(at)
	}
	return slices.ContainsFunc(g.Sample.Reply.Logprobs, func(entry wire.TokenLogprob) bool {
		return isOverruled(entry) && bytes.Equal(entry.Top[0].Bytes, at.Top[0].Bytes) && math.Abs(entry.Top[0].Logprob-float64(at.Top[0].Logprob)) < sameLogprob
	})
}

// isPassedOver reports whether the server gives the reference's choice its due, and takes another token. at may be nil.
func isPassedOver(at *grading.Token) bool {
	const sameOpinion = 0.15
	if at == nil || at.Z <= grading.SuspectZ || len(at.Claims) == 0 {
		return false
	}
	favourite := slices.MaxFunc(at.Claims, func(a, b history.Claim) int { return cmp.Compare(a.Claimed, b.Claimed) })
	return favourite.ID != at.Emitted.ID && grading.Variation(at.Claims, grading.ClaimedOf) < sameOpinion
}

// shunsRepeats reports whether tokens go wrong where the model's choice has been there before, and hardly anywhere else.
// Most choices have been there before, so it takes enough of the others too.
func shunsRepeats(strays []*grading.Reply) bool {
	const mostOthers, chance = 0.1, 0.01
	var repeats, others stats.Tally
	for _, g := range strays {
		before := g.Sample.Asked.Text()
		for _, at := range g.Tokens {
			if wrong := at.Z > grading.SuspectZ; at.BestRepeats || strings.Contains(before, string(at.Top[0].Bytes)) {
				repeats.Add(wrong)
			} else {
				others.Add(wrong)
			}
			before += string(at.Emitted.Bytes)
		}
	}
	return float64(others.Bad) <= mostOthers*float64(repeats.Bad) && stats.Fisher(repeats, others) < chance
}
