// Package speculate gets several tokens from one pass of the model. A Drafter guesses how the reply goes on, and Verify
// keeps as much of the guess as the model would have written anyway.
//
// The model chooses every token from its own logits, with one draw of its sampler each. A draft decides only how many
// of those choices one pass yields, so it changes no token and no logprob at any temperature.
package speculate

import (
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
)

// Drafter guesses the next tokens.
type Drafter interface {
	// Draft returns ways in which sequence may go on, best first, of 1 to limit tokens each. Without alternatives it
	// returns at most one. It does not stop at a stop token.
	Draft(ctx context.Context, sequence []int32, limit int, alternatives bool) ([][]int32, error)
}

// Settings say how to speculate. The zero value does not.
type Settings struct {
	Drafters  []Drafter   // asked in order, until one has a guess
	Model     *DraftModel // asked last; may be nil
	Tokens    int         // the longest guess
	TreeNodes int         // the most tokens in a tree of guesses; 0 verifies only the best guess, as a chain

	// Observe is set by Begin if a drafter needs the model's final state at each token that it has verified.
	Observe func(mode model.Mode, states [][]float32)
}

// Begin prepares the settings for one reply to a prompt of the given length, at the end of which the caller must call end.
func (s Settings) Begin(ctx context.Context, prompt int) (ready Settings, end func(), err error) {
	if s.Model == nil {
		return s, func() {}, nil
	}
	turn, err := s.Model.Scheduler.Begin(ctx)
	if err != nil {
		return Settings{}, nil, err
	}
	read := modelReader{turn, prompt}.read
	if s.Model.IsHead {
		reader := &headReader{turn: turn}
		read, s.Observe = reader.read, reader.observe
	}
	s.Drafters = append(slices.Clip(s.Drafters), modelDrafter{s.Model, read})
	return s, turn.End, nil
}

// Draft returns a guess at what follows sequence, in a reply that has room for so many more tokens.
func (s Settings) Draft(ctx context.Context, sequence []int32, room int) (Draft, error) {
	limit := min(s.Tokens, room-1) // The model adds a token of its own.
	if limit <= 0 {
		return Draft{}, nil
	}
	for _, drafter := range s.Drafters {
		guesses, err := drafter.Draft(ctx, sequence, limit, s.TreeNodes > 0)
		switch {
		case err != nil:
			return Draft{}, err
		case len(guesses) == 0:
		case s.TreeNodes > 0:
			return Tree(guesses, s.TreeNodes), nil
		default:
			return Draft{Tokens: guesses[0]}, nil
		}
	}
	return Draft{}, nil
}
