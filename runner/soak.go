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
func (c *caseRun) finished(started time.Time, round int) bool {
	budget, size := c.rules.Budget, c.scenario.Traffic()
	if size == 0 && budget.Duration == 0 && budget.Requests == 0 {
		budget.Duration = defaultSoak
	}
	soak := c.state().Soak
	// A baseline must hold whatever a later run may ask.
	mayStop := size > 0 && !budget.EveryRequest && !c.rules.Record
	return budget.spent(started, c.sent) || c.hasSeenEnoughAlone(round) || size > 0 && round == size || mayStop && soak != nil && soak.Settled()
}

// soak runs rounds until the budget is spent. Each is judged by itself and then forgotten, so memory stays constant.
func (c *caseRun) soak(ctx context.Context) (history.End, error) {
	// A scenario whose every request is left out, or left to chance, must not spin.
	const mostIdleRounds = 1000
	idle, unsent := 0, history.End{}
	begun := c.state().Rounds
	for round, started := begun, time.Now(); !c.finished(started, round); round++ {
		if c.target.process.Gone != "" {
			return history.End{Reason: "the server " + c.target.process.Gone}, nil
		}
		exchanges, end, err := c.planInTurn(ctx, round)
		if err != nil {
			return end, err
		}
		if len(exchanges) == 0 {
			if idle, unsent = idle+1, end; idle == mostIdleRounds && c.scenario.Traffic() == 0 {
				return end, nil
			}
			continue
		}
		idle = 0
		if err := c.playRound(ctx, round, exchanges); err != nil {
			return end, err
		}
		if _, err := c.satisfyOracles(ctx); err != nil {
			return end, err
		}
		if err := c.record(history.Event{RoundEnd: true}); err != nil {
			return end, err
		}
		c.indexes = nil
		c.target.reference.Trim()
	}
	if c.sent == 0 {
		return unsent, nil
	}
	return history.End{}, nil
}
