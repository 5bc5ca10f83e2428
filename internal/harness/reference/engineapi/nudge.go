package engineapi

import (
	"context"
	"errors"
	"fmt"

	"github.com/inferdiff/inferdiff/history"
)

// Nudge fills in a nudge's logprobs, in one exact pass over the tokens of the sample's replay.
func (e *Engine) Nudge(ctx context.Context, s *history.Sample, nudge history.Nudge) (history.Nudge, error) {
	prompt, err := e.Render(ctx, WithClock(s.Request, s.Replay.Clock))
	if err != nil {
		return nudge, err
	}
	request := scoreRequest{Prompt: prompt.Tokens}
	if err := request.set(nudge.Setting, nudge.Value); err != nil {
		return nudge, err
	}
	for _, position := range s.Replay.Positions[:min(len(s.Replay.Positions), history.NudgedPositions)] {
		claims := make([]claim, len(position.Claims))
		for i, c := range position.Claims {
			claims[i].id = c.ID
		}
		request.add(position.Emitted.ID, claims)
	}
	var scores scoreReply
	err = e.score(ctx, request, &scores)
	if _, refused := errors.AsType[*Refusal](err); refused {
		return nudge, nil
	}
	for _, position := range scores.Positions {
		logprobs := make([]float32, len(position.Watch))
		for i, watched := range position.Watch {
			logprobs[i] = watched.Logprob
		}
		nudge.Logprobs = append(nudge.Logprobs, logprobs)
	}
	return nudge, err
}

func (v *Variation) set(setting history.Setting, value float64) error {
	field := map[history.Setting]*float64{
		history.RopeBase: &v.RopeBase, history.RopeScale: &v.RopeScale, history.NormEpsilon: &v.NormEpsilon,
		history.AttentionScale: &v.AttentionScale, history.ResidualScale: &v.ResidualScale,
	}[setting]
	if field == nil {
		return fmt.Errorf("the reference cannot change its %s", setting)
	}
	*field = value
	return nil
}
