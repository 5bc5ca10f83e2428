package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// Change is how a case's verdict compares with the baseline's.
type Change string

// The changes. A case that is none of these says what it was, as in "was skipped".
const (
	NewlyFailing Change = "newly failing"
	Fixed        Change = "fixed"
	Unchanged    Change = "unchanged"
)

// earlier is a case's verdicts in the baseline, by oracle.
type earlier map[string]string

func (e earlier) overall() oracles.Verdict {
	var results []oracles.Result
	for _, verdict := range e {
		results = append(results, oracles.Result{Verdict: oracles.Verdict(verdict)})
	}
	return oracles.Overall(results)
}

func (e earlier) of(oracle string) oracles.Verdict {
	if verdict, listed := e[oracle]; listed {
		return oracles.Verdict(verdict)
	}
	// A check is not listed if the case was cut short, or if it is one that shows only when something is wrong.
	if verdict, cutShort := e[oracles.WellFormed]; cutShort && verdict != string(oracles.Pass) || e.overall() == oracles.Skipped {
		return oracles.Skipped
	}
	return oracles.Pass
}

// failLostFeatures turns the skips of checks that passed in the baseline into failures.
func failLostFeatures(run *history.Run, results []oracles.Result) []oracles.Result {
	if run.Baseline == nil {
		return results
	}
	// The user or the timing is behind these, and not the server.
	excused := []history.Feature{history.FeatureReference, history.FeatureFiles, history.FeatureHangUp}
	if now, then := run.MaxPromptTokens, run.Baseline.MaxPromptTokens; now > 0 && (then == 0 || now < then) {
		excused = append(excused, history.FeatureLongPrompts)
	}
	results = slices.Clone(results)
	for i := range results {
		r := &results[i]
		declared := run.Targets[targetIndex(run, r.Target)].Declared
		untestable := r.Verdict == oracles.Skipped || r.Verdict == oracles.Inconclusive && r.Lacks != ""
		byDesign := r.Verdict == oracles.Skipped && (declared.Lacks(string(r.Lacks)) || slices.ContainsFunc(r.Untested, declared.Lacks) ||
			r.Lacks == history.FeatureLongPrompts && declared.ContextLength > 0)
		if untestable && isComparable(run, r.Case) && !byDesign && !slices.Contains(excused, r.Lacks) && earlier(run.Baseline.Verdicts[r.Case]).of(r.Oracle) == oracles.Pass {
			r.Verdict, r.Summary = oracles.Fail, "this passed in the baseline, and can no longer be tested: "+r.Summary
		}
	}
	return results
}

// markChanges keeps what was wrong in the baseline too from failing the run.
func (r *Report) markChanges() {
	if r.run.Baseline == nil {
		return
	}
	for _, c := range r.cells() {
		c.noteCaveat(r.run.Baseline.Caveats[c.results[0].Case])
		if isUncovered(r.run, c.results[0].Case) {
			for i := range c.results {
				c.results[i].Change = Uncovered
			}
			continue
		}
		before := earlier(r.run.Baseline.Verdicts[c.results[0].Case])
		var now []oracles.Result
		newlyFails := false
		for i := range c.results {
			result := &c.results[i]
			was := before.of(result.Oracle)
			now, newlyFails = append(now, result.Result), newlyFails || result.Verdict == oracles.Fail && was != oracles.Fail
			if result.isNews() && result.Verdict != oracles.Error && !result.isLeftOut() && !result.Verdict.Outranks(was) {
				result.Known = fmt.Sprintf("the baseline's verdict is %s too", was)
			}
		}
		change := Change("was " + before.overall())
		switch is := oracles.Overall(now); {
		case newlyFails:
			change = NewlyFailing
		case c.isLeftOut():
		case is == before.overall():
			change = Unchanged
		case is == oracles.Pass && before.overall() == oracles.Fail:
			change = Fixed
		}
		for i := range c.results {
			c.results[i].Change = change
		}
	}
}

func tallyChanges(cells []cell) string {
	counts := map[Change]int{}
	cells = slices.DeleteFunc(slices.Clone(cells), cell.isLeftOut)
	for _, c := range cells {
		counts[c.leader().Change]++
	}
	var parts []string
	others := len(cells) - counts[Uncovered]
	for _, change := range []Change{NewlyFailing, Fixed, Unchanged} {
		parts, others = append(parts, fmt.Sprintf("%d %s", counts[change], change)), others-counts[change]
	}
	if others > 0 {
		parts = append(parts, fmt.Sprintf("%d changed otherwise", others))
	}
	return strings.Join(parts, ", ") + nameUncovered(cells)
}
