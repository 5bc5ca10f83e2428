package reference

import (
	"context"
	"errors"

	"github.com/inferdiff/inferdiff/history"
)

// ReplayAll hands take the replay of each sample, in any order. A reference that only scores makes them together.
func ReplayAll(ctx context.Context, r Reference, samples []*history.Sample, declared history.Declared, take func(index int, replay *history.Replay) error) error {
	one := func(i int) error {
		replay, err := r.Replay(ctx, samples[i], declared)
		if err != nil {
			return err
		}
		return take(i, replay)
	}
	bundled, is := r.(*engine)
	if !is {
		for i := range samples {
			if err := one(i); err != nil {
				return err
			}
		}
		return nil
	}
	// Until one reply has shown the server's date, each would be scored on every date that it may have.
	first := 0
	if bundled.calendar != nil && bundled.lastClock == nil {
		first = min(1, len(samples))
	}
	if err := bundled.api.Together(ctx, first, one); err != nil {
		return err
	}
	return bundled.api.Together(ctx, len(samples)-first, func(i int) error { return one(first + i) })
}

// NudgeAll is ReplayAll for nudges, each of which is of the sample at its index. Only the engine has settings to change.
func NudgeAll(ctx context.Context, r Reference, samples []*history.Sample, nudges []history.Nudge, take func(index int, nudge history.Nudge) error) error {
	if len(nudges) == 0 {
		return nil
	}
	bundled, is := r.(*engine)
	if !is {
		return errors.New("only the bundled engine can replay with another setting")
	}
	return bundled.api.Together(ctx, len(nudges), func(i int) error {
		nudge, err := bundled.api.Nudge(ctx, samples[i], nudges[i])
		if err != nil {
			return err
		}
		return take(i, nudge)
	})
}
