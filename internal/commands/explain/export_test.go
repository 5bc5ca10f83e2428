package explain

import (
	"context"

	"github.com/inferdiff/inferdiff/oracles"
)

// Witnesses counts the replies that a search takes from a run's first case, if the failure shows none that it can use.
func Witnesses(ctx context.Context, o Options) (int, error) {
	failures, err := readFailures(o)
	if err != nil {
		return 0, err
	}
	s := search{failure: failures[0], open: oracles.Diagnosis{Stages: []oracles.Stage{oracles.ForwardPass, oracles.Sampler}}}
	s.failure.result.Evidence = nil
	if s.lab, err = openLab(ctx, o, s.failure.Case); err == nil {
		err = s.addWitnesses(ctx)
	}
	return len(s.strays), err
}
