package explain

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/oracles"
)

// screen tries each hypothesis on as few replies as it must, without the control, and then tunes the best settings.
func (s *search) screen(ctx context.Context, all []hypothesis) (screened []trial, _ error) {
	// The furthest come first, as they have most to tell, but not the first request of all, on which nothing can be left over.
	probes := slices.SortedStableFunc(slices.Values(s.strays), func(a, b replayedSample) int {
		return cmp.Compare(b.Distance*float64(len(b.Replay.Positions)), a.Distance*float64(len(a.Replay.Positions)))
	})
	if i := slices.IndexFunc(probes, func(r replayedSample) bool { return len(s.failure.before(r.Sample, 1)) > 0 }); i > 0 {
		probes[0], probes[i] = probes[i], probes[0]
	}
	probes = probes[:max(1, min(len(probes), int(workPerTrial/2/s.work(probes[0]))))]
	for _, h := range all {
		// No arithmetic but a window imitates another prompt.
		if h.prompt == nil && h.variation.Window == 0 && slices.ContainsFunc(screened, func(t trial) bool { return t.prompt != nil && t.left < nearlyAll/2 }) {
			continue
		}
		t, err := s.try(ctx, h, probes, false)
		if err != nil {
			return nil, err
		}
		if t.replayed != nil {
			screened = append(screened, t)
		}
	}
	tuned, err := s.tuneBest(ctx, screened, probes)
	if screened = append(screened, tuned...); err != nil {
		return nil, err
	}
	far, err := s.sweep(ctx, screened, probes)
	return append(screened, far...), err
}

// sweep tries the settings over their whole ranges, if the replies are far off and nothing has come near them.
func (s *search) sweep(ctx context.Context, screened []trial, probes []replayedSample) (near []trial, _ error) {
	const mostWork = 50 * workPerTrial
	if s.swept || !s.open.Allows(oracles.ForwardPass) || len(probes[0].prompt) > longPrompt || slices.ContainsFunc(screened, s.endsSearch) || !s.farOff() {
		return nil, nil
	}
	settings, work := slices.DeleteFunc(s.settings(), func(one *setting) bool { return !s.canTell(one) }), 0.0
	s.swept = len(settings) > 0
	for _, round := range sweep(settings) {
		var tried []trial
		for _, h := range round {
			t, err := s.try(ctx, h, probes, false)
			if err != nil {
				return nil, err
			}
			if t.replayed != nil {
				tried = append(tried, t)
			}
		}
		tuned, err := s.tuneBest(ctx, tried, probes)
		if err != nil {
			return nil, err
		}
		// Among so many trials, some take a little of the distance away by chance.
		near = append(near, slices.DeleteFunc(tuned, func(t trial) bool { return t.left > half })...)
		if work += float64(len(round)*len(probes)) * s.work(probes[0]); work > mostWork/2 || slices.ContainsFunc(near, s.endsSearch) {
			break
		}
	}
	return near, nil
}

// tuneBest tunes the settings of the most promising trials.
func (s *search) tuneBest(ctx context.Context, screened []trial, probes []replayedSample) (bests []trial, _ error) {
	const mostTuned = 2
	var tuned []*setting
	for _, t := range slices.SortedStableFunc(slices.Values(screened), byPromise) {
		if t.setting == nil || slices.Contains(tuned, t.setting) {
			continue
		}
		if tuned = append(tuned, t.setting); len(tuned) > mostTuned || t.left > clearGain && t.likeness < someLikeness {
			break
		}
		best, err := s.tune(ctx, t, probes)
		if err != nil {
			return nil, err
		}
		if bests = append(bests, best); s.endsSearch(best) {
			break
		}
	}
	return bests, nil
}

// byPromise also counts a hypothesis that points the right way, and goes too far or not far enough.
func byPromise(a, b trial) int {
	return cmp.Compare(min(a.left, 1-a.likeness), min(b.left, 1-b.likeness))
}

// tune moves a setting for as long as that helps, in ever smaller steps.
func (s *search) tune(ctx context.Context, best trial, probes []replayedSample) (trial, error) {
	const mostTrials, byRounding = 10, 1.25
	start := best
	step, known := best.setting.step, map[float64]bool{best.value: true}
	for range mostTrials {
		moved := false
		for _, value := range []float64{best.value / step, best.value * step} {
			h := best.setting.at(value)
			if moved || known[h.value] || len(known) > mostTrials {
				continue
			}
			known[h.value] = true
			t, err := s.try(ctx, h, probes, false)
			if err != nil {
				return best, err
			}
			if moved = t.left < best.left; moved {
				best = t
			}
		}
		if !moved {
			step = math.Sqrt(step)
		}
	}
	// A value that ports really use says more than a neighbour that fits their rounding a little better.
	if slices.Contains(start.setting.near, start.value) && start.left < half && start.left < byRounding*best.left {
		return start, nil
	}
	return best, nil
}

// finalists are the best two, the best of each stage, so that equals of one stage crowd out no rival, and the roundings
// that are alike, which need all the replies to show it.
func finalists(screened []trial) (chosen []trial) {
	const best = 2
	slices.SortStableFunc(screened, byLeft)
	for _, t := range screened {
		if t.left < 1-clearLead && (screened[0].left > nearlyAll || t.left < clearGain) && !slices.ContainsFunc(chosen, func(c trial) bool {
			return c.stage == t.stage && len(chosen) >= best || c.setting != nil && t.setting != nil && c.setting.format == t.setting.format
		}) {
			chosen = append(chosen, t)
		}
	}
	if len(chosen) > 0 && chosen[0].left < nearlyAll {
		return chosen
	}
	for _, t := range screened {
		alike := (t.rounds() || t.isLeftover()) && t.likeness > someLikeness
		if alike && !slices.ContainsFunc(chosen, func(c trial) bool { return c.name == t.name || c.isLeftover() && t.isLeftover() }) {
			chosen = append(chosen, t)
		}
	}
	return chosen
}
