package runner

import (
	"context"
	"time"

	"github.com/inferdiff/inferdiff/history"
)

// defaultSoak is how long a soak lasts if a run has no Budget.
const defaultSoak = 10 * time.Minute

// Budget ends each soak at whichever limit comes first, once its round is complete. Zero sets no limit, but a soak with neither lasts ten minutes.
type Budget struct {
	Duration time.Duration
	Requests int
	// EveryRequest sends all of a file of requests, and not only as many as settle its verdict.
	EveryRequest bool
}

func (b Budget) spent(started time.Time, requests int) bool {
	return b.Duration > 0 && time.Since(started) >= b.Duration || b.Requests > 0 && requests >= b.Requests
}

// finished reports whether a soak has no need of this round.
func (t *trial) finished(started time.Time, round int) bool {
	budget, size := t.Budget, t.scenario.Traffic()
	if size == 0 && budget.Duration == 0 && budget.Requests == 0 {
		budget.Duration = defaultSoak
	}
	soak := t.book.soaks[caseKey{t.target.Name, t.scenario.Name}]
	// A baseline must hold whatever a later run may ask.
	mayStop := size > 0 && !budget.EveryRequest && !t.Record
	return budget.spent(started, t.sent) || size > 0 && round == size || mayStop && soak != nil && soak.Settled()
}

// soak runs rounds until the budget is spent. Each is judged by itself and then forgotten, so memory stays constant.
func (t *trial) soak(ctx context.Context) (history.End, error) {
	// A scenario whose every request is left out, or left to chance, must not spin.
	const mostIdleRounds = 1000
	idle, unsent := 0, history.End{}
	begun := t.book.rounds[caseKey{t.target.Name, t.scenario.Name}]
	for round, started := begun, time.Now(); !t.finished(started, round); round++ {
		if t.target.gone != "" {
			return history.End{Reason: "the server " + t.target.gone}, nil
		}
		exchanges, end, err := t.plan(ctx, round)
		if err != nil {
			return end, err
		}
		if len(exchanges) == 0 {
			if idle, unsent = idle+1, end; idle == mostIdleRounds && t.scenario.Traffic() == 0 {
				return end, nil
			}
			continue
		}
		idle = 0
		if err := t.playRound(ctx, round, exchanges); err != nil {
			return end, err
		}
		if _, err := t.satisfyOracles(ctx); err != nil {
			return end, err
		}
		if err := t.record(history.Event{RoundEnd: true}); err != nil {
			return end, err
		}
		if t.indexes = nil; t.target.witness != nil {
			t.target.witness.trim()
		}
	}
	if t.sent == 0 {
		return unsent, nil
	}
	return history.End{}, nil
}
