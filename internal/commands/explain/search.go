package explain

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

const negligible, longPrompt = 1e-3, 1024

// search looks for the hypothesis that accounts for one failure's replies, among the stages that are still open.
type search struct {
	*lab
	failure *failure
	open    oracles.Diagnosis
	strays  []replayedSample
	// byLogprobs is set if the logprobs are wrong. They are then the measure, which no sampler changes.
	byLogprobs bool
	// penalty names the one that accounts for much of the wrong tokens by itself, or is "".
	penalty string
	// noAddedToken is set if the tokens that a tokenizer may add or drop were tried, and account for little.
	noAddedToken bool

	match string
	tried int
}

// trial is a hypothesis with the replies as they look under it.
type trial struct {
	hypothesis
	replayed []replayedSample
	// penalty names the penalty that the replies are also under, or is "".
	penalty string
	// left is the share of the replies' distance from the model that the hypothesis leaves.
	left float64
	// likeness is how far it moves the logprobs as the target's are moved.
	likeness float64
	// size is how far it moves them, as a multiple of how far the target's are.
	size float64
	// miscounted is set if the server's count speaks against the prompt.
	miscounted bool
}

func byLeft(a, b trial) int {
	return cmp.Compare(math.Round(a.left/negligible), math.Round(b.left/negligible))
}

func (s *search) run(ctx context.Context) (oracles.Diagnosis, error) {
	s.byLogprobs = slices.ContainsFunc(s.strays, replayedSample.WrongLogprobs)
	if !s.byLogprobs && s.open.Allows(oracles.Sampler) {
		var replayed []replayedSample
		s.tried += len(penalties())
		if replayed, s.penalty = s.penalized(s.strays); s.penalty != "" && allWithinNoise(replayed) {
			return s.matched([]trial{{hypothesis: hypothesis{name: s.penalty, stage: oracles.Sampler}, replayed: replayed}}), nil
		}
	}
	if s.favourite != nil && s.open.Allows(s.favourite.stage) {
		switch t, err := s.try(ctx, *s.favourite, s.strays, true); {
		case err != nil:
			return s.open, err
		case s.matches(t):
			return s.matched([]trial{t}), nil
		case s.nearest([]trial{t}).Settled():
			return s.unmatched([]trial{t}), nil
		}
	}
	screened, err := s.screen(ctx, s.hypotheses(ctx))
	if err != nil {
		return s.open, err
	}
	added := slices.DeleteFunc(slices.Clone(screened), func(t trial) bool { return t.stage != oracles.Tokenizer })
	s.noAddedToken = len(added) > 0 && slices.MinFunc(added, byLeft).left > clearGain
	var tested []trial
	for _, finalist := range finalists(screened) {
		t, err := s.try(ctx, finalist.hypothesis, s.strays, true)
		if err != nil {
			return s.open, err
		}
		if t.replayed != nil {
			tested = append(tested, t)
		}
	}
	slices.SortStableFunc(tested, byLeft)
	if matches := slices.DeleteFunc(slices.Clone(tested), func(t trial) bool { return !s.matches(t) }); len(matches) > 0 {
		return s.matched(matches), nil
	}
	found := s.unmatched(tested)
	if found.Settled() || !s.byLogprobs {
		return found, nil
	}
	rounding, err := s.byFingerprint(ctx, screened)
	return found.Refine(rounding), err
}

// hypotheses are those of the open stages that the replies can afford.
func (s *search) hypotheses(ctx context.Context) []hypothesis {
	const mostScreenings = 3
	probe := s.strays[0]
	all := slices.Concat(s.promptHypotheses(ctx, probe.Sample, s.count(probe)), s.leftovers(s.failure),
		s.modelHypotheses(len(probe.prompt)+len(probe.Replay.Positions)))
	// A fault that shows only in long prompts has to do with their length.
	long := len(probe.prompt) > longPrompt
	return slices.DeleteFunc(all, func(h hypothesis) bool {
		if !s.open.Allows(h.stage) || h.setting != nil && !s.canTell(h.setting) || long && h.stage != oracles.Template && h.variation.Window == 0 && h.variation.RopeBase == 0 {
			return true
		}
		// The arithmetic is the same in every case, but the prompts are not.
		s.screened[h.name]++
		return s.screened[h.name] > map[bool]int{true: 1, false: mostScreenings}[h.prompt == nil && h.variation.Window == 0]
	})
}

