package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// label says whose results these are, and lets a skip stand only if the lack behind it is excused.
func label(results []Result, c *history.Case, required []history.Feature) {
	for i := range results {
		r := &results[i]
		r.Target, r.Scenario, r.Case = c.Target.Name, c.Plan.Scenario, c.Plan.Name
		*r = weighLack(*r, c.Target, required)
	}
}

func weighLack(r Result, target history.Target, required []history.Feature) Result {
	shown, missing := target.Missing[r.Lacks]
	advice := fmt.Sprintf("if that is by design, pass --declare unsupported=%s", r.Lacks)
	refused := r.Verdict == Inconclusive && r.Oracle == wellFormedName
	switch {
	case r.Lacks == "" || r.Verdict != Skipped && !refused:
	case slices.Contains(required, r.Lacks):
		r.Verdict, r.Summary = Fail, string(r.Lacks)+" is required, but "+r.Summary
	case refused && r.Lacks != history.FeatureLongPrompts && slices.Contains(required, history.FeatureRequest):
		r.Verdict, r.Summary = Fail, string(history.FeatureRequest)+" is required, but "+r.Summary
	case !missing || refused || len(r.Untested) > 0:
	case shown != "":
		r.Verdict, r.Summary = Fail, fmt.Sprintf("%s, although %s; %s", r.Summary, shown, advice)
	default:
		r.Verdict, r.Summary = Inconclusive, fmt.Sprintf("%s, and nothing explains why; %s", r.Summary, advice)
	}
	return r
}

// addLeftOut owns up to the requests that a case went on without.
func addLeftOut(results []Result, c *history.Case, required []history.Feature) []Result {
	if c.End == nil {
		return results
	}
	if c.End.Unstreamed > 0 {
		left := skippedf(history.FeatureStreaming, "the server does not stream, so %s left out", plural(c.End.Unstreamed, "request was", "requests were"))
		left.Oracle = string(history.FeatureStreaming)
		results = append(results, left)
	}
	for i, reason := range c.End.LeftOut {
		left := skippedf("", "some requests were left out: %s", reason)
		if i < len(c.End.Lacked) {
			left.Lacks, left.Oracle = history.FeatureOf(c.End.Lacked[i]), c.End.Lacked[i]
		}
		if weighLack(left, c.Target, required).Verdict != Skipped {
			results = append(results, left)
		} else if results[0] = results[0].noting(true, "%s", left.Summary); left.Oracle != "" {
			results[0] = results[0].without(left.Oracle)
		}
	}
	return results
}
