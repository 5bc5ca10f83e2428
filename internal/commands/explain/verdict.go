package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

const (
	// A hypothesis may leave these shares of the distance.
	nearlyAll, half, clearGain = 0.3, 0.5, 0.7
	// Unrelated faults have a likeness of up to about someLikeness.
	someLikeness, clearLikeness = 0.4, 0.6
	// sameSize is the factor by which two servers' rounding of one kind may differ.
	sameSize = 1.5
	// clearLead sets a stage apart from the next.
	clearLead = 0.15
)

// matches wants a hypothesis to predict the replies. One that rounds also widens the noise, and so has room for any fault of its size.
func (s *search) matches(t trial) bool {
	return allWithinNoise(t.replayed) && (t.left < nearlyAll || !t.rounds() && t.left < clearGain)
}

// matched is the diagnosis of hypotheses that bring every reply within noise, best first.
func (s *search) matched(matches []trial) oracles.Diagnosis {
	// Text alone is a fingerprint only if there is enough of it.
	const fewestTokens, outdone = 60, 2
	// Of equals, one that agrees with the server's count of the prompt comes first.
	doubt := map[bool]int{true: 1}
	slices.SortStableFunc(matches, func(a, b trial) int { return cmp.Or(byLeft(a, b), doubt[a.miscounted]-doubt[b.miscounted]) })
	best := matches[0]
	s.match = best.name
	d := diagnosis(best.stage, "the target matches the reference %s", best.name)
	if best.penalty != "" {
		d.Reason += ", and " + best.penalty
	}
	for _, rival := range matches[1:] {
		if rival.left <= outdone*best.left+negligible {
			d.Reason += ", or else " + rival.name
			// The count does not strike it out, as a server may count a prompt before it changes it.
			if !d.Allows(rival.stage) && rival.left <= best.left+negligible {
				d.Stages = append(d.Stages, rival.stage)
			}
			if rival.stage != best.stage {
				return d
			}
		}
	}
	if tokens := len(positionsOf(best.replayed)); best.replayed[0].Variation == 0 && tokens < fewestTokens && !s.open.Confirmed {
		return d.Because("%s, but on only %d tokens, with no logprobs", d.Reason, tokens)
	}
	if best.miscounted && !s.open.Confirmed {
		return d.Because("%s, though the server's count is not that prompt's", d.Reason)
	}
	if best.stage != oracles.Sampler {
		s.favourite = &best.hypothesis
	}
	return d.Surely()
}

// nearest names a stage only if one of its hypotheses accounts for much, and for clearly more than any other stage's.
func (s *search) nearest(tested []trial) oracles.Diagnosis {
	if best, leads := leader(tested, func(t trial) float64 { return max(0, 1-t.left) }); leads && s.accountsForMuch(best) {
		s.favourite = &best.hypothesis
		return diagnosis(best.stage, "the replies come nearest the reference %s, which accounts for %.0f%% of their distance", best.name, 100*(1-best.left))
	}
	// A setting that is right takes the distance away. No two servers round alike, and what is left over is only guessed
	// at, so those hypotheses can do no more than move the logprobs the same way.
	if best, leads := leader(slices.DeleteFunc(slices.Clone(tested), func(t trial) bool { return !s.isAlike(t) }), func(t trial) float64 { return t.likeness }); leads {
		s.favourite = &best.hypothesis
		return diagnosis(best.stage, "no setting of the forward pass accounts for the logprobs, and they move as they do %s (a correlation of %.2f)", best.name, best.likeness)
	}
	return oracles.Diagnosis{}
}

func (s *search) isAlike(t trial) bool {
	// Any other prompt moves the logprobs much as left-over context does, but only that changes a repeat.
	if agree, repeated := oracles.RepeatsAgree(s.failure.whole); t.isLeftover() && (agree || !repeated) {
		return false
	}
	return t.rounds() && t.likeness > someLikeness && t.hasSize(sameSize) || (t.rounds() || t.isLeftover()) && t.likeness > clearLikeness
}

// accountsForMuch takes more without likeness, as any damage makes the tokens of any other a little likelier.
func (s *search) accountsForMuch(t trial) bool {
	switch {
	case s.onlyResembles(t):
		return false
	case t.likeness > someLikeness:
		return t.left < clearGain
	case !s.byLogprobs && len(t.replayed) == 1:
		return false
	case t.prompt != nil:
		return t.left < half
	}
	return t.left < nearlyAll
}

// farOff reports whether the replies are so far from the model that a server's noise is no part of the distance.
func (s *search) farOff() bool {
	const distance = 0.3
	return mean(s.strays, func(r replayedSample) float64 { return r.Distance }) > distance
}

// onlyResembles reports whether a setting does no more than damage the model too. Gross faults all lead to much the same
// babble, so some value of a wrong setting takes most of the distance away, where the right one leaves next to none.
func (s *search) onlyResembles(t trial) bool {
	const nextToNone, closeLikeness = 0.1, 0.9
	return t.setting != nil && s.byLogprobs && s.farOff() && t.left > nextToNone && t.likeness < closeLikeness
}

// endsSearch reports whether a trial comes so near that no other setting is worth trying.
func (s *search) endsSearch(t trial) bool { return t.left < nearlyAll && !s.onlyResembles(t) }

// leader returns the trial with the best score, and whether that is clearly ahead of every other stage's.
func leader(trials []trial, score func(trial) float64) (best trial, leads bool) {
	if len(trials) == 0 {
		return best, false
	}
	best = slices.MaxFunc(trials, func(a, b trial) int { return cmp.Compare(score(a), score(b)) })
	return best, !slices.ContainsFunc(trials, func(t trial) bool { return t.stage != best.stage && score(t) > score(best)-clearLead })
}

// unmatched is the diagnosis of replies that stray under every hypothesis that can be replayed.
func (s *search) unmatched(tested []trial) oracles.Diagnosis {
	open := s.open
	if d := s.nearest(tested); d.Settled() && !open.Confirmed {
		return d
	}
	if s.byLogprobs || !open.Allows(oracles.Sampler) {
		return open
	}
	if !slices.ContainsFunc(s.strays, func(r replayedSample) bool { return !r.Reply.Speculated || !onlyRunnersUp(r) }) && s.penalty == "" {
		d := diagnosis(oracles.Sampler, "each wrong token is one of the model's next choices, as when drafts are accepted too readily")
		d.Confirmed = open.Confirmed
		return d
	}
	agree, repeated := oracles.RepeatsAgree(s.failure.whole)
	// Text alone shows a temperature only in repeats that differ.
	temperature := 0.0
	if !agree && (repeated || open.Settled()) {
		temperature = fitTemperature(s.strays)
	}
	d := diagnosis(oracles.Sampler, "the target matches the reference ")
	switch d.Confirmed = open.Confirmed; {
	case s.penalty != "":
		return d.Because("the replies come nearest the reference %s", s.penalty)
	case temperature > 0:
		s.match = fmt.Sprintf("as sampled at a temperature of about %g", temperature)
		return d.Because("%s%s", d.Reason, s.match)
	case repeated && !agree && len(open.Stages) == 2 && open.Allows(oracles.Cache):
		return diagnosis(oracles.Cache, "%s, with tokens that no temperature would draw", open.Reason)
	}
	return open
}

func onlyRunnersUp(r replayedSample) bool {
	const places = 4
	return !slices.ContainsFunc(r.Replay.Positions, func(p history.Position) bool {
		return !slices.ContainsFunc(p.Top[:min(len(p.Top), places)], func(t history.Scored) bool { return t.ID == p.Emitted.ID })
	})
}
