package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
)

// findings gathers the replies that break a rule, with the first fault of each.
type findings struct {
	samples  []*history.Sample
	faults   []string
	evidence []Evidence
}

// add does nothing if the fault is "".
func (f *findings) add(s *history.Sample, fault string, facts ...Fact) {
	if fault != "" && !slices.Contains(f.samples, s) {
		f.samples, f.faults = append(f.samples, s), append(f.faults, fault)
		f.evidence = append(f.evidence, exhibit(s, append([]Fact{{"what is wrong", fault}}, facts...)...))
	}
}

func (f *findings) any() bool { return len(f.samples) > 0 }

// failure words the findings among the judged samples, and says which kinds of request they keep to.
func (f *findings) failure(judged []*history.Sample) Result {
	bad := func(s *history.Sample) bool { return slices.Contains(f.samples, s) }
	where := whereItFails(judged, bad)
	if len(judged) == 1 {
		return verdictf(Fail, "%s", f.faults[0]).showing(f.evidence...)
	}
	return verdictf(Fail, "%s (%s%s)", f.faults[0], fmt.Sprintf("%d of %s", len(f.samples), replies(len(judged))), where).showing(f.evidence...)
}

func those(samples []*history.Sample, holds func(*history.Sample) bool) []*history.Sample {
	return slices.DeleteFunc(slices.Clone(samples), func(s *history.Sample) bool { return !holds(s) })
}
