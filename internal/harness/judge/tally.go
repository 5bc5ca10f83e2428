// Package judge turns the events of a run into results, while it runs or from its folder.
package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

type caseKey struct{ target, name string }

// Tally folds events into results. A live run and a stored one both go through it, so they
// cannot disagree. It keeps the events only of cases that have not ended.
type Tally struct {
	run    *history.Run
	open   map[caseKey]*history.Case
	judged map[caseKey][]oracles.Result
	soaks  map[caseKey]*oracles.Soak
	// shown has the failures of attempts that were set aside, since a fault may not show a second time.
	shown map[caseKey][]oracles.Result
	// loaded has the attempts that were set aside to try their cases alone.
	loaded map[caseKey]*loadedAttempt
	// crashes has the result of each case that is to answer for the server's death.
	crashes map[caseKey]oracles.Result
	// rounds counts those that each case has begun.
	rounds map[caseKey]int
	clocks map[caseKey]clock
	// blank has each case as it is before its first event.
	blank map[caseKey]history.Case
	// served is by target.
	served map[string]*history.Served
}

// NewTally opens every case of a run.
func NewTally(run *history.Run) *Tally {
	tally := &Tally{
		run: run, open: map[caseKey]*history.Case{}, judged: map[caseKey][]oracles.Result{}, soaks: map[caseKey]*oracles.Soak{},
		crashes: map[caseKey]oracles.Result{}, shown: map[caseKey][]oracles.Result{}, rounds: map[caseKey]int{}, blank: map[caseKey]history.Case{}, served: map[string]*history.Served{},
		clocks: map[caseKey]clock{}, loaded: map[caseKey]*loadedAttempt{},
	}
	for _, target := range run.Targets {
		tally.Begin(target)
	}
	return tally
}

// Begin opens a target's cases, or opens them anew once more is known of it. Those that have ended stay so.
func (t *Tally) Begin(target history.Target) {
	secrets := map[string]string{}
	t.served[target.Name] = new(history.Served)
	for _, plan := range t.run.Plan {
		key := caseKey{target.Name, plan.Name}
		t.blank[key] = history.Case{Plan: plan, Target: target, Reference: t.run.ReferenceOf(target), Secrets: secrets, Served: t.served[target.Name]}
		if t.judged[key] == nil {
			t.open[key] = new(t.blank[key])
		}
	}
}

// add returns the results of the case or the round that an event ends, or the failures of an attempt that it sets aside.
func (t *Tally) add(event history.Event) (ended []oracles.Result, _ error) {
	key := caseKey{event.Target, event.Case}
	if served := t.served[event.Target]; served != nil && event.Probe != nil && event.Case == "" {
		served.Add(event.Probe.Sample())
		return nil, nil
	}
	if _, planned := t.blank[key]; planned && event.Crash != nil {
		return t.addCrash(key, event.Crash)
	}
	if blank, planned := t.blank[key]; planned && event.Anew {
		if c := t.open[key]; c != nil {
			ended = t.failuresSoFar(c)
		}
		t.shown[key] = t.failuresToKeep(key)
		delete(t.crashes, key)
		delete(t.loaded, key)
		t.open[key], t.judged[key], t.soaks[key], t.rounds[key] = &blank, nil, nil, 0
		delete(t.clocks, key)
		return ended, nil
	}
	c := t.open[key]
	if c == nil {
		return nil, fmt.Errorf("case %q on %q is not in the run's plan, or has already ended", event.Case, event.Target)
	}
	if event.Alone != nil {
		t.setAsideLoaded(key, *event.Alone)
		return nil, nil
	}
	t.clocks[key] = t.clocks[key].after(event)
	if event.Exchange != nil {
		t.rounds[key] = max(t.rounds[key], event.Exchange.Round+1)
	}
	if event.RoundEnd {
		t.soaks[key] = cmp.Or(t.soaks[key], new(oracles.Soak))
		ended = t.soaks[key].Add(c)
	}
	if err := c.Add(event); err != nil {
		return nil, err
	}
	if c.End != nil {
		ended = t.withLoaded(key, t.judge(key, c))
		addServerNews(ended, c.End)
		t.judged[key] = withFailures(t.withCrash(key, ended), t.shown[key])
		delete(t.open, key)
	}
	return ended, nil
}

