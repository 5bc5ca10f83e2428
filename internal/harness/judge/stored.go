package judge

import (
	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/oracles"
)

// Outcome is a judged run.
type Outcome struct {
	Dir     string
	Run     *history.Run
	Results []oracles.Result
}

// Stored judges a stored run again, offline. Cases that the run did not finish are errors,
// unless what they had recorded already proves a failure.
func Stored(dir string) (*Outcome, error) { return Review(dir, nil) }

// Review is Stored, and also shows visit each case as it ends, or each round of a soak, with its results.
// A case that kills the server is also shown as it led to that. Last comes any case that the run left in the middle.
func Review(dir string, visit func(*history.Case, []oracles.Result)) (*Outcome, error) {
	tally, err := ReadTally(dir, visit)
	if err != nil {
		return nil, err
	}
	for _, plan := range tally.run.Plan {
		for _, target := range tally.run.Targets {
			if c := tally.open[caseKey{target.Name, plan.Name}]; visit != nil && c != nil && len(c.Samples) > 0 {
				results, _ := oracles.Judge(unfinished(c), tally.run.Required)
				visit(unfinished(c), results)
			}
		}
	}
	return &Outcome{Dir: dir, Run: tally.run, Results: tally.Results()}, nil
}

// ReadTally reads a run folder, and calls visit, if it is set, as Review does.
func ReadTally(dir string, visit func(*history.Case, []oracles.Result)) (*Tally, error) {
	run, err := store.ReadRun(dir)
	if err != nil {
		return nil, runerr.Input(err)
	}
	run.Stored = true
	tally := NewTally(run)
	if err := store.ReadEvents(dir, func(event history.Event) error {
		c := tally.open[caseKey{event.Target, event.Case}]
		var whole history.Case
		if c != nil {
			whole = *c // The end of a round empties it.
		}
		results, err := tally.add(event)
		if err == nil && visit != nil && event.Crash != nil && results[0].Verdict == oracles.Fail {
			visit(tally.crashed(caseKey{event.Target, event.Case}, event.Crash), results)
		}
		if whole.End = event.End; err == nil && visit != nil && (event.End != nil || event.RoundEnd || event.Anew && results != nil) {
			visit(tally.attemptBehind(caseKey{event.Target, event.Case}, &whole), results)
		}
		return err
	}); err != nil {
		return nil, runerr.Input(err)
	}
	return tally, nil
}
