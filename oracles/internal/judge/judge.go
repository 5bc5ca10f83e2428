// Package judge runs a case's oracles, weighs their skips, and sums up the rounds of a soak.
package judge

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// Oracle is a check. Its exported fields are the options that a scenario sets.
type Oracle interface {
	Judge(*view.Case) verdicts.Result
}

// Set is the oracles that there are.
type Set struct {
	// Build returns an oracle with its default options, by name.
	Build map[string]func() Oracle
	// EveryCase names those that also run on a case that does not name them, and then show only if they fail.
	EveryCase []string
}

// Judge returns the verdicts on a case as it stands, and what could still change them.
// A check that lacks a feature fails if that is required.
func (set Set) Judge(c *history.Case, required []history.Feature) ([]verdicts.Result, view.Needs) {
	var results []verdicts.Result
	delivery, needs, cutShort := set.whyCutShort(c)
	if cutShort {
		results = append(results, delivery)
	}
	for _, check := range c.Plan.Checks {
		result, wanted := set.Check(c, check, false)
		// A case that was cut short can still prove a fault, but not the absence of one.
		// A file's requests are summed up later, the unanswered ones too.
		if !cutShort || result.Verdict == verdicts.Fail && check.Name != WellFormed || c.Plan.Traffic > 0 && result.Sum != nil && len(c.Samples) > 0 {
			results = append(results, result)
		}
		needs.Round = needs.Round || wanted.Round
		if !cutShort {
			needs.Resize = cmp.Or(needs.Resize, wanted.Resize)
			needs.Rescores = append(needs.Rescores, wanted.Rescores...)
			needs.Shifts = append(needs.Shifts, wanted.Shifts...)
		}
		needs.Guesses = append(needs.Guesses, wanted.Guesses...)
		needs.Traces = append(needs.Traces, wanted.Traces...)
		needs.Replays = append(needs.Replays, wanted.Replays...)
		needs.Nudges = append(needs.Nudges, wanted.Nudges...)
		needs.ReferenceReplies = append(needs.ReferenceReplies, wanted.ReferenceReplies...)
	}
	for _, name := range set.EveryCase {
		if !view.HasCheck(c, name) {
			result, wanted := set.Check(c, history.Check{Name: name}, true)
			if result.Verdict == verdicts.Fail {
				results = append(results, result)
			}
			needs.Replays, needs.ReferenceReplies = append(needs.Replays, wanted.Replays...), append(needs.ReferenceReplies, wanted.ReferenceReplies...)
		}
	}
	results = withoutSidePasses(results, c)
	if !cutShort && len(results) > 0 {
		if results[0].Oracle != WellFormed {
			results[0].Notes = append(results[0].Notes, delivery.Notes...)
		}
		if len(delivery.Untested) > 0 {
			left := verdicts.Skip(history.FeatureRequest, "%s", delivery.Notes[0]).Without(delivery.Untested...)
			left.Oracle = history.OptionalSteps
			results = append(results, left)
		}
		results = addLeftOut(results, c, required)
	}
	label(results, c, required)
	needs.Round = needs.Round && !cutShort && !slices.ContainsFunc(results, func(r verdicts.Result) bool { return r.Verdict == verdicts.Fail })
	needs.Replays = slices.Compact(slices.Sorted(slices.Values(needs.Replays)))
	needs.ReferenceReplies = slices.Compact(slices.Sorted(slices.Values(needs.ReferenceReplies)))
	return results, needs
}

// whyCutShort explains a case whose steps did not all get a usable reply.
func (set Set) whyCutShort(c *history.Case) (_ verdicts.Result, _ view.Needs, cutShort bool) {
	result, needs := set.Check(c, history.Check{Name: WellFormed}, true)
	switch {
	case result.Verdict != verdicts.Pass && len(c.Samples) > 0:
	case c.End == nil || c.End.Reason == "":
		return result, needs, false
	case c.End.Declared != "":
		result = verdicts.Skip(c.End.Lacks, "%s", c.End.Reason).Without(c.End.Declared)
	case c.End.Lacks != "":
		result = verdicts.Skip(c.End.Lacks, "%s", c.End.Reason)
	default:
		result = verdicts.Error.Because("%s", c.End.Reason)
	}
	result.Oracle = WellFormed
	return result, needs, true
}

// judgeSafely keeps a reply that no oracle's author foresaw from ending the run.
func judgeSafely(o Oracle, v *view.Case) (result verdicts.Result) {
	defer func() {
		if cause := recover(); cause != nil {
			result, v.Needs = verdicts.Error.Because("the check crashed, which is a bug in inferdiff: %v", cause), view.Needs{}
		}
	}()
	return o.Judge(v)
}

// Check runs one oracle. It is implicit if the case does not name it.
func (set Set) Check(c *history.Case, check history.Check, implicit bool) (verdicts.Result, view.Needs) {
	v := view.Of(c)
	v.Implicit = implicit
	result := verdicts.Error.Because("this inferdiff has no check named %q", check.Name)
	if build := set.Build[check.Name]; build != nil {
		o := build()
		if err := json.Unmarshal(check.Options, o); err != nil && len(check.Options) > 0 {
			result = verdicts.Error.Because("the check's options cannot be read: %v", err)
		} else {
			result = judgeSafely(o, v)
		}
	}
	if v.Needs.FromReference() {
		result = verdicts.Inconclusive.Because("the reference has yet to weigh in")
	}
	result = result.Noting(v.LackedReply, "the reference runs layer by layer and only scores, so its own replies could not be compared")
	result.Oracle = check.Name
	if result.Verdict != verdicts.Skipped && result.Verdict != verdicts.Error {
		result.Basis = v.Basis
	}
	return result, v.Needs
}

// WellFormed is the check that says why a case was cut short, if it was.
const WellFormed = "well-formed"
