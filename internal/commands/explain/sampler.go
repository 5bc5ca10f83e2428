package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// penalty lowers the logits of tokens that came before.
type penalty struct {
	name string
	// window is how many of the latest tokens count, or 0 for all. They reach into the prompt if withPrompt is set.
	window     int
	withPrompt bool
	lower      func(logit float32, count int) float32
}

// penalties has the likelier settings first, since the first of equals wins.
func penalties() (all []penalty) {
	reaches := []penalty{{name: "over the last 64 tokens", window: 64, withPrompt: true}, {name: "over the reply"}, {name: "over the prompt and the reply", withPrompt: true},
		{name: "over the last 32 tokens", window: 32, withPrompt: true}}
	for _, reach := range reaches {
		add := func(kind string, size float32, lower func(float32, int) float32) {
			all = append(all, penalty{fmt.Sprintf("with a %s penalty of %g %s", kind, size, reach.name), reach.window, reach.withPrompt, lower})
		}
		for _, size := range []float32{1.1, 1.05, 1.15, 1.2, 1.3, 1.5, 2} {
			add("repetition", size, func(logit float32, _ int) float32 { return min(logit/size, logit*size) })
		}
		for _, size := range []float32{0.5, 1, 1.5, 2} {
			add("presence", size, func(logit float32, _ int) float32 { return logit - size })
			add("frequency", size, func(logit float32, count int) float32 { return logit - size*float32(count) })
		}
	}
	return all
}

// apply returns a replay as it would have been under the penalty. The target's own logprobs stay as they are,
// since servers report them from before the sampler.
func (p penalty) apply(replay *history.Replay, prompt []int32) *history.Replay {
	var before []int32
	if p.withPrompt {
		before = slices.Clone(prompt)
	}
	changed := *replay
	changed.Positions = slices.Clone(replay.Positions)
	for i := range changed.Positions {
		position := &changed.Positions[i]
		if p.window > 0 {
			before = before[max(0, len(before)-p.window):]
		}
		counts := map[int32]int{}
		for _, id := range before {
			counts[id]++
		}
		lower := func(token *history.Scored) {
			if count := counts[token.ID]; count > 0 {
				token.Logprob = p.lower(token.Logprob+position.LogTotal, count) - position.LogTotal
				token.Control = p.lower(token.Control+position.LogTotal, count) - position.LogTotal
			}
		}
		position.Top = slices.Clone(position.Top)
		if !slices.ContainsFunc(position.Top, func(t history.Scored) bool { return t.ID == position.Emitted.ID }) {
			position.Top = append(position.Top, position.Emitted)
		}
		for j := range position.Top {
			lower(&position.Top[j])
		}
		lower(&position.Emitted)
		slices.SortStableFunc(position.Top, func(a, b history.Scored) int { return cmp.Compare(b.Logprob, a.Logprob) })
		before = append(before, position.Emitted.ID)
	}
	return &changed
}

// penalized returns the replies under the penalty that suits them best, with its name, or as they are if none takes away
// much of their distance. It needs no further pass of the model.
func (l *lab) penalized(replayed []replayedSample) (best []replayedSample, name string) {
	const mostLeft = 0.5
	best, least := replayed, mostLeft*meanRank(replayed)
	for _, p := range penalties() {
		var twins []replayedSample
		for _, r := range replayed {
			twins = append(twins, replayedSample{Sample: withReplay(r.Sample, p.apply(r.Replay, r.prompt)), prompt: r.prompt})
		}
		if twins = l.measure(twins); meanRank(twins) < least-negligible {
			best, name, least = twins, p.name, meanRank(twins)
		}
	}
	return best, name
}

// fitTemperature returns the temperature at which greedy replies are likeliest, or 0 if sampling does not explain them.
func fitTemperature(strays []replayedSample) (best float64) {
	const hottest, fewestStrays, rarest = 1.5, 4, 1e-4
	var positions []history.Position
	others := 0
	for _, r := range strays {
		if !r.Asked.Greedy() || r.WrongLogprobs() {
			return 0
		}
		for _, p := range r.Replay.Positions {
			if positions = append(positions, p); p.Emitted.ID != p.Top[0].ID {
				others++
			}
		}
	}
	weigh := func(temperature float64) (total, least float64) {
		for _, p := range positions {
			sum := 0.0
			for _, token := range p.Top {
				sum += math.Exp(float64(token.Logprob-p.Top[0].Logprob) / temperature)
			}
			chance := float64(p.Emitted.Logprob-p.Top[0].Logprob)/temperature - math.Log(sum)
			total, least = total+chance, min(least, chance)
		}
		return total, least
	}
	most, worst := math.Inf(-1), 0.0
	for tenths := 1; tenths <= 10*hottest+1; tenths++ {
		if total, least := weigh(float64(tenths) / 10); total > most {
			best, most, worst = float64(tenths)/10, total, least
		}
	}
	// Sampling strays often and a little. A few wild tokens among first choices are something else.
	if best > hottest || others < fewestStrays || worst < math.Log(rarest) {
		return 0
	}
	return best
}
