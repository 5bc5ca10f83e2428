package judge

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// loadedAttempt is one that did not pass while other requests were in flight.
type loadedAttempt struct {
	history.Alone
	whole   history.Case
	results []oracles.Result
	// stands is set if its results are the case's.
	stands bool
}

// VerdictIfEnded returns the verdict that an open case would get with this end.
func (t *Tally) VerdictIfEnded(target, name string, end history.End) oracles.Verdict {
	key := caseKey{target, name}
	ended := *t.open[key]
	ended.End = &end
	return oracles.Overall(t.judge(key, &ended))
}

// setAsideLoaded opens a case anew for its attempt alone.
func (t *Tally) setAsideLoaded(key caseKey, alone history.Alone) {
	attempt := &loadedAttempt{Alone: alone, whole: *t.open[key]}
	attempt.whole.End = &alone.End
	attempt.results, t.loaded[key] = t.judge(key, &attempt.whole), attempt
	t.open[key], t.soaks[key], t.rounds[key] = new(t.blank[key]), nil, 0
}

// withLoaded returns the results of a case, given those of its latest attempt. A failure under load stands, unless it shows better alone.
func (t *Tally) withLoaded(key caseKey, alone []oracles.Result) []oracles.Result {
	attempt, verdict := t.loaded[key], oracles.Overall(alone)
	if attempt == nil {
		return alone
	}
	if attempt.stands = oracles.Overall(attempt.results) == oracles.Fail && (verdict != oracles.Fail || attempt.OnlyConfirms); !attempt.stands {
		return alone
	}
	results := slices.Clone(attempt.results)
	for i := range results {
		r := &results[i]
		if r.Notes, r.Evidence = slices.Clone(r.Notes), slices.Clone(r.Evidence); r.Verdict != oracles.Fail {
			continue
		}
		seen := fmt.Sprintf("it failed with up to %d requests in flight, and ", attempt.InFlight)
		switch verdict {
		case oracles.Fail:
			r.Notes = append(r.Notes, seen+"again alone")
		case oracles.Error:
			r.Summary, r.Notes = "under load: "+r.Summary, append(r.Notes, seen+"could not be tried alone to its end")
		default:
			r.Summary, r.Notes = "only under load: "+r.Summary, append(r.Notes, seen+"not when it was then tried alone; --parallel 1 sends no load")
		}
	}
	return results
}

// attemptBehind returns the attempt that a case's results are of, given the one that has just ended.
func (t *Tally) attemptBehind(key caseKey, latest *history.Case) *history.Case {
	attempt := t.loaded[key]
	if attempt == nil || !attempt.stands || latest.End == nil {
		return latest
	}
	whole := attempt.whole
	whole.End = latest.End
	return &whole
}
