package reduce

import (
	"context"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// passesOnceFixed has the reference stand in for the fixed server. If it reports true, the candidate is the best from now on.
func (r *reducer) passesOnceFixed(ctx context.Context, candidate script, harmless bool) (bool, error) {
	options, exists := r.referenceOptions()
	if !exists {
		return harmless, nil
	}
	outcome, err := r.run(ctx, candidate, options)
	if err != nil {
		return false, err
	}
	accepted := r.isSound(outcome)
	if !accepted && harmless {
		// A reference that does not pass the larger script either can only say that this one is no worse.
		if r.bestOnReference == nil {
			before, err := r.run(ctx, r.best, options)
			if err != nil {
				return false, err
			}
			r.bestOnReference = &before
		}
		before := *r.bestOnReference
		accepted = !r.isSound(before) && outcome.sent.refusals() <= before.sent.refusals() && outcome.missed <= before.missed &&
			(outcome.worst.Verdict == oracles.Pass || outcome.worst.Verdict == before.worst.Verdict)
	}
	if accepted {
		r.best, r.bestOnReference = candidate, &outcome
	}
	return accepted, nil
}

// isSound does not go by the verdict alone, in which the reference excuses its own wrong answers.
func (r *reducer) isSound(outcome seen) bool {
	// The fresh prompts that such a check takes to pass are added only at the end.
	tooFew := needsOf[r.check.Name].fresh > 0 && outcome.result.Verdict == oracles.Inconclusive && outcome.worst.Oracle == r.check.Name
	passes := outcome.result.Verdict == oracles.Pass && outcome.worst.Verdict == oracles.Pass
	return (passes || tooFew) && outcome.missed == 0 && outcome.sent.refusals() == 0
}

// onceFixed runs on the reference the very scenario that is to be written.
func (r *reducer) onceFixed(ctx context.Context, s script) (oracles.Result, error) {
	options, _ := r.referenceOptions()
	r.Run.Progress.Status("the reference runs the scenario")
	r.fresh = needsOf[r.check.Name].fresh
	outcome, err := r.run(ctx, s, options)
	if outcome.worst.Lacks == history.FeatureReference {
		return oracles.Result{}, err // A server has no reference of its own.
	}
	if outcome.worst.Verdict == oracles.Pass {
		return outcome.result, err
	}
	return outcome.worst, err
}
