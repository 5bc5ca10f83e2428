package scenarios

import "slices"

// LeaveOutOwnParts takes from the case's questions the tools, answers and calls that the user gave in place of a task's.
// The user's file has them, and they may be private.
func (c Case) LeaveOutOwnParts(questions []Question) {
	if c.source == BuiltIn {
		return
	}
	steps := map[string]step{}
	for _, s := range c.steps {
		steps[s.label()] = s
	}
	for i := range questions {
		q := &questions[i]
		isOwn := func(gives func(step) bool) bool {
			return !slices.ContainsFunc(q.Steps, func(label string) bool { return !gives(steps[label]) })
		}
		if isOwn(func(s step) bool { return len(only(s.fields, "tools")) > 0 }) {
			q.Body = encodeObject(only(fieldsOf(q.Body), "messages"))
		}
		if isOwn(func(s step) bool { return s.answer != "" }) {
			q.Answer, q.Exact = "", false
		}
		if isOwn(func(s step) bool { return s.calls != nil }) {
			q.Calls = nil
		}
	}
}
