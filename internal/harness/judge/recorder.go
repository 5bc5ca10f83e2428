package judge

import (
	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/oracles"
)

// Recorder is the history of a run in progress, on disk and judged.
type Recorder struct {
	*store.Writer
	*Tally
	// Observe, if set, is given each event of a case, with the results that it ends.
	Observe func(history.Event, []oracles.Result)
}

// Record puts an event on disk before any oracle sees it.
func (r *Recorder) Record(event history.Event) error {
	if err := r.Append(event); err != nil {
		return err
	}
	ended, err := r.add(event)
	if err == nil && r.Observe != nil && event.Case != "" {
		r.Observe(event, ended)
	}
	return err
}

// Run is the description that the events are judged by.
func (t *Tally) Run() *history.Run { return t.run }

// State is how far a case has got.
type State struct {
	// History is nil once the case has ended, and Results until then.
	History *history.Case
	Results []oracles.Result
	// Soak is nil until a round of a soak has ended.
	Soak *oracles.Soak
	// Rounds counts those that have begun.
	Rounds int
	// Alone is set once the case is being tried alone.
	Alone *history.Alone
}

// State says how far a case has got on a target.
func (t *Tally) State(target, name string) State {
	key := caseKey{target, name}
	state := State{History: t.open[key], Results: t.judged[key], Soak: t.soaks[key], Rounds: t.rounds[key]}
	if attempt := t.loaded[key]; attempt != nil {
		state.Alone = &attempt.Alone
	}
	return state
}

// HasFailed reports whether any attempt at a case has shown a failure.
func (t *Tally) HasFailed(target, name string) bool {
	return t.failuresToKeep(caseKey{target, name}) != nil
}
