package setup

import (
	"fmt"
	"slices"
)

// hasOnly reports whether the targets' weights are of a kind, such as puppets, that has cases of its own.
func (s Setup) hasOnly(kind string, is func(weights string) bool, targets []string) (bool, error) {
	weights := []string{s.Weights}
	// Adding the targets for good reports any mistake in them.
	if trial := s.WithoutCases(); s.Weights == "" && trial.AddTargets(targets) == nil {
		weights = trial.weightsOf
	}
	others := slices.DeleteFunc(slices.Clone(weights), is)
	if len(others) > 0 && len(others) < len(weights) && (s.Suite != "" || len(s.Scenarios) == 0) {
		return false, fmt.Errorf("a %s has other cases than a model has, so run their targets apart", kind)
	}
	return len(others) < len(weights), nil
}
