package oracles

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// notingFlush says what the repeats that asked for a cold cache add to a verdict on repeats.
func notingFlush(result Result, groups [][]*history.Sample) Result {
	var warm, cured, lasting bool
	for _, group := range groups {
		same := func(s *history.Sample) bool { return wording(s.Reply) == wording(group[0].Reply) }
		for i, s := range group {
			changedBefore := slices.ContainsFunc(group[:i], func(earlier *history.Sample) bool { return !same(earlier) })
			switch {
			case s.Flush == "":
			case !ranCold(s):
				warm = true
			case changedBefore:
				cured, lasting = cured || same(s), lasting || !same(s)
			}
		}
	}
	failed := result.Verdict == Fail
	return result.
		noting(warm, "the server's cache could not be flushed, so the repeats that asked for that may have been warm; if nobody else uses it, pass --declare dedicated").
		noting(failed && lasting, "the change is still there with a cold prefix cache").
		noting(failed && cured && !lasting, "the first reply comes back with a cold prefix cache, so look there")
}

// ranCold goes by the usage too, since some servers acknowledge a flush that they did not make.
func ranCold(s *history.Sample) bool {
	return s.Flush != history.NotFlushed && !wasWarm(s)
}
