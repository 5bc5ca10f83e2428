package speculate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

// guessed marks, for a head's prefix cache, a token that follows the head's own state and not the model's. So the tokens
// of a query decide its states, and a guess that proved right is read again. It is its own inverse.
func guessed(token int32) int32 { return ^token }

// head is a model's MTP head as the scheduler wants it. As in vLLM, it reads token i+1 and state i at position i. A
// sequence's first token thus has no position, though everything depends on it.
type head struct {
	*model.Model
	current    func() *model.Model
	cacheBytes int64
}

// NewHead returns the head of whichever model is current, with a prefix cache of the given size.
func NewHead(current func() *model.Model, cacheBytes int64) scheduler.Model {
	return &head{current().Head(), current, cacheBytes}
}

// NewSequence is given the mode of the states. The head itself is exact, but for its own seams.
func (h *head) NewSequence(mode model.Mode) scheduler.Sequence {
	return &headSequence{Sequence: h.Model.NewSequence(model.Mode{Seams: cmp.Or(mode.Seams, &model.Seams{}).Head})}
}

func (h *head) HasRoom(tokens, snapshots int) bool {
	return h.CacheBytesWith(tokens, snapshots) <= h.cacheBytes
}

func (h *head) Forward(ctx context.Context, feeds []scheduler.Feed) error {
	if moved := h.current().Head(); moved != h.Model {
		h.Model = moved
		return scheduler.ErrForgotten
	}
	var batch []model.Feed
	for _, feed := range feeds {
		sequence, skipped := feed.Sequence.(*headSequence), 0
		if !sequence.begun {
			skipped = 1
		}
		input := model.Input{
			Tokens: slices.Clone(feed.Tokens[skipped:]), Previous: feed.Previous[skipped:], LogitsFrom: feed.LogitsFrom - skipped,
			Visit: func(index int, logits []float32) { feed.Visit(index+skipped, logits) }, LastState: feed.LastState,
		}
		for i, token := range input.Tokens {
			input.Tokens[i] = max(token, guessed(token))
		}
		if len(input.Tokens) > 0 {
			batch = append(batch, model.Feed{Sequence: sequence.Sequence, Input: input})
		}
	}
	if len(batch) > 0 {
		if err := h.Model.Forward(ctx, batch...); err != nil {
			return err
		}
	}
	for _, feed := range feeds {
		feed.Sequence.(*headSequence).begun = true
	}
	return nil
}

// headSequence holds one token more than it has positions, once it has begun.
type headSequence struct {
	*model.Sequence
	begun bool
}

func (s *headSequence) Reach(length int) int {
	if !s.begun {
		return 0
	}
	return min(length, s.Len()+1)
}

func (s *headSequence) Truncate(length int) int {
	kept := s.Reach(length)
	s.Sequence.Truncate(max(kept-1, 0))
	s.begun = kept > 0
	return kept
}

func (s *headSequence) Fork(length int) scheduler.Sequence {
	kept := s.Reach(length)
	return &headSequence{s.Sequence.Fork(max(kept-1, 0)), kept > 0}
}

// headReader asks a head for one reply's logits.
type headReader struct {
	turn   *scheduler.Turn
	mode   model.Mode
	states [][]float32 // the model's, for the tokens that it has verified

	query scheduler.Query
}

func (r *headReader) observe(mode model.Mode, states [][]float32) { r.mode, r.states = mode, states }

func (r *headReader) read(ctx context.Context, tokens []int32, guesses int, visit func(int, []float32)) error {
	q, last := &r.query, len(tokens)-1
	switch {
	case guesses > 0:
		q.Tokens = append(q.Tokens, guessed(tokens[last]))
	case len(r.states) < last:
		return errCannotFollow
	default:
		q.Tokens, q.Previous = append(q.Tokens[:0], tokens...), append(append(q.Previous[:0], nil), r.states[:last]...)
	}
	var own []float32
	q.Mode, q.LogitsFrom, q.Visit, q.LastState = r.mode, last, visit, func(state []float32) { own = state }
	_, err := r.turn.Logits(ctx, *q)
	q.Previous = append(q.Previous, own)
	// The head is on the model's device. If that has failed, the model's next pass reports it, or moves both to the CPU.
	if errors.Is(err, model.ErrBackend) || errors.Is(err, model.ErrClosed) {
		return errCannotFollow
	}
	return err
}
