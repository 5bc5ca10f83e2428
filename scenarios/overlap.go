package scenarios

import "github.com/inferdiff/inferdiff/internal/text/strictyaml"

// isIndependent reads a scenario's key of that name, which may take its value from an axis.
func (l *loader) isIndependent(node *strictyaml.Node, in cell, soak bool) (bool, error) {
	node, err := l.substitute(node, in)
	if err != nil || node == nil {
		return false, err
	}
	if err := node.Expect(strictyaml.Bool, "independent"); err != nil {
		return false, err
	}
	if soak && node.Value == "true" {
		return false, node.Errorf(`a soak's rounds run one after another, so it takes no "independent"; use "concurrent" steps`)
	}
	return node.Value == "true", nil
}

// WatchesForDamage reports whether the case has sentinels both before and after its other steps.
func (c Case) WatchesForDamage() bool {
	if len(c.steps) == 0 || !c.steps[0].sentinel || !c.steps[len(c.steps)-1].sentinel {
		return false
	}
	for _, s := range c.steps {
		if !s.sentinel {
			return true
		}
	}
	return false
}

// IsAsHarmlessAs reports whether two cases have the same place in the order of a run, which guards each from damage by those after it.
func (c Case) IsAsHarmlessAs(other Case) bool {
	return c.order == other.order && c.stress() == other.stress()
}

// MayBeOvertaken reports whether later cases may send their requests before this one does. A user's may set the server up for them.
func (c Case) MayBeOvertaken() bool { return c.Source() == BuiltIn && !c.MayPoison && !c.Soak }

// RoundsAreIndependent reports whether a round may begin before the one before it is judged.
func (c Case) RoundsAreIndependent() bool { return c.Independent || c.Source() == BuiltIn && !c.Soak }
