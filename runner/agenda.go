package runner

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// These stop a target's cases on purpose.
var (
	errOutOfTime = errors.New("out of time")
	errFailed    = errors.New("a case has failed")
)

// earlyEnd is how far a run has got towards its time limit and its first failure.
type earlyEnd struct {
	spent     time.Duration
	outOfTime bool
	// failed names the case that stopped the run, or is "".
	failed string
}

// why is "" unless cases were left out.
func (e earlyEnd) why(limit time.Duration) string {
	timeUp, failure := fmt.Sprintf("--time-limit %s left no time for it", limit), "--fail-fast stopped the run at "+e.failed
	switch {
	case e.outOfTime && e.failed != "":
		return timeUp + ", or " + failure
	case e.outOfTime:
		return timeUp
	case e.failed != "":
		return failure
	}
	return ""
}

// inOrder returns the cases in the order in which a target is to begin them.
func (s *session) inOrder(t *target) []scenarios.Case {
	switch {
	// Neighbours share its sweeps of the weights, which take longer than all else.
	case t.reference.Abilities().OnlyScores:
		return scenarios.InTurns(s.cases, 0)
	case s.options.TimeLimit > 0:
		return scenarios.InTurns(s.cases, math.MaxInt)
	}
	return scenarios.InRunOrder(s.cases)
}

// agenda decides which of a target's cases there is time for, and when to stop.
type agenda struct {
	*session
	*estimate
	runs         []*caseRun
	laterTargets int
	// deadline is zero if there is no time limit.
	deadline time.Time
	stop     context.CancelCauseFunc
	// passedOver are the cases that gave way to other scenarios, and get whatever time those leave.
	passedOver []*caseRun
	// words tell the time left, as it was at wordedAt.
	words    string
	wordedAt time.Time
}

// keepTime has runAll run the cases of a target, as far as the time limit and --fail-fast allow. It reports whether those left any out.
func (s *session) keepTime(ctx context.Context, index int, runs []*caseRun, runAll func(context.Context, []*caseRun) error) (stopped bool, _ error) {
	a := &agenda{session: s, estimate: newEstimate(runs), runs: runs, laterTargets: len(s.targets) - 1 - index}
	within, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if a.stop = stop; s.options.TimeLimit > 0 {
		share := (s.options.TimeLimit - s.early.spent) / time.Duration(a.laterTargets+1)
		a.deadline = a.started.Add(share)
		defer time.AfterFunc(share, func() { stop(errOutOfTime) }).Stop()
	}
	for _, c := range runs {
		c.agenda, c.progress = a, withTimeLeft{c.progress, a}
	}
	s.recorder.Observe = a.observe
	err := runAll(within, runs)
	if err == nil && a.passedOver != nil && !slices.ContainsFunc(runs, (*caseRun).mayHaveLeftDamage) {
		a.runs, runs, a.passedOver = nil, a.passedOver, nil
		err = runAll(within, runs)
	}
	s.recorder.Observe, s.early.spent = s.options.Observe, s.early.spent+now().Sub(a.started)

	cause := context.Cause(within)
	if err != nil && (cause == nil || ctx.Err() != nil) {
		return false, err
	}
	stopped = err != nil || a.passedOver != nil
	s.early.outOfTime = s.early.outOfTime || a.passedOver != nil && cause == nil || stopped && errors.Is(cause, errOutOfTime)
	return stopped, nil
}

// mayHaveLeftDamage reports whether later cases could fail for what this one did to a server that cannot be restarted.
func (c *caseRun) mayHaveLeftDamage() bool {
	return c.scenario.MayPoison && c.sent > 0 && c.target.given.Start == nil && c.verdict().Outranks(oracles.Pass)
}

func (a *agenda) observe(event history.Event, results []oracles.Result) {
	a.estimate.observe(event)
	if a.options.Observe != nil {
		a.options.Observe(event, results)
	}
	if a.options.StopAt == nil || a.early.failed != "" {
		return
	}
	// A crash can fail a case that has ended. Any round fails a soak, but a file of requests is judged by its rates.
	state := a.recorder.State(event.Target, event.Case)
	isFinal := state.Results != nil || event.RoundEnd && state.History.Plan.Traffic == 0 && oracles.Overall(results) == oracles.Fail
	if isFinal && a.options.StopAt(a.run, a.recorder.ResultsOf(event.Target, event.Case)) {
		a.early.failed = event.Case
		a.stop(errFailed)
	}
}

// admits reports whether a case may begin now. Under a time limit, a scenario's further cases give way to those that have had no turn.
func (a *agenda) admits(c *caseRun) bool {
	if a.deadline.IsZero() || a.workloads[c.scenario.Name].ended {
		return true
	}
	left := a.deadline.Sub(now())
	if left <= 0 {
		a.stop(errOutOfTime)
		return true // It ends at once, and so does the run.
	}
	const margin = 1.5 // for the error of an estimate
	timeFor := func(c *caseRun) time.Duration {
		return time.Duration(margin * float64(a.timeLeftIn(*a.workloads[c.scenario.Name])))
	}
	hadTurn, reserved := map[string]bool{}, time.Duration(0)
	for _, other := range a.runs {
		if w := a.workloads[other.scenario.Name]; !w.begun.IsZero() || w.ended && other.verdict() != oracles.Skipped {
			hadTurn[other.scenario.Scenario] = true
		}
	}
	if !hadTurn[c.scenario.Scenario] {
		return true
	}
	// No time is kept for a case that would not end in it.
	for _, later := range a.runs[slices.Index(a.runs, c)+1:] {
		if needed := timeFor(later); !hadTurn[later.scenario.Scenario] && needed > 0 && reserved+needed <= left {
			hadTurn[later.scenario.Scenario], reserved = true, reserved+needed
		}
	}
	if reserved > 0 && reserved+timeFor(c) > left {
		a.passedOver = append(a.passedOver, c)
		return false
	}
	return true
}

// timeLeftWords end a line of progress. They are "" if the run is about to end, or has shown too little of its pace.
func (a *agenda) timeLeftWords() string {
	const leastSeen, leastLeft = 2 * time.Second, 5 * time.Second
	if now().Sub(a.wordedAt) < time.Second {
		return a.words
	}
	left := a.timeLeft(a.laterTargets)
	if limit := a.options.TimeLimit; limit > 0 {
		left = min(left, limit-a.early.spent-now().Sub(a.started))
	}
	if a.words, a.wordedAt = "", now(); now().Sub(a.started) >= leastSeen && a.done > 0 && left >= leastLeft {
		a.words = "; about " + roughly(left) + " left"
	}
	return a.words
}

// ownUp notes in the run folder why cases are left out, so that they are not taken for those of an interrupted run.
func (s *session) ownUp() error {
	if s.run.Stopped = s.early.why(s.options.TimeLimit); s.run.Stopped == "" {
		return nil
	}
	return s.recorder.Describe(s.run)
}
