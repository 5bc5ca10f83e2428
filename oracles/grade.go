package oracles

import (
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// The thresholds below are measured; docs/fidelity.md has the method and the figures.
const (
	// suspectZ flags a reply of up to calibratedLength tokens. One flag is never a failure.
	suspectZ         = 3.0
	calibratedLength = 40
	// A token beyond both of these is no near tie, and can convict a reply that is wrong on its face.
	decisiveZ      = 6.0
	decisiveMargin = 0.25
	// decisiveChance does the same for a sampled reply: the chance of so unlikely a token anywhere in it.
	decisiveChance = 1e-4

	// roughMargin is beyond what another quantization, or a misspelt token earlier on, does to a margin.
	roughMargin = 3.0

	// These keep rounded or very peaked logprobs from turning a trifle into a large ratio.
	leastNoise     = 0.005
	leastVariation = 0.002
	// A server may repeat itself to the bit, and still differ from another healthy build by this much.
	leastPeerNoise     = 0.1
	leastPeerVariation = 0.02
	// fewestPositions is the least that says something of a reply as a whole.
	fewestPositions = 8
)

// step is a replayed position, with how far the emitted token is from the reference's choice.
type step struct {
	history.Position
	index int
	// before is the reply's text up to here.
	before string
	// margin is how much likelier the reference's best token is, in nats; z is that over noise.
	margin, noise, z float64
}

// graded is the part of a replay that can be trusted.
type graded struct {
	sample *history.Sample
	steps  []step
	// leftOut counts the positions from the first one at which the target's token is in doubt.
	leftOut int
	floor   *noiseFloor
}

// noiseFloor is the typical effect of rounding in a case. One control pass is a single draw of the
// noise, and would by luck make some positions look far quieter than they are.
type noiseFloor struct{ margin, variation float64 }

func measureNoise(c *history.Case) *noiseFloor {
	var margins, variations []float64
	for _, s := range c.Samples {
		if s.Replay == nil {
			continue
		}
		for _, position := range s.Replay.Positions {
			// A server's second reply says nothing from where it leaves the first.
			if c.Reference.Peer != nil && marginNoise(position) == 0 {
				continue
			}
			margins = append(margins, marginNoise(position))
			if len(position.Claims) > 0 {
				variations = append(variations, variation(position.Claims, controlOf))
			}
		}
	}
	if c.Reference.Peer != nil && !c.Target.Declared.BitDeterministic {
		return &noiseFloor{max(stats.Median(margins), leastPeerNoise), max(stats.Median(variations), leastPeerVariation)}
	}
	return &noiseFloor{max(stats.Median(margins), leastNoise), max(stats.Median(variations), leastVariation)}
}

// marginNoise is how much rounding moves the gap between two tokens.
func marginNoise(position history.Position) float64 {
	shifts := make([]float64, len(position.Top))
	for i, token := range position.Top {
		shifts[i] = float64(token.Control - token.Logprob)
	}
	return math.Sqrt2 * stats.Deviation(shifts)
}

func claimedOf(c history.Claim) float32 { return c.Claimed }
func controlOf(c history.Claim) float32 { return c.Control }

// variation is the total variation distance from the reference, over the claimed tokens and a remainder.
func variation(claims []history.Claim, other func(history.Claim) float32) float64 {
	var distance, remainder float64
	for _, claim := range claims {
		difference := math.Exp(float64(other(claim))) - math.Exp(float64(claim.Logprob))
		distance += math.Abs(difference)
		remainder += difference
	}
	return (distance + math.Abs(remainder)) / 2
}

func grade(s *history.Sample, reference *history.Reference, floor *noiseFloor) *graded {
	g := &graded{sample: s, floor: floor}
	text, at := spelling(s.Replay), 0
	if last := len(s.Replay.Positions) - 1; last >= 0 && !s.Replay.Positions[last].Guessed {
		if end := s.Replay.Positions[last].Emitted; isStop(reference, end.ID) {
			text = strings.TrimSuffix(text, string(end.Bytes))
		}
	}
	for i, position := range s.Replay.Positions {
		next := step{Position: position, index: i, before: text[:at], noise: max(marginNoise(position), floor.margin)}
		next.margin = max(0, float64(position.Top[0].Logprob-position.Emitted.Logprob))
		next.z = next.margin / next.noise
		if inDoubt(next, text[at:], s, reference) {
			g.leftOut = len(s.Replay.Positions) - i
			break
		}
		g.steps = append(g.steps, next)
		at += len(position.Emitted.Bytes)
	}
	return g
}

func isStop(reference *history.Reference, id int32) bool {
	return slices.ContainsFunc(reference.StopTokens, func(token history.Token) bool { return token.ID == id })
}

// whole reports whether every token of the reply has been weighed.
func (g *graded) whole() bool { return g.leftOut == 0 && !g.sample.Replay.Partial }

// allowance raises a threshold on the largest z for a reply that has more tokens to reach it with.
func (g *graded) allowance(z float64) float64 {
	return math.Sqrt(z*z + 2*math.Log(max(1, float64(len(g.steps))/calibratedLength)))
}

func (g *graded) first(matches func(step) bool) *step {
	if i := slices.IndexFunc(g.steps, matches); i >= 0 {
		return &g.steps[i]
	}
	return nil
}

// suspect returns the first token that is further from the reference's choice than rounding explains.
func (g *graded) suspect() *step {
	return g.first(func(s step) bool { return s.z > g.allowance(suspectZ) })
}

// objection returns the first token that the model would not have written.
func (g *graded) objection() *step { return g.first(g.decisive) }

func (g *graded) decisive(s step) bool {
	beyondNoise := s.z > g.allowance(decisiveZ) && s.margin > decisiveMargin
	if g.sample.Asked.Greedy() {
		return beyondNoise
	}
	return beyondNoise && float64(s.Tail) < math.Log(decisiveChance/float64(len(g.steps)))
}

// roughlyAgrees can excuse a reply whose margins cannot be held to the noise. It looks at the
// positions in doubt too, and can never convict.
func (g *graded) roughlyAgrees() bool {
	return !g.sample.Replay.Garbled && !g.sample.Replay.Partial && !slices.ContainsFunc(g.sample.Replay.Positions, func(p history.Position) bool {
		return p.Top[0].Logprob-p.Emitted.Logprob > roughMargin
	})
}

// garbling shows that the reply's text is not what its own tokens spell, if that is so.
func (g *graded) garbling() []Fact {
	if !g.sample.Replay.Garbled {
		return nil
	}
	return []Fact{{"its tokens spell", quote(spelling(g.sample.Replay))}}
}

func spelling(replay *history.Replay) string {
	var text []byte
	for _, position := range replay.Positions {
		text = append(text, position.Emitted.Bytes...)
	}
	return string(text)
}

// variationRatio compares the target's logprobs with the control's, as distances from the reference.
// It also returns the position where the target is furthest, or nil if too few positions have logprobs.
func (g *graded) variationRatio() (float64, *step) {
	ratio, furthest, count := g.variationOver()
	if count < fewestPositions {
		return 0, nil
	}
	return ratio, furthest
}

// variationOver is variationRatio on however many positions have logprobs, which it counts.
func (g *graded) variationOver() (_ float64, furthest *step, count int) {
	var target, control, largest float64
	for i, s := range g.steps {
		if len(s.Claims) == 0 {
			continue
		}
		distance := variation(s.Claims, claimedOf)
		if furthest == nil || distance > largest {
			furthest, largest = &g.steps[i], distance
		}
		target, control, count = target+distance, control+variation(s.Claims, controlOf), count+1
	}
	return target / max(control, float64(max(1, count))*g.floor.variation), furthest, count
}

// pool joins short replies, so that their logprobs can be weighed together. It speaks for the one that is furthest off.
func pool(short []*graded) *graded {
	pooled, largest := &graded{sample: short[0].sample, floor: short[0].floor}, -1.0
	for _, g := range short {
		pooled.steps, pooled.leftOut = append(pooled.steps, g.steps...), pooled.leftOut+g.leftOut
		for _, s := range g.steps {
			if distance := variation(s.Claims, claimedOf); distance > largest {
				pooled.sample, largest = g.sample, distance
			}
		}
	}
	return pooled
}
