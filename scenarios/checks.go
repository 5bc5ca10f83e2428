package scenarios

import (
	"encoding/json"
	"slices"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

func (l *loader) checkList(list *strictyaml.Node, cell cell) ([]Check, error) {
	list, err := l.substitute(list, cell)
	if list == nil || err != nil {
		return nil, err
	}
	if err := expectItems(list, "checks"); err != nil {
		return nil, err
	}
	var checks []Check
	for _, item := range list.Items {
		name, options, err := decodeNamed(item, "check", l.checks)
		if err != nil {
			return nil, err
		}
		if indexOfCheck(checks, name) >= 0 {
			return nil, item.Errorf("check %q is listed twice", name)
		}
		encoded, err := json.Marshal(options)
		if err != nil {
			return nil, item.Errorf("options of %q: %v", name, err)
		}
		checks = append(checks, Check{Name: name, Options: encoded})
	}
	return checks, nil
}

func indexOfCheck(checks []Check, name string) int {
	return slices.IndexFunc(checks, func(c Check) bool { return c.Name == name })
}

// markSubject marks the check that a scenario's "about" names, if it has that key.
func (l *loader) markSubject(checks []Check, about *strictyaml.Node, cell cell) error {
	about, err := l.substitute(about, cell)
	if about == nil || err != nil {
		return err
	}
	name, _, err := decodeNamed(about, "check", l.checks)
	if err != nil {
		return err
	}
	i := indexOfCheck(checks, name)
	if i < 0 {
		return about.Errorf(`"about" names %q, which is not among the checks`, name)
	}
	checks[i].Subject = true
	return nil
}

// addImpliedChecks sees to it that every answer and call that a step spells out is checked.
func (c *Case) addImpliedChecks() {
	var answering []string
	calling := false
	for _, s := range c.steps {
		if s.answer != "" && s.keepsExpectation() && !slices.Contains(answering, s.name) {
			answering = append(answering, s.name)
		}
		calling = calling || s.calls != nil && s.keepsExpectation()
	}
	add := func(name string, steps []string) {
		if indexOfCheck(c.Checks, name) < 0 {
			c.Checks, c.implied = append(c.Checks, Check{Name: name, Steps: steps}), c.implied+1
		}
	}
	if c.Asserts() {
		add(Expect, nil)
	}
	if answering != nil {
		// The tasks beside these steps have answers too, which the scenario did not ask to be held to.
		add("known-answer", answering)
	}
	if slices.ContainsFunc(c.steps, func(s step) bool { return s.say != nil }) {
		add(AsScripted, nil)
	}
	if calling {
		add("tool-calls", nil)
	}
}
