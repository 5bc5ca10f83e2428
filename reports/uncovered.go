package reports

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// Uncovered is the change of a case that the baseline lacks, or has with other requests or checks.
const Uncovered Change = "not in the baseline"

func isUncovered(run *history.Run, name string) bool {
	return run.Baseline != nil && run.Baseline.Verdicts[name] == nil
}

// isComparable reports whether a case can do all that it did in the baseline, unless the server has changed.
func isComparable(run *history.Run, name string) bool {
	return !isUncovered(run, name) && (run.Baseline == nil || !slices.Contains([]history.Caveat{history.NewSteps, history.OtherCanary}, run.Baseline.Caveats[name]))
}

// caveats are worded to follow a number of cases, and to stand alone as a note.
var caveats = map[history.Caveat]string{
	history.Edited:       "edited since the baseline",
	history.NewSteps:     "with steps that the baseline lacks, which are judged without its replies",
	history.OtherCanary:  "compared by verdict alone, as the baseline is of an earlier canary",
	history.EitherCanary: "asked as in a baseline of an earlier canary, whose replies hold only if the server still has that one",
}

func (c cell) noteCaveat(caveat history.Caveat) {
	if note := caveats[caveat]; note != "" {
		c.results[0].Notes = append(slices.Clone(c.results[0].Notes), note)
	}
}

// doubtUncovered keeps a case that the baseline was to judge, and cannot, from going by as a skip.
func doubtUncovered(run *history.Run, results []oracles.Result) []oracles.Result {
	results = slices.Clone(results)
	for i := range results {
		r := &results[i]
		if r.Verdict != oracles.Skipped || r.Lacks != history.FeatureReference || isComparable(run, r.Case) {
			continue
		}
		if reference := run.ReferenceOf(run.Targets[targetIndex(run, r.Target)]); reference != nil && reference.Server != nil && reference.Server.Recorded {
			r.Verdict, r.Lacks = oracles.Inconclusive, ""
			r.Summary = "the baseline lacks this case, or has other requests in it, and it needs a reference; record the baseline anew"
		}
	}
	return results
}

// nameUncovered is "" unless the baseline says nothing of some cases, or not all.
func nameUncovered(cells []cell) string {
	text := nameCases(cells, string(Uncovered)+", so judged without it", func(c cell) bool { return c.leader().Change == Uncovered })
	for _, note := range slices.Sorted(maps.Values(caveats)) {
		text += nameCases(cells, note, func(c cell) bool { return slices.Contains(c.results[0].Notes, note) })
	}
	return text
}

func nameCases(cells []cell, what string, matches func(cell) bool) string {
	const mostNamed = 12
	var names []string
	for _, c := range cells {
		if matches(c) && !slices.Contains(names, c.leader().Case) {
			names = append(names, c.leader().Case)
		}
	}
	count := len(names)
	if count == 0 {
		return ""
	} else if count > mostNamed {
		names = append(names[:mostNamed], "…")
	}
	return fmt.Sprintf("; %d %s: %s", count, what, strings.Join(names, ", "))
}