// canTell reports whether the replies can show a setting. Some value of one of them fits any few tokens.
func (s *search) canTell(one *setting) bool {
	const fewestTokens = 16
	return s.byLogprobs || one.at(1).sharpness == 0 && len(positionsOf(s.strays)) >= fewestTokens
}

// count is the server's count of a prompt's tokens, or 0 if it gives none that follows them.
func (s *search) count(r replayedSample) int {
	if r.Reply.Usage == nil || s.failure.Served.EstimatesCounts() {
		return 0
	}
	return r.Reply.Usage.PromptTokens
}

// contradictsCount reports whether a hypothesis takes a prompt further from the length that the server counts.
func (s *search) contradictsCount(own, under replayedSample) bool {
	gap := func(r replayedSample) int { return max(len(r.prompt)-s.count(own), s.count(own)-len(r.prompt)) }
	return s.count(own) > 0 && gap(under) > gap(own)
}

// workPerTrial is about a second of one core, in parameters times tokens.
const workPerTrial = 3e10

func (s *search) work(r replayedSample) float64 {
	// Attention and HTTP make a tiny model dearer than its size.
	const fewestParameters = 3e7
	return max(fewestParameters, float64(s.Description.Precision.Parameters)) * float64(len(r.prompt)+len(r.Replay.Positions))
}

// try returns no replies if the hypothesis changes nothing in the prompt of one, which would then stray as before.
func (s *search) try(ctx context.Context, h hypothesis, strays []replayedSample, withControl bool) (trial, error) {
	s.status("trying: " + h.name)
	// The probes before a run's first request are not at hand.
	if h.isLeftover() {
		strays = slices.DeleteFunc(slices.Clone(strays), func(r replayedSample) bool { return len(s.failure.before(r.Sample, 1)) == 0 })
	}
	t, run := trial{hypothesis: h, left: math.Inf(1)}, h
	run.variation.NoControl = !withControl
	replayed, err := s.replayAll(ctx, samplesOf(strays), run)
	// There may be no room for another copy of the weights.
	if err != nil && h.variation.Weights != "" {
		err = ctx.Err()
	}
	if len(replayed) < max(1, len(strays)) {
		return t, err
	}
	s.tried++
	// A server that counts a prompt before it changes it must match outright.
	if t.miscounted = !h.isLeftover() && s.contradictsCount(strays[0], replayed[0]); t.miscounted && meanRank(replayed) > nearlyAll*meanRank(strays) {
		return t, nil
	}
	if t.replayed = replayed; withControl || !s.byLogprobs && s.penalty != "" {
		t.replayed, t.penalty = s.penalized(replayed)
	}
	distance := func(r replayedSample) float64 { return r.LogprobDistance }
	if s.byLogprobs {
		t.left = mean(replayed, distance) / mean(strays, distance)
		departed := positionsOf(replayed)
		for i := range departed {
			departed[i].Claims = slices.Clone(departed[i].Claims)
			for j := range departed[i].Claims {
				departed[i].Claims[j].Control = departed[i].Claims[j].Logprob
			}
		}
		// The direction of a move that is next to none is not worth following.
		if t.size = sizeOf(positionsOf(strays), departed); t.size > 10*negligible {
			t.likeness = oracles.Likeness(positionsOf(strays), departed)
		}
	} else {
		if s.penalty != "" {
			strays, _ = s.penalized(strays)
		}
		t.left = meanRank(t.replayed) / max(meanRank(strays), negligible)
	}
	return t, nil
}

func sizeOf(own, departed []history.Position) float64 {
	var theirs, ours float64
	for i := range min(len(own), len(departed)) {
		for j := range min(len(own[i].Claims), len(departed[i].Claims)) {
			claim, exact := own[i].Claims[j], math.Exp(float64(own[i].Claims[j].Logprob))
			theirs += math.Abs(math.Exp(float64(claim.Claimed)) - exact)
			ours += math.Abs(math.Exp(float64(departed[i].Claims[j].Logprob)) - exact)
		}
	}
	return ours / max(theirs, negligible)
}
