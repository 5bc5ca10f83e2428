package bisect

import (
	"path"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/oracles"
)

// exercise is what a trial put one case through. A check can pass on the rest of a case while the server refuses, or
// lacks, the very part that shows the failure.
type exercise struct {
	// Steps are those that the server took on.
	Steps []string `json:"steps"`
	// Idle has, for each rule that had nothing to look at, the reason.
	Idle map[string]string `json:"idle,omitempty"`
}

func stepOf(s *history.Sample) string { return path.Join(s.Step, s.Variant) }

// wasTakenOn counts an error as the answer that an invalid request deserves.
func wasTakenOn(s *history.Sample) bool {
	answered := s.Reply.Answered || s.Route != nil && s.Response.Failure == nil
	return s.Invalid || s.Abandoned || answered && s.Reply.Error == nil
}

// review adds to a trial what its run in dir exercised. rules are the checks that the search may follow.
func (t *trial) review(dir string, rules []string) error {
	t.Exercised = map[string]exercise{}
	looked := map[Finding]bool{}
	_, err := judge.Review(dir, func(c *history.Case, results []oracles.Result) {
		done := t.Exercised[c.Plan.Name]
		for _, s := range c.Samples {
			if wasTakenOn(s) && !slices.Contains(done.Steps, stepOf(s)) {
				done.Steps = append(done.Steps, stepOf(s))
			}
		}
		for _, rule := range rules {
			if key, why := (Finding{Case: c.Plan.Name, Oracle: rule}), whyIdle(*c, rule); why == "" {
				looked[key] = true
				delete(done.Idle, rule)
			} else if !looked[key] && len(c.Samples) > 0 {
				done.Idle = with(done.Idle, rule, why)
			}
		}
		t.Exercised[c.Plan.Name] = done
		for _, result := range results {
			key := Finding{Case: result.Case, Oracle: result.Oracle}.String()
			if _, known := t.Needs[key]; !known && result.Verdict == oracles.Fail {
				t.Needs = with(t.Needs, key, stepsBehind(c, result))
			}
		}
	})
	return err
}

func with[V any](entries map[string]V, key string, value V) map[string]V {
	if entries == nil {
		entries = map[string]V{}
	}
	entries[key] = value
	return entries
}

// whyIdle asks a rule outright, since those for every reply are silent both when they hold and when they have nothing to go by.
func whyIdle(c history.Case, rule string) string {
	if len(c.Samples) == 0 {
		return "no request was sent"
	}
	if slices.ContainsFunc(c.Plan.Checks, func(check history.Check) bool { return check.Name == rule }) {
		return "" // It speaks for itself.
	}
	c.Plan.Checks = []history.Check{{Name: rule}}
	results, needs := oracles.Judge(&c, nil)
	for _, r := range results {
		if r.Oracle == rule && (r.Verdict == oracles.Skipped || r.Verdict == oracles.Inconclusive && !needs.FromReference()) {
			return r.Summary
		}
	}
	return ""
}

// stepsBehind returns the step that shows a failure. If that is an easy one, what came before it did the damage, and counts too.
func stepsBehind(c *history.Case, failure oracles.Result) []string {
	// A file of requests is sent only until its verdict is settled.
	if c.Plan.Traffic > 0 || len(failure.Evidence) == 0 || failure.Evidence[0].Exchange <= c.Forgotten {
		return nil
	}
	shown := c.Sample(failure.Evidence[0].Exchange)
	steps := []string{stepOf(shown)}
	for _, s := range c.Samples {
		if shown.Sentinel && s.Number < shown.Number && wasTakenOn(s) && !slices.Contains(steps, stepOf(s)) {
			steps = append(steps, stepOf(s))
		}
	}
	return steps
}

// whyUntested says what a trial left out of all that brought on a failure at the bad end, or "".
func (t trial) whyUntested(failure Finding, needed []string) string {
	done := t.Exercised[failure.Case]
	for _, step := range needed {
		// A journal's older trials do not say.
		if t.Exercised != nil && !slices.Contains(done.Steps, step) {
			return "the step " + step + ", which the failure needs, was refused or left out"
		}
	}
	return done.Idle[failure.Oracle]
}
