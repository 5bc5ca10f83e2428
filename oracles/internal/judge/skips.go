package judge

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// label says whose results these are, and lets a skip stand only if the lack behind it is excused.
func label(results []verdicts.Result, c *history.Case, required []history.Feature) {
	for i := range results {
		r := &results[i]
		r.Target, r.Scenario, r.Case = c.Target.Name, c.Plan.Scenario, c.Plan.Name
		*r = weighLack(*r, c.Target, required)
	}
}

func weighLack(r verdicts.Result, target history.Target, required []history.Feature) verdicts.Result {
	shown, missing := target.Missing[r.Lacks]
	advice := fmt.Sprintf("if that is by design, pass --declare unsupported=%s", r.Lacks)
	refused := r.Verdict == verdicts.Inconclusive && r.Oracle == WellFormed
	switch {
	case r.Lacks == "" || r.Verdict != verdicts.Skipped && !refused:
	case slices.Contains(required, r.Lacks):
		r.Verdict, r.Summary = verdicts.Fail, string(r.Lacks)+" is required, but "+r.Summary
	case refused && r.Lacks != history.FeatureLongPrompts && slices.Contains(required, history.FeatureRequest):
		r.Verdict, r.Summary = verdicts.Fail, string(history.FeatureRequest)+" is required, but "+r.Summary
	case !missing || refused || len(r.Untested) > 0:
	case shown != "":
		r.Verdict, r.Summary = verdicts.Fail, fmt.Sprintf("%s, although %s; %s", r.Summary, shown, advice)
	default:
		r.Verdict, r.Summary = verdicts.Inconclusive, fmt.Sprintf("%s, and nothing explains why; %s", r.Summary, advice)
	}
	return r
}

// addLeftOut owns up to the requests that a case went on without.
func addLeftOut(results []verdicts.Result, c *history.Case, required []history.Feature) []verdicts.Result {
	if c.End == nil {
		return results
	}
	if c.End.Unstreamed > 0 {
		left := verdicts.Skip(history.FeatureStreaming, "the server does not stream, so %s left out", words.Plural(c.End.Unstreamed, "request was", "requests were"))
		left.Oracle = string(history.FeatureStreaming)
		results = append(results, left)
	}
	for i, reason := range c.End.LeftOut {
		left := verdicts.Skip("", "some requests were left out: %s", reason)
		if i < len(c.End.Lacked) {
			left.Lacks, left.Oracle = history.FeatureOf(c.End.Lacked[i]), c.End.Lacked[i]
		}
		// The notes of a skipped check are not shown.
		host := &results[max(0, slices.IndexFunc(results, func(r verdicts.Result) bool { return r.Verdict != verdicts.Skipped }))]
		if weighLack(left, c.Target, required).Verdict != verdicts.Skipped {
			results = append(results, left)
		} else if *host = host.Noting(true, "%s", left.Summary); left.Oracle != "" {
			*host = host.Without(left.Oracle)
		}
	}
	return results
}

// withoutSidePasses keeps the other checks from passing a case whose subject was skipped. They can still fail it.
func withoutSidePasses(results []verdicts.Result, c *history.Case) []verdicts.Result {
	i := slices.IndexFunc(results, func(r verdicts.Result) bool {
		return r.Verdict == verdicts.Skipped && slices.ContainsFunc(c.Plan.Checks, func(check history.Check) bool { return check.Subject && check.Name == r.Oracle })
	})
	if i < 0 {
		return results
	}
	// The first skip is the reason that reports give.
	results = slices.Concat(results[i:i+1], results[:i], results[i+1:])
	return slices.DeleteFunc(results, func(r verdicts.Result) bool { return r.Verdict == verdicts.Pass })
}
