package main

import (
	"iter"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/reports"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

// failures are those of a stored run that a command is to look into.
type failures []reports.Result

// failuresOf leaves out known failures, unless --filter chooses them or there are no others.
func failuresOf(stored *runner.Outcome, filters []string) (failures, error) {
	var all scenarios.Scenario
	for _, plan := range stored.Run.Plan {
		all.Cases = append(all.Cases, scenarios.Case{Name: plan.Name})
	}
	cases, err := scenarios.Select([]scenarios.Scenario{all}, filters, nil)
	chosen := slices.DeleteFunc(reports.New(stored.Run, stored.Results, stored.Dir, programWords()).Results, func(r reports.Result) bool {
		return r.Verdict != oracles.Fail || !slices.ContainsFunc(cases, func(c scenarios.Case) bool { return c.Name == r.Case })
	})
	if len(filters) == 0 && slices.ContainsFunc(chosen, func(r reports.Result) bool { return r.Known == "" }) {
		chosen = slices.DeleteFunc(chosen, func(r reports.Result) bool { return r.Known != "" })
	}
	return chosen, err
}

// find returns the failure that a result of a case, or of one round of it, is behind. That may be a skip for a lost feature.
func (f failures) find(result oracles.Result) (reports.Result, bool) {
	for _, r := range f {
		if r.Target == result.Target && r.Case == result.Case && r.Oracle == result.Oracle {
			// A check of a rate fails no single round, but shows one as its example.
			isExample := len(r.Evidence) > 0 && len(result.Evidence) > 0 && r.Evidence[0].Exchange == result.Evidence[0].Exchange
			return r, result.Verdict == oracles.Fail || isExample || result.Lacks != "" && r.Lacks != ""
		}
	}
	return reports.Result{}, false
}

func (f failures) has(result oracles.Result) bool {
	_, found := f.find(result)
	return found
}

// recordedFlags yields the names and values of a run's flags.
func recordedFlags(run *history.Run) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for words := run.Flags; len(words) > 0; words = words[1:] {
			name, value, joined := strings.Cut(strings.TrimPrefix(words[0], "--"), "=")
			if !joined && len(words) > 1 {
				value, words = words[1], words[1:]
			}
			if !yield(name, value) {
				return
			}
		}
	}
}
