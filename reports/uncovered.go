package reports

import (
	"fmt"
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

// doubtUncovered keeps a case that the baseline was to judge, and cannot, from going by as a skip.
func doubtUncovered(run *history.Run, results []oracles.Result) []oracles.Result {
	results = slices.Clone(results)
	for i := range results {
		r := &results[i]
		if r.Verdict != oracles.Skipped || r.Lacks != history.FeatureReference || !isUncovered(run, r.Case) {
			continue
		}
		if reference := run.ReferenceOf(run.Targets[targetIndex(run, r.Target)]); reference != nil && reference.Server != nil && reference.Server.Recorded {
			r.Verdict, r.Lacks = oracles.Inconclusive, ""
			r.Summary = "the baseline lacks this case, or has other requests in it, and it needs a reference; record the baseline anew"
		}
	}
	return results
}

// nameUncovered is "" unless the baseline says nothing of some cases.
func nameUncovered(cells []cell) string {
	const mostNamed = 12
	var names []string
	for _, c := range cells {
		if c.leader().Change == Uncovered && !slices.Contains(names, c.leader().Case) {
			names = append(names, c.leader().Case)
		}
	}
	count := len(names)
	if count == 0 {
		return ""
	} else if count > mostNamed {
		names = append(names[:mostNamed], "…")
	}
	return fmt.Sprintf("; %d %s, so judged without it: %s", count, Uncovered, strings.Join(names, ", "))
}
