package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// withoutSidePasses keeps the other checks from passing a case whose subject was skipped. They can still fail it.
func withoutSidePasses(results []Result, c *history.Case) []Result {
	i := slices.IndexFunc(results, func(r Result) bool {
		return r.Verdict == Skipped && slices.ContainsFunc(c.Plan.Checks, func(check history.Check) bool { return check.Subject && check.Name == r.Oracle })
	})
	if i < 0 {
		return results
	}
	// The first skip is the reason that reports give.
	results = slices.Concat(results[i:i+1], results[:i], results[i+1:])
	return slices.DeleteFunc(results, func(r Result) bool { return r.Verdict == Pass })
}
