package verdicts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// Findings gathers the replies that break a rule, with the first fault of each.
type Findings struct {
	Samples  []*history.Sample
	first    string
	Evidence []Evidence
}

// Add does nothing if the fault is "".
func (f *Findings) Add(s *history.Sample, fault string, facts ...Fact) {
	if fault != "" && !f.Has(s) {
		f.Samples, f.first = append(f.Samples, s), cmp.Or(f.first, fault)
		f.Evidence = append(f.Evidence, EvidenceOf(s, append([]Fact{{"what is wrong", fault}}, facts...)...))
	}
}

// Has reports whether a reply is among the findings.
func (f *Findings) Has(s *history.Sample) bool { return slices.Contains(f.Samples, s) }

// Any reports whether a reply broke the rule.
func (f *Findings) Any() bool { return len(f.Samples) > 0 }

// Failure words the findings among the judged samples, and says which kinds of request they keep to.
func (f *Findings) Failure(judged []*history.Sample) Result {
	if len(judged) == 1 {
		return Fail.Because("%s", f.first).Showing(f.Evidence...)
	}
	return Fail.Because("%s (%d of %s%s)", f.first, len(f.Samples), words.Replies(len(judged)), WhereItFails(judged, f.Has)).Showing(f.Evidence...)
}

// WhereItFails names the steps with a bad reply and those with none, or the variants if only those set them apart.
func WhereItFails(list []*history.Sample, bad func(*history.Sample) bool) string {
	step := func(s *history.Sample) string { return s.Step }
	variant := func(s *history.Sample) string { return s.Variant }
	where := ""
	for _, key := range []func(*history.Sample) string{step, variant} {
		failing, sound := samples.SplitNames(list, key, bad)
		// The values of a span such as question=1..3 are only further draws, and set nothing apart.
		if len(failing) > 0 && len(sound) > 0 && !strings.ContainsAny(failing[0], "=") {
			where += fmt.Sprintf(", in %s but not in %s", words.List(failing, "and"), words.List(sound, "or"))
		}
	}
	return where
}
