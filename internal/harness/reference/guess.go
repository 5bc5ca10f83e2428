package reference

import (
	"context"

	"github.com/inferdiff/inferdiff/history"
)

// Guess has the reference's MTP head guess the tokens of a target's reply. There may be no room for the head, or it may
// be the very thing that is damaged, and neither must cost the run its verdict.
func Guess(ctx context.Context, r Reference, s *history.Sample) (*history.Guesses, error) {
	bundled, is := r.(*engine)
	if !is {
		return &history.Guesses{Exchange: s.Number, Problem: "only the bundled engine runs an MTP head"}, nil
	}
	guesses, err := bundled.api.Guess(ctx, s)
	if err != nil {
		guesses = history.Guesses{Exchange: s.Number, Problem: err.Error()}
	}
	return &guesses, ctx.Err()
}
