package reports

import (
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/oracles"
)

// replay is a reply token by token, as the reference scored it.
type replay struct {
	Tokens []tokenPair
	// Before and After count the tokens that are left out.
	Before, After int
}

// tokenPair is the target's token and the reference's first choice after the same text.
type tokenPair struct {
	Position     int
	Ours, Theirs string
	// Margin is the reference's lead over our token, and Gap how far off the target's logprob for it is, in nats.
	Margin, Gap float64
	HasGap      bool
	First       bool
}

// Shade grades the margin from 0 to 4.
func (t tokenPair) Shade() int {
	shade, _ := slices.BinarySearch([]float64{0, 0.3, 1, 3}, t.Margin)
	return shade
}

// replayOf marks the stray token, or else the first that is not the reference's choice.
func replayOf(o oracles.Outcome) *replay {
	if o.Replay == nil || len(o.Replay.Positions) == 0 {
		return nil
	}
	positions, first := o.Replay.Positions, o.Stray
	if first < 0 {
		first = slices.IndexFunc(positions, func(p history.Position) bool { return p.Emitted.Logprob < p.Top[0].Logprob })
	}
	start := max(0, min(first-mostTokens/3, len(positions)-mostTokens))
	end := min(len(positions), start+mostTokens)
	shown := &replay{Before: start, After: len(positions) - end}
	for i := start; i < end; i++ {
		p := positions[i]
		pair := tokenPair{
			Position: i + 1, Ours: printable.Line(string(p.Emitted.Bytes)), Theirs: printable.Line(string(p.Top[0].Bytes)),
			Margin: max(0, float64(p.Top[0].Logprob-p.Emitted.Logprob)), First: i == first,
		}
		if j := slices.IndexFunc(p.Claims, func(claim history.Claim) bool { return claim.ID == p.Emitted.ID }); j >= 0 {
			pair.Gap, pair.HasGap = math.Abs(float64(p.Claims[j].Claimed-p.Emitted.Logprob)), true
		}
		shown.Tokens = append(shown.Tokens, pair)
	}
	return shown
}
