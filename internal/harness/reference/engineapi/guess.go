package engineapi

import (
	"context"
	"errors"

	"github.com/inferdiff/inferdiff/history"
)

// Guess has the model's MTP head guess the target's own tokens.
func (e *Engine) Guess(ctx context.Context, s *history.Sample) (history.Guesses, error) {
	prompt, found, err := e.tokensOf(ctx, s, nil)
	if err != nil {
		return history.Guesses{}, err
	}
	tokens := make([]int32, len(found.tokens))
	for i, token := range found.tokens {
		tokens[i] = token.id
	}
	var result struct {
		Guesses []int32 `json:"guesses"`
	}
	if err := e.call(ctx, "guess", map[string]any{"prompt": prompt.Tokens, "tokens": tokens}, &result); err != nil {
		return history.Guesses{}, err
	}
	if len(result.Guesses) != max(len(tokens)-1, 0) {
		return history.Guesses{}, errors.New("the reference guessed the wrong number of tokens")
	}
	guesses := history.Guesses{Exchange: s.Number, Tokens: len(result.Guesses)}
	for i, guess := range result.Guesses {
		if guess == tokens[i+1] {
			guesses.Right++
		}
	}
	return guesses, nil
}
