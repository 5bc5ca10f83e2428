package setup

import (
	"errors"
	"slices"

	"github.com/inferdiff/inferdiff/reference-engine/puppet"
)

// hasPuppets reports whether the targets' weights are puppets.
func (s Setup) hasPuppets(targets []string) (bool, error) {
	weights := []string{s.Weights}
	// Adding the targets for good reports any mistake in them.
	if trial := s.WithoutCases(); s.Weights == "" && trial.AddTargets(targets) == nil {
		weights = trial.weightsOf
	}
	others := slices.DeleteFunc(slices.Clone(weights), puppet.Is)
	if len(others) > 0 && len(others) < len(weights) && (s.Suite != "" || len(s.Scenarios) == 0) {
		return false, errors.New("a puppet has other cases than a model has, so run their targets apart")
	}
	return len(others) < len(weights), nil
}
