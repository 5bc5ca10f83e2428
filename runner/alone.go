package runner

import (
	"context"
	"fmt"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// mustTryAlone reports whether load may have a part in the verdict that the case is about to get.
func (c *caseRun) mustTryAlone(end history.End) bool {
	if c.mostInFlight == 0 || c.target.process.Gone != "" {
		return false
	}
	if c.scenario.Soak {
		end = history.End{} // What it left out is not the load's doing.
	}
	// A file of requests is inconclusive for being short, and would be so again.
	verdict := c.recorder.VerdictIfEnded(c.target.Name, c.scenario.Name, end)
	return verdict == oracles.Fail || verdict == oracles.Inconclusive && !c.scenario.Soak
}

// runAlone runs the case again, one request at a time.
func (c *caseRun) runAlone(ctx context.Context, loaded history.End) error {
	t, launched := c.target, c.target.given.Start != nil
	loaded.Counts = nil // The case's last end has them.
	c.alone = &history.Alone{InFlight: c.mostInFlight, Rounds: c.state().Rounds, End: loaded, OnlyConfirms: c.scenario.Soak || c.scenario.MayPoison && !launched}
	c.progress.Println(fmt.Sprintf("%s: does not pass under load, so it is tried alone", c.label))
	if t.line.limits.width <= few {
		t.troubled = append(t.troubled, c.scenario.Scenario)
	}
	if c.scenario.MayPoison {
		t.forgetAhead(nil)
		t.mayBeDamaged = launched
		t.process.RestartLater(c.scenario.Name + " did not pass under load and may have damaged it")
	}
	c.startOver()
	if err := c.record(history.Event{Alone: c.alone}); err != nil {
		return err
	}
	return c.run(ctx)
}

// startOver forgets an attempt at the case.
func (c *caseRun) startOver() {
	c.sent, c.unstreamed, c.mostInFlight, c.indexes, c.leftOut, c.stopped, c.ahead = 0, 0, 0, nil, nil, history.End{}, nil
}

// hasSeenEnoughAlone ends a soak's second attempt, once it has failed again or come as far as the first. A baseline needs all of it.
func (c *caseRun) hasSeenEnoughAlone(round int) bool {
	return c.alone != nil && (round >= c.alone.Rounds || !c.rules.Record && c.recorder.VerdictIfEnded(c.target.Name, c.scenario.Name, history.End{}) == oracles.Fail)
}
