package runner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner/internal/store"
)

// Judge judges a stored run again, offline. Cases that the run did not finish are errors,
// unless what they had recorded already proves a failure.
func Judge(dir string) (*Outcome, error) { return Review(dir, nil) }

// Review is Judge, and also shows visit each case as it ends, or each round of a soak, with its results.
// Last comes any case that the run left in the middle.
func Review(dir string, visit func(*history.Case, []oracles.Result)) (*Outcome, error) {
	book, err := readCasebook(dir, visit)
	if err != nil {
		return nil, err
	}
	for _, plan := range book.run.Plan {
		for _, target := range book.run.Targets {
			if c := book.open[caseKey{target.Name, plan.Name}]; visit != nil && c != nil && len(c.Samples) > 0 {
				results, _ := oracles.Judge(unfinished(c), book.run.Required)
				visit(unfinished(c), results)
			}
		}
	}
	return &Outcome{Dir: dir, Run: book.run, Results: book.results()}, nil
}

func readCasebook(dir string, visit func(*history.Case, []oracles.Result)) (*casebook, error) {
	run, err := store.ReadRun(dir)
	if err != nil {
		return nil, InputError{err}
	}
	run.Stored = true
	book := newCasebook(run)
	if err := store.ReadEvents(dir, func(event history.Event) error {
		c := book.open[caseKey{event.Target, event.Case}]
		var whole history.Case
		if c != nil {
			whole = *c // The end of a round empties it.
		}
		results, err := book.add(event)
		if whole.End = event.End; err == nil && visit != nil && (event.End != nil || event.RoundEnd || event.Anew && results != nil) {
			visit(&whole, results)
		}
		return err
	}); err != nil {
		return nil, InputError{err}
	}
	return book, nil
}

type caseKey struct{ target, name string }

// casebook folds events into results. A live run and a stored one both go through it, so they
// cannot disagree. It keeps the events only of cases that have not ended.
type casebook struct {
	run    *history.Run
	open   map[caseKey]*history.Case
	judged map[caseKey][]oracles.Result
	soaks  map[caseKey]*oracles.Soak
	// shown has the failures of attempts that were set aside, since a fault may not show a second time.
	shown map[caseKey][]oracles.Result
	// rounds counts those that each case has begun.
	rounds map[caseKey]int
	// blank has each case as it is before its first event.
	blank map[caseKey]history.Case
	// served is by target.
	served map[string]*history.Served
}

func newCasebook(run *history.Run) *casebook {
	book := &casebook{
		run: run, open: map[caseKey]*history.Case{}, judged: map[caseKey][]oracles.Result{}, soaks: map[caseKey]*oracles.Soak{},
		shown: map[caseKey][]oracles.Result{}, rounds: map[caseKey]int{}, blank: map[caseKey]history.Case{}, served: map[string]*history.Served{},
	}
	for _, target := range run.Targets {
		book.begin(target)
	}
	return book
}

// begin opens a target's cases, or opens them anew once more is known of it. Those that have ended stay so.
func (b *casebook) begin(target history.Target) {
	secrets := map[string]string{}
	b.served[target.Name] = new(history.Served)
	for _, plan := range b.run.Plan {
		key := caseKey{target.Name, plan.Name}
		b.blank[key] = history.Case{Plan: plan, Target: target, Reference: b.run.ReferenceOf(target), Secrets: secrets, Served: b.served[target.Name]}
		if b.judged[key] == nil {
			b.open[key] = new(b.blank[key])
		}
	}
}

// add returns the results of the case or the round that an event ends, or the failures of an attempt that it sets aside.
func (b *casebook) add(event history.Event) (ended []oracles.Result, _ error) {
	key := caseKey{event.Target, event.Case}
	if served := b.served[event.Target]; served != nil && event.Probe != nil && event.Case == "" {
		served.Add(event.Probe.Sample())
		return nil, nil
	}
	if blank, planned := b.blank[key]; planned && event.Anew {
		if c := b.open[key]; c != nil {
			ended = b.failuresSoFar(c)
		}
		b.shown[key] = b.failuresToKeep(key)
		b.open[key], b.judged[key], b.soaks[key], b.rounds[key] = &blank, nil, nil, 0
		return ended, nil
	}
	c := b.open[key]
	if c == nil {
		return nil, fmt.Errorf("case %q on %q is not in the run's plan, or has already ended", event.Case, event.Target)
	}
	if event.Exchange != nil {
		b.rounds[key] = max(b.rounds[key], event.Exchange.Round+1)
	}
	if event.RoundEnd {
		b.soaks[key] = cmp.Or(b.soaks[key], new(oracles.Soak))
		ended = b.soaks[key].Add(c)
	}
	if err := c.Add(event); err != nil {
		return nil, err
	}
	if c.End != nil {
		ended = b.judge(key, c)
		addServerNews(ended, c.End)
		b.judged[key] = withFailures(ended, b.shown[key])
		delete(b.open, key)
	}
	return ended, nil
}

func (b *casebook) judge(key caseKey, c *history.Case) []oracles.Result {
	if soak := b.soaks[key]; soak != nil {
		return soak.Results(c, b.run.Required)
	}
	results, _ := oracles.Judge(c, b.run.Required)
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

func (b *casebook) resultsOf(target, name string) []oracles.Result {
	key := caseKey{target, name}
	if c := b.open[key]; c != nil {
		// A soak's results leave out the round that is open.
		results := withFailures(withFailures(b.judge(key, unfinished(c)), b.failuresSoFar(c)), b.shown[key])
		for i := range results {
			results[i].Unfinished = true
		}
		return results
	}
	return b.judged[key]
}

func (b *casebook) failuresSoFar(c *history.Case) (failures []oracles.Result) {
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

func unfinished(c *history.Case) *history.Case {
	ended := *c
	ended.End = &history.End{Reason: "the run stopped before this case ended"}
	return &ended
}

// results returns every result, by case and then by target.
func (b *casebook) results() []oracles.Result {
	var all [][]oracles.Result
	for _, plan := range b.run.Plan {
		for _, target := range b.run.Targets {
			all = append(all, b.resultsOf(target.Name, plan.Name))
		}
	}
	return slices.Concat(all...)
}
