package explain

import (
	"context"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/oracles"
)

// byFingerprint looks for a rounding that the logprobs follow too faintly for a reply or two to show. It goes by their
// size to choose among the screened ones, and then by all the replies that it can afford.
func (s *search) byFingerprint(ctx context.Context, screened []trial) (oracles.Diagnosis, error) {
	// On a real model, llama.cpp's 4-bit cache gives about 5 standard errors in 200 tokens, and other faults up to 2.5.
	const mostReplies, roughly, beyondChance, blur = 8, 2, 3.5, 0.8
	screened = slices.DeleteFunc(slices.Clone(screened), func(t trial) bool { return !t.rounds() || !t.hasSize(roughly) })
	if len(screened) == 0 {
		return oracles.Diagnosis{}, nil
	}
	own, err := s.replayAll(ctx, s.failure.withLogprobs(mostReplies, nil), hypothesis{})
	if err != nil {
		return oracles.Diagnosis{}, err
	}
	blurred, err := s.replayAll(ctx, samplesOf(own), hypothesis{variation: engineapi.Variation{AttentionScale: blur, NoControl: true}})
	if err != nil {
		return oracles.Diagnosis{}, err
	}
	var found oracles.Diagnosis
	for _, rounding := range screened {
		t, err := s.try(ctx, rounding.hypothesis, own, true)
		if err != nil {
			return oracles.Diagnosis{}, err
		}
		switch errors := oracles.Fingerprint(positionsOf(own), positionsOf(t.replayed), positionsOf(blurred)); {
		case errors < beyondChance || !t.hasSize(sameSize):
		case found.Stages == nil:
			found = diagnosis(t.stage, "no setting of the forward pass accounts for the logprobs, and they move as far and in the same way as %s (%.1f standard errors beyond chance)", t.name, errors)
		case !found.Allows(t.stage):
			return oracles.Diagnosis{}, nil
		}
	}
	return found, nil
}

// hasSize reports whether a trial moves the logprobs as far as the target's are moved, to within a factor.
func (t trial) hasSize(factor float64) bool { return 1/factor < t.size && t.size < factor }

// withLogprobs returns the last few of the case's replies that have logprobs and can be replayed.
func (f *failure) withLogprobs(most int, except []*history.Sample) []*history.Sample {
	all := slices.DeleteFunc(slices.Clone(f.Samples), func(s *history.Sample) bool {
		return slices.Contains(except, s) || len(s.Reply.Logprobs) == 0 || len(s.Reply.ToolCalls) > 0
	})
	return all[max(0, len(all)-most):]
}
