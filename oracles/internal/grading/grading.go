// Package grading grades a reply's replayed tokens against the reference and its rounding noise.
package grading

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// The thresholds below are measured; docs/checks.md has the method, and docs/results.md the figures.
const (
	// SuspectZ flags a reply of up to calibratedLength tokens. One flag is never a failure.
	SuspectZ         = 3.0
	calibratedLength = 40
	// A token beyond both of these is no near tie, and proves the server at fault for a reply that is plainly wrong.
	decisiveZ      = 6.0
	decisiveMargin = 0.25
	// decisiveChance does the same for a sampled reply: the chance of so unlikely a token anywhere in it.
	decisiveChance = 1e-4

	// roughMargin is beyond what another quantization, or a misspelt token earlier on, does to a margin.
	roughMargin = 3.0

	// These keep rounded or very peaked logprobs from turning a trifle into a large ratio.
	leastNoise     = 0.005
	leastVariation = 0.002
	// A server may repeat itself to the bit, and still differ from another healthy build by this much. Shifted prompts say more.
	leastServerNoise     = 0.1
	leastServerVariation = 0.02
	// FewestPositions is the least that says something of a reply as a whole.
	FewestPositions = 8
)

// SuspectVariation flags a reply whose logprobs are this many times further from the reference than the control's.
const SuspectVariation = 2.0

// MostLost is the share of replies that may go unscored in a pass.
const MostLost = 0.25

// Token is a replayed position, with how far the emitted token is from the reference's choice.
type Token struct {
	history.Position
	Index int
	// before is the reply's text up to here.
	before string
	// Margin is how much likelier the reference's best token is, in nats; z is that over noise.
	Margin, noise, Z float64
	// Flipped is set for a stray token that is put down to a flipped expert. All of its margin then counts as noise.
	Flipped bool
}

// Reply is the part of a replay that can be trusted.
type Reply struct {
	Sample *history.Sample
	Tokens []Token
	// LeftOut counts the positions from the first one at which the target's token is ambiguous.
	LeftOut int
	floor   *NoiseFloor
}

// NoiseFloor is the typical effect of rounding in a case. One control pass is a single draw of the
// noise, and would by luck make some positions look far quieter than they are.
type NoiseFloor struct {
	Margin, variation float64
	flips             flips
	// Systematic is set if the target's differences from a reference server recur on shifted prompts.
	Systematic bool
}

// DecisiveLead is the lead, in nats, that this much rounding does not undo.
func (f *NoiseFloor) DecisiveLead() float64 { return decisiveZ * f.Margin }

// AllowedVariation is the mean distance from the reference's probabilities that is never flagged.
func (f *NoiseFloor) AllowedVariation() float64 { return SuspectVariation * f.variation }

// MeasureNoise takes the medians over a case's replays.
func MeasureNoise(c *history.Case) *NoiseFloor {
	var margins, variations []float64
	for _, s := range c.Samples {
		if s.Replay == nil {
			continue
		}
		for _, position := range s.Replay.Positions {
			// A server's second reply says nothing from where it leaves the first.
			if c.Reference.Server != nil && marginNoise(position) == 0 {
				continue
			}
			margins = append(margins, marginNoise(position))
			if len(position.Claims) > 0 {
				variations = append(variations, Variation(position.Claims, ControlOf))
			}
		}
	}
	floor := &NoiseFloor{Margin: max(stats.Median(margins), leastNoise), variation: max(stats.Median(variations), leastVariation)}
	if c.Reference.Server != nil && !c.Target.Declared.BitDeterministic {
		floor.Margin, floor.variation = max(floor.Margin, leastServerNoise), max(floor.variation, leastServerVariation)
		floor.fitToShifts(c)
	}
	floor.flips = allowFlips(c, margins, floor)
	return floor
}

// marginNoise is how much rounding moves the gap between two tokens.
func marginNoise(position history.Position) float64 {
	shifts := make([]float64, len(position.Top))
	for i, token := range position.Top {
		shifts[i] = float64(token.Control - token.Logprob)
	}
	return math.Sqrt2 * stats.Deviation(shifts)
}

// Margin is how much likelier the reference's best token is than the emitted one, in nats.
func Margin(p history.Position) float64 { return float64(p.Top[0].Logprob - p.Emitted.Logprob) }

func isFarOff(p history.Position) bool { return Margin(p) > roughMargin }

// ClaimedOf is the target's logprob.
func ClaimedOf(c history.Claim) float32 { return c.Claimed }

// ControlOf is the control's logprob.
func ControlOf(c history.Claim) float32 { return c.Control }

// Variation is the total variation distance from the reference, over the claimed tokens and a remainder.
func Variation(claims []history.Claim, other func(history.Claim) float32) float64 {
	var distance, remainder float64
	for _, claim := range claims {
		difference := math.Exp(float64(other(claim))) - math.Exp(float64(claim.Logprob))
		distance += math.Abs(difference)
		remainder += difference
	}
	return (distance + math.Abs(remainder)) / 2
}

// Grade weighs a sample's replay up to the first ambiguous token.
func Grade(s *history.Sample, reference *history.Reference, floor *NoiseFloor) *Reply {
	g := &Reply{Sample: s, floor: floor}
	text, at := Spelling(s.Replay), 0
	if last := len(s.Replay.Positions) - 1; last >= 0 && !s.Replay.Positions[last].Guessed {
		if end := s.Replay.Positions[last].Emitted; IsStop(reference, end.ID) {
			text = strings.TrimSuffix(text, string(end.Bytes))
		}
	}
	for i, position := range s.Replay.Positions {
		next := Token{Position: position, Index: i, before: text[:at], noise: max(marginNoise(position), floor.Margin)}
		next.Margin = max(0, Margin(position))
		next.Z = next.Margin / next.noise
		if isAmbiguous(next, text[at:], s, reference) {
			g.LeftOut = len(s.Replay.Positions) - i
			break
		}
		if next.Z > SuspectZ && floor.flips.tokens[placeOf(s, next)] {
			next.Flipped, next.noise, next.Z = true, next.Margin, 1
		}
		g.Tokens = append(g.Tokens, next)
		at += len(position.Emitted.Bytes)
	}
	return g
}

