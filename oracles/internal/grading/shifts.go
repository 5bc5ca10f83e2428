package grading

import (
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// A server has no control pass, and may repeat itself to the bit. But one more token at the start of a prompt rounds
// everything anew, while a fault does much the same as before. So the part of two servers' differences that does not
// recur on a shifted prompt is their noise, whichever of them makes it.
const (
	// firstShifts show that differences do not recur. That they do takes history.MostShifts.
	firstShifts = 6
	// Differences are systematic from the first likeness, and worth more shifts from the second.
	systematicLikeness, doubtfulLikeness = 0.75, 0.5
	// fewestShifted is the positions that a measurement takes, and twice that a finding of systematic differences.
	fewestShifted = 24
	// mostServerNoise bounds the noise of a margin, since a fault may be erratic too.
	mostServerNoise = 0.25
)

// differences are the target's logprobs less the reference's, at the tokens that a reply and its shifted one share.
type differences struct {
	positions int
	// product and squares are sums over both, without what a position's tokens have in common.
	product, squares float64
	// margins and variation are sums of the part that does not recur, the first of them in squares.
	margins, variation float64
}

func (d differences) plus(other differences) differences {
	return differences{d.positions + other.positions, d.product + other.product, d.squares + other.squares, d.margins + other.margins, d.variation + other.variation}
}

// likeness is 1 if all of the differences recur, and about 0 if none do.
func (d differences) likeness() float64 {
	return 2 * d.product / max(d.squares, math.SmallestNonzeroFloat64)
}

func differencesAt(own, shifted history.Position) differences {
	var first, second, rest []float64
	var distance, remainder float64
	for _, a := range own.Claims {
		if i := slices.IndexFunc(shifted.Claims, func(b history.Claim) bool { return b.ID == a.ID }); i >= 0 {
			b := shifted.Claims[i]
			first, second = append(first, float64(a.Claimed-a.Logprob)), append(second, float64(b.Claimed-b.Logprob))
			moved := (excess(a) - excess(b)) / math.Sqrt2
			distance, remainder = distance+math.Abs(moved), remainder+moved
		}
	}
	if len(first) < 2 {
		return differences{}
	}
	d := differences{positions: 1, variation: (distance + math.Abs(remainder)) / 2}
	first, second = centred(first), centred(second)
	for i, a := range first {
		d.product, d.squares, rest = d.product+a*second[i], d.squares+a*a+second[i]*second[i], append(rest, a-second[i])
	}
	// A gap between two tokens has twice the variance of one, as has the difference of two draws.
	d.margins = stats.Deviation(rest) * stats.Deviation(rest)
	return d
}

// excess is the probability that the target gives a token beyond the reference's.
func excess(c history.Claim) float64 {
	return math.Exp(float64(c.Claimed)) - math.Exp(float64(c.Logprob))
}

func centred(values []float64) []float64 {
	mean := sumWithout(0, values) / float64(len(values))
	for i := range values {
		values[i] -= mean
	}
	return values
}

func differencesIn(s *history.Sample) (sum differences) {
	// A template that drops the first message has shifted nothing, and then rounding recurs too.
	if s.Replay == nil || s.Shifted == nil || s.Shifted.Replay == nil || s.Shifted.Replay.PromptTokens == s.Replay.PromptTokens {
		return sum
	}
	own, shifted := s.Replay.Positions, s.Shifted.Replay.Positions
	for i := range min(len(own), len(shifted)) {
		if sum = sum.plus(differencesAt(own[i], shifted[i])); own[i].Emitted.ID != shifted[i].Emitted.ID {
			break
		}
	}
	return sum
}

// measureShifts returns a case's differences, and a likeness that no single prompt or position decides.
func measureShifts(c *history.Case) (all differences, prompts int, likeness float64) {
	var each []float64
	for _, s := range c.Samples {
		// Two servers may take the same path for prompts of some lengths, which says nothing of the others.
		if d := differencesIn(s); d.squares > 0 {
			all, each = all.plus(d), append(each, d.likeness())
		}
	}
	return all, len(each), min(all.likeness(), stats.Median(each))
}

// fitToShifts holds systematic differences to the measured noise, and allows a margin the noise of those that are not.
func (f *NoiseFloor) fitToShifts(c *history.Case) {
	all, prompts, likeness := measureShifts(c)
	switch count := float64(all.positions); {
	case all.positions < fewestShifted:
	case likeness < systematicLikeness || mayDifferByDesign(c):
		f.Margin = max(f.Margin, min(math.Sqrt(all.margins/count), mostServerNoise))
	case all.positions >= 2*fewestShifted && prompts > firstShifts:
		f.Systematic, f.variation = true, min(f.variation, max(all.variation/count, leastVariation))
	}
}

// mayDifferByDesign reports whether other weights or another date in the prompt, whose effects recur too, are no fault.
func mayDifferByDesign(c *history.Case) bool {
	declared, server := c.Target.Declared, c.Reference.Server
	return declared.Quantization != "" || declared.KVCache != "" && declared.KVCache != "f16" || c.Reference.Precision.Differs(c.Target.Precision) ||
		server.EarlierCanary || server.Dated || c.Target.Dated
}

// WantedShifts returns the exchanges to send again with shifted prompts, of which there are none while the servers agree.
func WantedShifts(c *history.Case) (numbers []int) {
	if c.Reference.Server == nil || c.Target.Declared.BitDeterministic {
		return nil
	}
	var weighed []*history.Sample
	var variations []float64
	seen := map[string]bool{}
	for _, s := range c.Samples {
		if s.Replay == nil || seen[s.Asked.Text()] || !slices.ContainsFunc(s.Replay.Positions, func(p history.Position) bool { return len(p.Claims) > 0 }) {
			continue
		}
		weighed, seen[s.Asked.Text()] = append(weighed, s), true
		for _, position := range s.Replay.Positions {
			variations = append(variations, Variation(position.Claims, ClaimedOf))
		}
	}
	if sumWithout(0, variations) <= leastVariation*float64(len(variations)) {
		return nil
	}
	wanted := firstShifts
	if all, _, likeness := measureShifts(c); likeness > doubtfulLikeness || all.positions > 0 && all.positions < fewestShifted {
		wanted = history.MostShifts
	}
	for _, s := range weighed[:min(wanted, len(weighed))] {
		if s.Shifted == nil {
			numbers = append(numbers, s.Number)
		}
	}
	return numbers
}
