package scenarios

import "slices"

// NeedsChat reports whether any of the case's requests is not a raw one.
func (c Case) NeedsChat() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return s.raw == nil })
}
