package explain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
)

// trial is a hypothesis with the replies as they look under it.
type trial struct {
	hypothesis
	replayed []replayedSample
}

// findings is what a search came to.
type findings struct {
	tried int
	// matches bring every reply within noise, best first.
	matches []trial
	// loose is set if the match only has room for the replies, and does not predict them.
	loose bool
	// nearest takes away most of the distance without matching. It may be the zero value.
	nearest hypothesis
	strays  []replayedSample
}

const negligible = 1e-3

// byDistance takes distances for equal if they differ by next to nothing.
func byDistance(a, b trial) int {
	return cmp.Compare(math.Round(meanDistance(a.replayed)/negligible), math.Round(meanDistance(b.replayed)/negligible))
}

// search screens each hypothesis on one reply, without the control, and tests the best on all the replies.
func (l *lab) search(ctx context.Context, strays []replayedSample) (findings, error) {
	const mostReplies = 4
	strays = slices.Clone(strays[:min(len(strays), mostReplies)])
	found := findings{strays: strays}
	test := func(h hypothesis) error {
		l.status("testing: " + h.name)
		replayed, err := l.replayAll(ctx, samplesOf(strays), h)
		// A hypothesis that changes nothing in a prompt leaves that reply astray.
		if len(replayed) == len(strays) && allWithinNoise(replayed) {
			found.matches = append(found.matches, trial{h, replayed})
		}
		return err
	}
	if l.proven != nil {
		found.tried++
		if err := test(*l.proven); err != nil || len(found.matches) > 0 {
			return found, err
		}
	}
	penalized, err := l.tryPenalties(ctx, strays)
	if err != nil {
		return found, err
	}
	found.tried += len(penalized)
	found.matches = slices.DeleteFunc(penalized, func(t trial) bool { return !allWithinNoise(t.replayed) })
	// Right logprobs leave only the sampler.
	if !logprobsAreRight(strays) {
		probe := slices.MaxFunc(strays, func(a, b replayedSample) int {
			return cmp.Compare(a.Distance*float64(len(a.Replay.Positions)), b.Distance*float64(len(b.Replay.Positions)))
		})
		screened, err := l.screen(ctx, probe)
		if err != nil {
			return found, err
		}
		found.tried += len(screened)
		for i, t := range finalists(screened) {
			if distance := meanDistance(t.replayed); i == 0 && distance < probe.Distance/4 && (t.prompt != nil || probe.Variation > 0) {
				found.nearest = t.hypothesis
			} else if distance > probe.Distance*3/4 {
				break
			}
			if err := test(t.hypothesis); err != nil {
				return found, err
			}
		}
	}
	if slices.SortStableFunc(found.matches, byDistance); len(found.matches) == 0 {
		return found, l.matchLoosely(ctx, &found)
	}
	if best := found.matches[0]; found.cause().Confirmed && best.stage != Sampler {
		l.proven = &best.hypothesis
	}
	return found, nil
}

// finalists are the best few, and the best of each stage, so that equals of one stage crowd out no rival.
func finalists(screened []trial) (chosen []trial) {
	const best = 4
	for i, t := range screened {
		if i < best || !slices.ContainsFunc(chosen, func(c trial) bool { return c.stage == t.stage }) {
			chosen = append(chosen, t)
		}
	}
	return chosen
}

func (l *lab) screen(ctx context.Context, probe replayedSample) (screened []trial, _ error) {
	try := func(h hypothesis) error {
		l.status("trying: " + h.name)
		quick := h
		quick.variation.NoControl = true
		replayed, err := l.replayAll(ctx, []*history.Sample{probe.Sample}, quick)
		if len(replayed) > 0 {
			screened = append(screened, trial{h, replayed})
			slices.SortStableFunc(screened, byDistance)
		}
		return err
	}
	for _, h := range slices.Concat(l.promptHypotheses(ctx, probe.Sample), l.modelHypotheses(probe.Replay.PromptTokens+len(probe.Replay.Positions))) {
		if err := try(h); err != nil {
			return nil, err
		}
	}
	// A base that is best, and yet far off, may lie beside the true one.
	for step := 2.0; step > 1.1 && len(screened) > 0; step = math.Sqrt(step) {
		base, distance := screened[0].variation.RopeBase, meanDistance(screened[0].replayed)
		if base == 0 || distance < probe.Distance/4 {
			break
		}
		if err := cmp.Or(try(ropeBase(roundly(base/step))), try(ropeBase(roundly(base*step)))); err != nil {
			return nil, err
		}
	}
	return screened, nil
}

// roundly keeps two significant digits.
func roundly(value float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(value))-1)
	return math.Round(value/unit) * unit
}

// matchLoosely tries the hypotheses whose effect is random: no two servers round a cache alike, or sample alike.
func (l *lab) matchLoosely(ctx context.Context, found *findings) error {
	match := func(h hypothesis, replayed []replayedSample) {
		found.matches, found.loose = []trial{{h, replayed}}, true
	}
	found.tried++
	if temperature := fitTemperature(found.strays); temperature > 0 && logprobsAreRight(found.strays) {
		match(hypothesis{name: fmt.Sprintf("as sampled at a temperature of about %g", temperature), stage: Sampler}, found.strays)
		return nil
	}
	for _, kind := range []string{"q8_0", "q4_0"} {
		// Without logprobs, so much noise has room for nearly anything.
		if kind == l.declared.KVCache || slices.ContainsFunc(found.strays, func(r replayedSample) bool { return !r.WrongLogprobs() }) {
			continue
		}
		found.tried++
		h := hypothesis{name: "within the noise of a " + kind + " KV cache", stage: Cache, variation: engineapi.Variation{ControlKV: kind}}
		l.status("testing: " + h.name)
		replayed, err := l.replayAll(ctx, samplesOf(found.strays), h)
		if err != nil || allWithinNoise(replayed) {
			match(h, replayed)
			return err
		}
	}
	if temperature := fitTemperature(found.strays); temperature > 0 && found.nearest.name == "" {
		match(hypothesis{name: fmt.Sprintf("as sampled at a temperature of about %g", temperature), stage: Sampler}, found.strays)
	}
	return nil
}

// cause has no Match if no hypothesis does.
func (f findings) cause() Cause {
	// Text alone is a fingerprint only if there is enough of it.
	const fewestTokens, clearLead, mostNamed = 60, 3, 3
	if len(f.matches) == 0 {
		return Cause{}
	}
	best, tokens := f.matches[0], 0
	for _, r := range best.replayed {
		tokens += len(r.Replay.Positions)
	}
	cause := Cause{Stage: best.stage, Match: best.name, Reason: "the target matches the reference " + best.name}
	contested, others := false, 0
	for _, rival := range f.matches[1:] {
		// Many a penalty is much like its neighbours.
		if meanDistance(rival.replayed) <= clearLead*meanDistance(best.replayed)+negligible && (rival.stage != Sampler || best.stage != Sampler) {
			contested = contested || rival.stage != best.stage
			if others++; others <= mostNamed {
				cause.Reason += ", or else " + rival.name
			}
		}
	}
	switch hasLogprobs := best.replayed[0].Variation > 0; {
	case contested:
	case best.stage == Sampler && logprobsAreRight(f.strays):
		cause.Confirmed = true
	case f.loose:
		cause.Reason += ", but another fault of that size would too"
	case !hasLogprobs && tokens < fewestTokens:
		cause.Reason += fmt.Sprintf(", but on only %d tokens, with no logprobs", tokens)
	default:
		cause.Confirmed = true
	}
	return cause
}