func (t *Tally) judge(key caseKey, c *history.Case) []oracles.Result {
	if soak := t.soaks[key]; soak != nil {
		return soak.Results(c, t.run.Required)
	}
	results, _ := oracles.Judge(c, t.run.Required)
	return results
}

// addServerNews tells, in a case's results, what became of a server that the run started.
func addServerNews(results []oracles.Result, end *history.End) {
	for i := range results {
		result := &results[i]
		if i == 0 && end.Restarted != "" {
			result.Notes = append(result.Notes, "ran on a restarted server, as "+end.Restarted)
		}
		if result.Verdict.Outranks(oracles.Pass) {
			result.Log = end.Log
		}
		// The first result of a case that was cut short says why.
		if i == 0 && len(result.Evidence) > 0 {
			for _, line := range end.LogTail {
				result.Evidence[0].Facts = append(result.Evidence[0].Facts, oracles.Fact{Label: "its log ends", Text: line})
			}
		}
	}
}

// ResultsOf judges a case as far as it has got.
func (t *Tally) ResultsOf(target, name string) []oracles.Result {
	key := caseKey{target, name}
	if c := t.open[key]; c != nil {
		// A soak's results leave out the round that is open.
		results := withFailures(t.withCrash(key, t.withLoaded(key, withFailures(t.judge(key, unfinished(c)), t.failuresSoFar(c)))), t.shown[key])
		for i := range results {
			r := &results[i]
			r.Unfinished, r.LeftOut = true, t.run.Stopped != ""
			if rest, says := strings.CutPrefix(r.Summary, stoppedFirst); says && r.LeftOut {
				r.Verdict, r.Summary = oracles.Inconclusive, t.run.Stopped+rest
			}
		}
		return results
	}
	return t.judged[key]
}

func (t *Tally) failuresSoFar(c *history.Case) (failures []oracles.Result) {
	results, _ := oracles.Judge(unfinished(c), nil)
	for _, result := range results {
		if result.Verdict == oracles.Fail {
			failures = append(failures, result)
		}
	}
	return failures
}

// withFailures puts each failure in place of its check's result, unless that is a failure too.
func withFailures(results, failures []oracles.Result) []oracles.Result {
	results = slices.Clone(results)
	for _, failure := range failures {
		if i := slices.IndexFunc(results, func(r oracles.Result) bool { return r.Oracle == failure.Oracle }); i < 0 {
			results = append(results, failure)
		} else if results[i].Verdict != oracles.Fail {
			results[i] = failure
		}
	}
	return results
}

const stoppedFirst = "the run stopped before this case ended"

func unfinished(c *history.Case) *history.Case {
	ended := *c
	ended.End = &history.End{Reason: stoppedFirst}
	return &ended
}

// Results returns every result, by case and then by target.
func (t *Tally) Results() []oracles.Result {
	var all [][]oracles.Result
	for _, plan := range t.run.Plan {
		for _, target := range t.run.Targets {
			results, clock := slices.Clone(t.ResultsOf(target.Name, plan.Name)), t.clocks[caseKey{target.Name, plan.Name}]
			for i := range results {
				results[i].Started, results[i].Elapsed = clock.started, clock.elapsed
			}
			all = append(all, results)
		}
	}
	return slices.Concat(all...)
}

const shownEarlier = "an earlier attempt at this run showed this failure, so it stays; a run in a new folder judges the server afresh"

// Finished reports whether every case has a verdict that running it again is not meant to mend.
func (t *Tally) Finished() bool {
	for key := range t.blank {
		if t.judged[key] == nil || oracles.Overall(t.judged[key]) == oracles.Error {
			return false
		}
	}
	return true
}

// failuresToKeep returns all that a case has shown, since a fault may not show a second time.
func (t *Tally) failuresToKeep(key caseKey) (failures []oracles.Result) {
	for _, result := range t.ResultsOf(key.target, key.name) {
		if result.Verdict != oracles.Fail {
			continue
		}
		if result.Unfinished, result.LeftOut = false, false; !slices.Contains(result.Notes, shownEarlier) {
			result.Notes = append(slices.Clone(result.Notes), shownEarlier)
		}
		failures = append(failures, result)
	}
	return failures
}