// IsStop reports whether a token ends the turn.
func IsStop(reference *history.Reference, id int32) bool {
	return slices.ContainsFunc(reference.StopTokens, func(token history.Token) bool { return token.ID == id })
}

// Whole reports whether every token of the reply has been weighed.
func (g *Reply) Whole() bool { return g.LeftOut == 0 && !g.Sample.Replay.Partial }

// threshold raises a threshold on the largest z for a reply that has more tokens to reach it with.
func (g *Reply) threshold(z float64) float64 {
	return math.Sqrt(z*z + 2*math.Log(max(1, float64(len(g.Tokens))/calibratedLength)))
}

// First returns the first token that matches, or nil.
func (g *Reply) First(matches func(Token) bool) *Token {
	if i := slices.IndexFunc(g.Tokens, matches); i >= 0 {
		return &g.Tokens[i]
	}
	return nil
}

// FirstSuspect returns the first token that is further from the reference's choice than rounding explains.
func (g *Reply) FirstSuspect() *Token { return g.First(g.suspect) }

func (g *Reply) suspect(s Token) bool { return s.Z > g.threshold(SuspectZ) }

// FirstWrong returns the first token that the model would not have written.
func (g *Reply) FirstWrong() *Token { return g.First(g.Decisive) }

// Decisive reports whether neither rounding nor sampling explains a token.
func (g *Reply) Decisive(s Token) bool {
	beyondNoise := s.Z > g.threshold(decisiveZ) && s.Margin > decisiveMargin
	if g.Sample.Asked.Greedy() {
		return beyondNoise
	}
	return beyondNoise && float64(s.Tail) < math.Log(decisiveChance/float64(len(g.Tokens)))
}

// RoughlyAgrees can excuse a reply whose margins cannot be held to the noise. It looks at the
// ambiguous positions too, and never proves a fault.
func (g *Reply) RoughlyAgrees() bool {
	return !g.Sample.Replay.Garbled && !g.Sample.Replay.Partial && !slices.ContainsFunc(g.Sample.Replay.Positions, isFarOff)
}

// GarbledFacts shows that the reply's text is not what its own tokens spell, if that is so.
func (g *Reply) GarbledFacts() []verdicts.Fact {
	if !g.Sample.Replay.Garbled {
		return nil
	}
	return []verdicts.Fact{{Label: "its tokens spell", Text: words.Quote(Spelling(g.Sample.Replay))}}
}

// Spelling is the text of a replay's tokens.
func Spelling(replay *history.Replay) string {
	var text []byte
	for _, position := range replay.Positions {
		text = append(text, position.Emitted.Bytes...)
	}
	return string(text)
}

// VariationRatio compares the target's logprobs with the control's, as distances from the reference.
// It also returns the position where the target is furthest, or nil if too few positions have logprobs.
func (g *Reply) VariationRatio() (float64, *Token) {
	ratio, furthest, count := g.VariationOver()
	if count < FewestPositions {
		return 0, nil
	}
	return ratio, furthest
}

// VariationOver is VariationRatio on however many positions have logprobs, which it counts.
func (g *Reply) VariationOver() (_ float64, furthest *Token, count int) {
	var target, control []float64
	var largest float64
	for i, s := range g.Tokens {
		if len(s.Claims) == 0 {
			continue
		}
		distance := Variation(s.Claims, ClaimedOf)
		if furthest == nil || distance > largest {
			furthest, largest = &g.Tokens[i], distance
		}
		target, control = append(target, distance), append(control, Variation(s.Claims, ControlOf))
	}
	// Each side is spared as many positions as flipped experts may have moved.
	count = len(target)
	spared := min(g.floor.flips.inReplyOf(count), count/4)
	return sumWithout(spared, target) / max(sumWithout(spared, control), float64(max(1, count-spared))*g.floor.variation), furthest, count
}

// Pool joins short replies, so that their logprobs can be weighed together. It speaks for the one that is furthest off.
func Pool(short []*Reply) *Reply {
	pooled, largest := &Reply{Sample: short[0].Sample, floor: short[0].floor}, -1.0
	for _, g := range short {
		pooled.Tokens, pooled.LeftOut = append(pooled.Tokens, g.Tokens...), pooled.LeftOut+g.LeftOut
		for _, s := range g.Tokens {
			if distance := Variation(s.Claims, ClaimedOf); distance > largest {
				pooled.Sample, largest = g.Sample, distance
			}
		}
	}
	return pooled
}

// Where places a token in its reply.
func (s *Token) Where() string {
	if s.Index == 0 {
		return "at the start"
	}
	return fmt.Sprintf("at position %d, after %q", s.Index+1, printable.Tail(s.before, 40))
}

// Facts says which token was wrong and what the reference expected. A nil step has none.
func (s *Token) Facts() []verdicts.Fact {
	if s == nil {
		return nil
	}
	best := s.Top[0]
	return []verdicts.Fact{
		verdicts.Factf("first bad token", "%q %s (logprob %.2f)", s.Emitted.Bytes, s.Where(), s.Emitted.Logprob),
		verdicts.Factf("expected", "%q (logprob %.2f), ahead by %.0f times the rounding noise", best.Bytes, best.Logprob, s.Z),
	}
}
