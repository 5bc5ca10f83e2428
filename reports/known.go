package reports

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// markKnown gives the results that the known-failing list covers its reason, and notes the cases
// that it lists in vain. It never covers an error, which says that a case could not run at all, nor one that was left out.
func (r *Report) markKnown() {
	for _, entry := range r.run.KnownFailing {
		for _, c := range r.cells() {
			var passed *Result
			failed := false
			for i := range c.results {
				switch result := &c.results[i]; {
				case !covers(entry, result.Result), result.isLeftOut():
				case result.Verdict == oracles.Fail || result.Verdict == oracles.Inconclusive:
					result.Known, failed = entry.Reason, true
				case result.Verdict == oracles.Pass && passed == nil:
					passed = result
				}
			}
			if passed != nil && !failed {
				passed.Unexpected = true
				passed.Notes = append(slices.Clone(passed.Notes), fmt.Sprintf("passes, but is listed as known-failing (%s)", entry.Reason))
			}
		}
	}
}

func covers(known history.KnownFailure, result oracles.Result) bool {
	return slices.Contains(known.Cases, result.Case) &&
		(known.Oracle == "" || known.Oracle == result.Oracle) && (known.Target == "" || known.Target == result.Target)
}
