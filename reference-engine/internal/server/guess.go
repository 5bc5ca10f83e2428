package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
)

// Guesser returns what the model's MTP head takes each of a reply's tokens to be, but for the first.
type Guesser func(ctx context.Context, prompt, reply []int32) ([]int32, error)

func (s *server) guess(w http.ResponseWriter, r *http.Request) error {
	f, err := readFields(w, r)
	if err != nil {
		return err
	}
	prompt, tokens := f.tokens("prompt", f.get("prompt"), s.Info.VocabSize), f.tokens("tokens", f.get("tokens"), s.Info.VocabSize)
	switch needed := len(prompt) + len(tokens) - 1; {
	case f.err != nil:
		return f.err
	case len(prompt) == 0:
		return badField("prompt", "invalid_value", "prompt must give at least one token")
	case needed > s.Info.ContextLength:
		return contextExceeded("tokens", needed, s.Info.ContextLength)
	case !s.Info.Head:
		return failure(http.StatusBadRequest, "no_head", "the model has no MTP head that the engine can run")
	}
	var guesses []int32
	// The turn bounds how many sequences there are at once.
	err = s.Scheduler.Do(r.Context(), func(*scheduler.Turn) (err error) {
		guesses, err = s.Guess(r.Context(), prompt, tokens)
		return err
	})
	switch {
	case err == nil:
		return writeJSON(w, http.StatusOK, map[string]any{"guesses": list(guesses)})
	case errors.Is(err, model.ErrBackend), errors.Is(err, model.ErrClosed), errors.Is(err, scheduler.ErrClosed), r.Context().Err() != nil:
		return err
	}
	return failure(http.StatusUnprocessableEntity, "bad_head", "%v", err)
}
