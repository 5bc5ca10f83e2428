package explain

import (
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/harness/store"
	"github.com/inferdiff/inferdiff/oracles"
)

// failure is a failing case, or the first failing round of a soak, and what has been found out about it.
type failure struct {
	*history.Case
	// result is the failing check that tells most, and others are the rest.
	result oracles.Result
	others []oracles.Result
	// whole has the target's replies in all the cases, in the order in which it gave them.
	whole    *history.Case
	findings *oracles.RunFindings // of whole
	// probes are those from before its first case.
	probes []*history.Probe

	oracles.Diagnosis
	match string
	tried int
	// offByOne is set if every prompt's count is, in the same direction.
	offByOne bool
	// weights is the path of those on which the replies could be replayed under hypotheses, or "".
	weights string
	// replaced is set if there are none, and the target's file is known not to be the reference's.
	replaced bool
}

// started is when the target got the first request of its cases.
func (f *failure) started() time.Time {
	if len(f.whole.Samples) == 0 {
		return time.Time{}
	}
	return f.whole.Samples[0].Response.Started
}

func readFailures(o Options) (failures []*failure, _ error) {
	// mostKept keeps a soak's memory constant.
	const mostKept = 4096
	wholes := map[string]*history.Case{}
	seen := map[[2]string]bool{}
	_, err := judge.Review(o.Dir, func(c *history.Case, results []oracles.Result) {
		if wholes[c.Target.Name] == nil {
			wholes[c.Target.Name] = &history.Case{Target: c.Target, Reference: c.Reference, Served: c.Served, End: &history.End{}}
		}
		whole := wholes[c.Target.Name]
		if len(whole.Samples) < mostKept {
			whole.Samples = append(whole.Samples, c.Samples...)
		}
		results = slices.DeleteFunc(slices.Clone(results), func(r oracles.Result) bool { return !o.Wanted(r) })
		if key := [2]string{c.Target.Name, c.Plan.Name}; len(results) > 0 && !seen[key] {
			seen[key] = true
			slices.SortStableFunc(results, func(a, b oracles.Result) int { return rank(a) - rank(b) })
			failures = append(failures, &failure{Case: c, result: results[0], others: results[1:], whole: whole})
		}
	})
	if err != nil || len(failures) == 0 {
		return nil, err
	}
	findings := map[*history.Case]*oracles.RunFindings{}
	for _, f := range failures {
		if findings[f.whole] == nil {
			findings[f.whole] = oracles.DiagnoseRun(f.whole)
		}
		f.findings = findings[f.whole]
	}
	return failures, store.ReadEvents(o.Dir, func(event history.Event) error {
		if event.Probe == nil || event.Case != "" {
			return nil
		}
		for _, f := range failures {
			if event.Target == f.Target.Name {
				f.probes = append(f.probes, event.Probe)
			}
		}
		return nil
	})
}

// rank puts first a check whose summary says where to look, since the cause must agree with that. Wrong tokens can
// break nearly any promise, so the checks of tokens come before the rest.
func rank(r oracles.Result) int {
	return slices.Index([]bool{
		r.Diagnosis != nil,
		r.Lacks == "" && slices.Contains([]string{"no-cross-talk", "no-flat-logits", "stops-at-eos"}, r.Oracle),
		r.Lacks == "" && oracles.AboutTokens(r.Oracle),
		r.Lacks == "" && r.Oracle != oracles.WellFormed,
		r.Lacks == "",
		true,
	}, true)
}

// tryOtherChecks turns to another failing check if that names a stage, and nothing speaks against the tokens.
func (f *failure) tryOtherChecks() {
	for _, result := range f.others {
		// A server that gets these wrong does so in every case, whatever else is the matter.
		if f.Settled() || !f.Allows(oracles.Parser) || result.Lacks != "" || result.Oracle == "finish-reason" || result.Oracle == "usage" {
			continue
		}
		other := failure{Case: f.Case, result: result, whole: f.whole, findings: f.findings}
		if other.Diagnosis = oracles.Diagnose(f.Case, result, other.wrong(), f.findings); other.Settled() {
			*f = other
		}
	}
}

func (f *failure) isAboutTokens() bool {
	return f.result.Lacks == "" && (oracles.AboutTokens(f.result.Oracle) || f.result.Oracle == "whole-prompt")
}

// wrong returns the samples that the failing check shows. Of two repeats that differ, either may be the wrong one.
func (f *failure) wrong() (samples []*history.Sample) {
	const mostTwins = 2
	for _, evidence := range f.result.Evidence {
		if evidence.Exchange > f.Forgotten && !slices.Contains(samples, f.Sample(evidence.Exchange)) {
			samples = append(samples, f.Sample(evidence.Exchange))
		}
	}
	if f.result.Oracle != "deterministic" || len(samples) == 0 {
		return samples
	}
	twins := slices.DeleteFunc(slices.Clone(f.Samples), func(s *history.Sample) bool {
		return slices.Contains(samples, s) || !s.Reply.Answered || s.Asked.Stream != samples[0].Asked.Stream ||
			string(history.Essentials(s.Request)) != string(history.Essentials(samples[0].Request))
	})
	return append(samples, twins[:min(len(twins), mostTwins)]...)
}

// size is the bytes of a prompt that shows the failure. The replies that fidelity shows are the best to search on.
func (f *failure) size() int {
	const shortest = 1024
	if wrong := f.wrong(); len(wrong) > 0 && (f.result.Oracle != "fidelity" || len(wrong[0].Asked.Text()) > shortest) {
		return max(shortest, len(wrong[0].Asked.Text()))
	}
	return 0
}

// withReplays returns the case as if the lab's engine had been its reference, and the wrong replies in it.
func (f *failure) withReplays(l *lab, replayed []replayedSample) (_ *history.Case, wrong []*history.Sample) {
	c := *f.Case
	c.Reference, c.Samples = &l.Description, slices.Clone(c.Samples)
	for i, s := range c.Samples {
		if j := slices.IndexFunc(replayed, func(r replayedSample) bool { return r.Number == s.Number }); j >= 0 {
			c.Samples[i] = replayed[j].Sample
		} else if f.peer() != nil {
			c.Samples[i] = withReplay(s, nil)
		}
	}
	for _, s := range f.wrong() {
		wrong = append(wrong, c.Sample(s.Number))
	}
	return &c, wrong
}

// before returns the requests that the target answered last before one, oldest first.
func (f *failure) before(s *history.Sample, count int) []*history.Sample {
	earlier := f.whole.Samples[:max(0, slices.Index(f.whole.Samples, f.Sample(s.Number)))]
	earlier = slices.DeleteFunc(slices.Clone(earlier), func(s *history.Sample) bool { return !s.Reply.Answered })
	return earlier[max(0, len(earlier)-count):]
}
