package judge

import (
	"cmp"
	"errors"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// crashed returns a case as it led to a crash, whether or not it has ended since.
func (t *Tally) crashed(key caseKey, crash *history.Crash) *history.Case {
	return cmp.Or(t.open[key], new(t.blank[key])).UpTo(crash)
}

func (t *Tally) addCrash(key caseKey, crash *history.Crash) ([]oracles.Result, error) {
	if len(crash.Suspects) == 0 {
		return nil, errors.New("a crash has no suspect")
	}
	results := []oracles.Result{oracles.JudgeCrash(t.crashed(key, crash), crash)}
	addServerNews(results, &history.End{Log: crash.Log, LogTail: crash.LogTail})
	if t.crashes[key] = results[0]; t.judged[key] != nil {
		t.judged[key] = t.withCrash(key, t.judged[key])
	}
	return results, nil
}

// withCrash puts a crash in place of what the request that met it seemed to show. It hides no failure behind an error.
func (t *Tally) withCrash(key caseKey, results []oracles.Result) []oracles.Result {
	crash, crashed := t.crashes[key]
	i := slices.IndexFunc(results, func(r oracles.Result) bool { return r.Oracle == oracles.WellFormed })
	switch {
	case !crashed, i >= 0 && results[i].Verdict.Outranks(crash.Verdict):
		return results
	case i >= 0:
		crash.Notes = slices.Concat(crash.Notes, results[i].Notes)
		results = slices.Delete(slices.Clone(results), i, i+1)
	}
	return slices.Concat([]oracles.Result{crash}, results)
}
