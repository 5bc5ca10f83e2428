package grading

import (
	"cmp"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// Rounding can send a token to another expert, whose score was nearly tied. The logprobs there then jump by far more than
// their noise. The control jumps about as often and as far as a healthy server does, but mostly at other positions.
const (
	// A jump is a position with this many times the median noise.
	jumpZ = decisiveZ
	// A server's flip may go this many times as far as the control's furthest.
	flipReach = 3.0
	// flipChance is how rarely a healthy reply has more flips than it is allowed.
	flipChance = 0.01
)

// flips is the room that a case leaves for flipped experts. The zero value is none.
type flips struct {
	// rate is the jumps that are expected in a token.
	rate float64
	// tokens are the strays that are put down to a flip.
	tokens map[place]bool
}

// place is the same for the same token of a repeat, where a healthy server may flip the same expert again.
type place struct {
	prompt, before string
	token          int32
}

func placeOf(s *history.Sample, at Token) place {
	return place{s.Asked.Text(), at.before, at.Emitted.ID}
}

// allowFlips excuses the worst strays of a case, up to one for each jump among its positions' noises.
func allowFlips(c *history.Case, noises []float64, floor *NoiseFloor) flips {
	jumps := 0
	switch {
	case len(noises) == 0:
		return flips{}
	case c.Reference.Experts:
		jumps++ // The control may have been lucky.
	// Another server does not say whether its model has experts, so only the jumps between its own repeats count.
	case c.Reference.Server == nil, c.Target.Declared.BitDeterministic:
		return flips{}
	}
	for _, noise := range noises {
		if noise > jumpZ*floor.Margin {
			jumps++
		}
	}
	if jumps == 0 {
		return flips{}
	}
	allowed := flips{rate: float64(jumps) / float64(len(noises)), tokens: map[place]bool{}}
	widest := max(roughMargin, flipReach*slices.Max(noises))
	type stray struct {
		Token
		place
	}
	var strays []stray
	for _, s := range c.Samples {
		if s.Replay == nil {
			continue
		}
		g := Grade(s, c.Reference, floor)
		wrong := slices.DeleteFunc(slices.Clone(g.Tokens), func(at Token) bool { return !g.suspect(at) || !s.Asked.Greedy() && !g.Decisive(at) })
		if len(wrong) > allowed.inReplyOf(len(g.Tokens)) {
			continue
		}
		for _, at := range wrong {
			if at.Margin <= widest && !againstOwnLogprobs(at) {
				strays = append(strays, stray{at, placeOf(s, at)})
			}
		}
	}
	slices.SortStableFunc(strays, func(a, b stray) int { return cmp.Compare(b.Z, a.Z) })
	for _, s := range strays {
		if len(allowed.tokens) < jumps {
			allowed.tokens[s.place] = true
		}
	}
	return allowed
}

// inReplyOf is the most flips that a healthy reply of so many tokens has.
func (f flips) inReplyOf(tokens int) int {
	return stats.PoissonBound(f.rate*float64(tokens), flipChance)
}

// againstOwnLogprobs reports whether the server too had the token far behind, which no flip explains.
func againstOwnLogprobs(at Token) bool {
	best, emitted := math.Inf(-1), math.Inf(-1)
	for _, claim := range at.Claims {
		if best = max(best, float64(claim.Claimed)); claim.ID == at.Emitted.ID {
			emitted = float64(claim.Claimed)
		}
	}
	return len(at.Claims) > 0 && best-emitted > at.Margin/2
}

// sumWithout adds up distances but for the largest few.
func sumWithout(largest int, distances []float64) (sum float64) {
	if largest > 0 {
		distances = slices.Sorted(slices.Values(distances))[:len(distances)-largest]
	}
	for _, distance := range distances {
		sum += distance
	}
	return sum
}
