package explain

import (
	"context"
	"slices"
)

// addWitnesses adds other replies of the case whose logprobs are wrong, if those that show the failure have none to go by.
// A case ends at its first failure, so that may well be a single reply of which the server hid a token.
func (s *search) addWitnesses(ctx context.Context) error {
	const mostAsked = 3
	if s.open.Settled() || len(s.strays) >= mostAsked || slices.ContainsFunc(s.strays, replayedSample.WrongLogprobs) {
		return nil
	}
	replayed, err := s.replayAll(ctx, s.failure.withLogprobs(mostAsked, s.failure.wrong()), hypothesis{})
	// Rounding also moves logprobs, and is no cause of a failure unless it changes tokens.
	s.strays = append(slices.DeleteFunc(replayed, func(r replayedSample) bool { return !r.WrongLogprobs() || r.Stray == nil }), s.strays...)
	return err
}
