package runner

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/oracles"
)

// repliesAtOnce is how many a case gathers for a reference that reads all its weights for each sweep. It is the fewest
// that can pass fidelity.
const repliesAtOnce = 16

// gathersMore reports whether another round should add to the replies that wait for such a reference. Rounds can repeat
// a prompt, or add nothing at all, so those that have waited are bounded too.
func (c *caseRun) gathersMore(round, waited int) bool {
	if !c.target.reference.Abilities().OnlyScores || round+1 == c.scenario.Rounds || waited == 2*repliesAtOnce || c.target.process.Gone != "" {
		return false
	}
	_, needs := oracles.Judge(c.history(), c.rules.Required)
	return len(needs.Replays) > 0 && len(needs.Replays) < repliesAtOnce && (needs.Round || c.scenario.NeedsReference)
}

// replay has the reference weigh some of the case's replies.
func (c *caseRun) replay(ctx context.Context, needs oracles.Needs) error {
	switch {
	case len(needs.Replays)+len(needs.Nudges) == 0:
		return nil
	// A server that has died is this case's to answer for, before another begins.
	case c.awaitSweep == nil || c.target.process.Gone != "":
		return replayAll(ctx, []wanted{{c, needs}})
	}
	if err := c.awaitSweep(needs); err != nil {
		return err
	}
	c.restarted = cmp.Or(c.target.revive(ctx), c.restarted)
	return nil
}

// wanted is the replies of a case that wait for the reference.
type wanted struct {
	*caseRun
	oracles.Needs
}

// replayAll serves cases that have one target.
func replayAll(ctx context.Context, all []wanted) error {
	var samples []*history.Sample
	var owners []*caseRun
	for _, w := range all {
		for _, number := range w.Replays {
			samples, owners = append(samples, w.history().Sample(number)), append(owners, w.caseRun)
		}
	}
	first, done := all[0], 0
	tell := func() {
		first.progress.Status(fmt.Sprintf("%s: the reference has replayed %d of %d", first.label, done, len(samples)))
	}
	tell()
	err := reference.ReplayAll(ctx, first.target.reference, samples, first.target.Declared, func(i int, replay *history.Replay) error {
		done++
		tell()
		return owners[i].record(history.Event{Replay: replay})
	})
	if err != nil {
		return err
	}
	return nudgeAll(ctx, all)
}

// sharingSweeps counts the first cases that may run by turns, so that their replies are scored together. Those are the
// ones that exist to be compared with the reference. Others seldom need it, and may test what a server carries over.
func sharingSweeps(runs []*caseRun) (count int) {
	for _, c := range runs {
		if !c.target.reference.Abilities().OnlyScores || !c.scenario.NeedsReference || c.scenario.Soak || c.scenario.MayPoison {
			break
		}
		count++
	}
	return count
}

// runTogether runs each case until it needs the reference, has that serve them all, and so on until they have ended.
func runTogether(ctx context.Context, runs []*caseRun) error {
	if len(runs) == 1 {
		return runs[0].runIfLeft(ctx)
	}
	var failure error
	resume := make([]func() (oracles.Needs, bool), len(runs))
	for i, c := range runs {
		next, stop := iter.Pull(func(yield func(oracles.Needs) bool) {
			c.awaitSweep = func(needs oracles.Needs) error {
				if !yield(needs) {
					return runerr.ErrInterrupted
				}
				return nil
			}
			failure = c.runIfLeft(ctx)
		})
		defer stop()
		resume[i] = next
	}
	for {
		var waiting []wanted
		for i, c := range runs {
			if needs, waits := resume[i](); waits {
				waiting = append(waiting, wanted{c, needs})
			} else if failure != nil {
				return failure
			}
		}
		if waiting == nil {
			return nil
		}
		switch err := replayAll(ctx, waiting); {
		case ctx.Err() != nil:
			return runerr.ErrInterrupted
		case err != nil:
			return err
		}
	}
}

// revive brings back a server that an earlier case has left dead or unsound, and says why if it had to restart it.
func (t *target) revive(ctx context.Context) (restarted string) {
	t.checkRecovery(ctx)
	return t.process.RestartIfNeeded(ctx)
}
