package scenarios

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// Select returns the cases that match a filter, or all if there is none, less those that match a skip.
// A glob matches a case's name or any start of it up to a slash, and * crosses slashes.
// A glob that matches nothing is an error: it is a typo, and would silently change what is tested.
func Select(scenarios []Scenario, filters, skips []string) ([]Case, error) {
	var all []Case
	for _, scenario := range scenarios {
		all = append(all, scenario.Cases...)
	}
	wanted, err := matching(all, filters)
	if err != nil {
		return nil, err
	}
	unwanted, err := matching(all, skips)
	if err != nil {
		return nil, err
	}
	selected := slices.DeleteFunc(all, func(c Case) bool {
		return unwanted[c.Name] || len(filters) > 0 && !wanted[c.Name]
	})
	if len(selected) == 0 {
		return nil, errors.New("every case is left out")
	}
	return selected, nil
}

func matching(cases []Case, globs []string) (map[string]bool, error) {
	matched := map[string]bool{}
	for _, text := range globs {
		pattern, err := glob.Compile(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a glob: %w", text, err)
		}
		var names []string
		found := false
		for _, c := range cases {
			starts := startsOf(c.Name)
			names = append(names, starts...)
			if slices.ContainsFunc(starts, pattern.Match) {
				matched[c.Name], found = true, true
			}
		}
		if found {
			continue
		}
		if nearest := strictyaml.Nearest(text, names); nearest != "" {
			return nil, fmt.Errorf("no scenario or case matches %q; did you mean %q?", text, nearest)
		}
		return nil, fmt.Errorf("no scenario or case matches %q; 'inferdiff list cases' shows their names", text)
	}
	return matched, nil
}

// startsOf turns a/b/c into a, a/b and a/b/c.
func startsOf(name string) []string {
	parts := strings.Split(name, "/")
	starts := make([]string, len(parts))
	for i := range parts {
		starts[i] = strings.Join(parts[:i+1], "/")
	}
	return starts
}
