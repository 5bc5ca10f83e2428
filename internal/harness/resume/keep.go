package resume

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/harness/runerr"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// earlierReplies has, by target and case, the exchanges by which the server can be known again.
type earlierReplies map[[2]string][]*history.Sample

// add is shown each case as it ends, and each round of a soak.
func (e earlierReplies) add(c *history.Case, _ []oracles.Result) {
	key := [2]string{c.Target.Name, c.Plan.Name}
	if c.Forgotten == 0 {
		delete(e, key)
	}
	// No reply shows whether the files are still those that were checked.
	if c.Inspection == nil {
		e[key] = tellingSamples(slices.Concat(e[key], c.Samples))
	}
}

// begunCases are those whose earlier events would count towards the verdict.
func (r *Run) begunCases(t *endpoint.Endpoint) []scenarios.Case {
	return slices.DeleteFunc(slices.Clone(r.options.Cases), func(c scenarios.Case) bool {
		state := r.Recorder.State(t.Name, c.Name)
		if state.Results != nil {
			return oracles.Overall(state.Results) == oracles.Error
		}
		return !c.Soak || state.Rounds == 0
	})
}

// setAside has cases run again. It marks them all at once, so that another interruption leaves none of their old passes.
func (r *Run) setAside(target string, cases []scenarios.Case) error {
	for _, c := range cases {
		if err := r.Recorder.Record(history.Event{Target: target, Case: c.Name, Anew: true}); err != nil {
			return err
		}
	}
	return nil
}

// KeepWhatHolds sets aside the earlier cases of a target, but for those that the server shows to be its own.
func (r *Run) KeepWhatHolds(ctx context.Context, index int, t *endpoint.Endpoint) error {
	stored := &r.Recorder.Run().Targets[index]
	begun := r.begunCases(t)
	unconfirmed, change := begun, howSetUpDiffers(*stored, t.Target)
	switch {
	case t.Unprobed:
		return r.setAside(t.Name, begun)
	case change == "":
		unconfirmed, change = r.unconfirmedCases(ctx, t, begun, stored.LaunchDigest != "")
	}
	if ctx.Err() != nil {
		return runerr.ErrInterrupted
	}
	if len(begun) > 0 && change != "" {
		r.options.Progress.Println(fmt.Sprintf("%s may not be the server that began the run, as %s; every case runs again, and failures stay", t.Name, change))
	} else if len(begun) > 0 {
		r.options.Progress.Println(fmt.Sprintf("%s shows no change; earlier cases kept: %d of %d", t.Name, len(begun)-len(unconfirmed), len(begun)))
	}
	if err := r.setAside(t.Name, unconfirmed); err != nil {
		return err
	}
	stored.Settings, stored.LaunchDigest, stored.TemplateDigest = t.Settings, t.LaunchDigest, t.TemplateDigest
	return r.Recorder.Describe(r.Recorder.Run())
}

// unconfirmedCases asks some of each case's requests again. It returns all the cases, and why, if the server seems another.
// Otherwise it returns those for which nothing speaks.
func (r *Run) unconfirmedCases(ctx context.Context, t *endpoint.Endpoint, begun []scenarios.Case, sameLaunch bool) (unconfirmed []scenarios.Case, change string) {
	counts := map[likeness]int{}
	for _, c := range begun {
		state := r.Recorder.State(t.Name, c.Name)
		samples := r.earlier[[2]string{t.Name, c.Name}]
		if state.Results == nil && state.Soak == nil {
			samples = nil // They are of an attempt that was set aside.
		}
		// Any doubt has a case run again, but for a soak, which would lose hours.
		holds := len(samples) > 0 || sameLaunch && c.Soak
		for _, sample := range samples {
			r.options.Progress.Status(fmt.Sprintf("checking that %s still answers %s as it did", t.Name, c.Name))
			likeness := askAgain(ctx, t, sample)
			// A fault that comes and goes is no sign of another server.
			if likeness == different && !r.Recorder.HasFailed(t.Name, c.Name) {
				return begun, "it now answers a request of " + c.Name + " differently"
			}
			counts[likeness]++
			holds = holds && (likeness == repeated || likeness == near && c.Soak)
		}
		if !holds {
			unconfirmed = append(unconfirmed, c)
		}
	}
	// A quantized model can be this noisy by itself, which only the same launch makes the likelier cause.
	if counts[near] > counts[repeated] && !sameLaunch {
		return begun, "most of its replies are a little off"
	}
	return unconfirmed, ""
}
