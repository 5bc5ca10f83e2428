package oracles

import (
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/parts"
	"github.com/inferdiff/inferdiff/oracles/internal/refusals"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// reachesPrompt compares the count of each prompt with that of the case's first. Servers space JSON, join parts and name roles in
// their own ways, so only the difference is judged: another form of the same must make none, and more text must make enough.
type reachesPrompt struct {
	// MayRefuse is for shapes that the API does not promise, which a server may openly refuse though the template takes them.
	MayRefuse bool `json:"may_refuse"`
}

// comparison is a request beside the first of its round.
type comparison struct {
	parts.Change
	first, other *history.Sample
	// growth is the server's. theirs is the reference's, if that is known.
	growth, theirs int
	known          bool
}

func compareCounts(v *view.Case, first, other *history.Sample) comparison {
	c := comparison{Change: parts.Between(unscripted(first), unscripted(other)), first: first, other: other}
	before, after := v.ReferenceCount(first), v.ReferenceCount(other)
	c.growth, c.theirs, c.known = replies.PromptCount(other)-replies.PromptCount(first), after-before, before > 0 && after > 0
	return c
}

func unscripted(s *history.Sample) []byte {
	if s.Script != nil {
		return s.Script.Request
	}
	return s.Request
}

// enough is the least that the added words lengthen a prompt by. A word is a token or more, and the other half is for
// the markers that a server saves by merging messages.
func (c comparison) enough() int { return (c.Words + 1) / 2 }

// hasPlace reports whether the model's template is known to render what the request adds.
func (c comparison) hasPlace() bool {
	if c.known {
		return c.Words > 0 && c.theirs >= c.enough() || c.Words == 0 && c.Reworded && c.theirs != 0
	}
	return c.Words > 0 && c.Part.Duty == parts.Always
}

// fault returns "" and false if the counts say nothing.
func (c comparison) fault() (fault string, judged bool) {
	// A tokenizer may join the ends of a text to the punctuation around it, which servers space differently.
	const atTheEnds = 2
	what, length := c.Part.String(), map[bool]string{true: "longer", false: "shorter"}[c.growth > 0]
	switch {
	case c.Equivalent && c.growth == 0:
	case c.Equivalent && c.Was != "":
		return fmt.Sprintf("%s makes a %s prompt as %s than as %s", c.Part.What, length, c.Part.Path, c.Was), true
	case c.Equivalent:
		return "the same conversation makes a " + length + " prompt with null, empty or further fields", true
	case !c.hasPlace():
		return "", c.Words > 0 && c.growth >= c.enough()
	case c.Words > 0 && c.growth < c.enough(), c.growth == 0 && c.theirs > 0:
		return what + " does not reach the prompt", true
	case c.Reworded && c.known && max(c.growth-c.theirs, c.theirs-c.growth) > atTheEnds:
		return what + " is not written into the prompt as the template writes it", true
	}
	return "", true
}

func (c comparison) facts() []Fact {
	counts := verdicts.Factf("prompt tokens", "%d, which is %+d on the %d of %s", replies.PromptCount(c.other), c.growth, replies.PromptCount(c.first), samples.StepAndVariant(c.first))
	switch {
	case c.Equivalent:
		return []Fact{counts}
	case c.known:
		counts.Text += fmt.Sprintf("; on the reference it is %+d", c.theirs)
	default:
		counts.Text += fmt.Sprintf(", for %s more", words.Plural(c.Words, "word", "words"))
	}
	return []Fact{{Label: "the part", Text: words.Quote(c.Part.Text)}, counts}
}

func (o *reachesPrompt) Judge(v *view.Case) Result {
	counted := func(s *history.Sample) bool {
		return replies.Answered(s) && replies.PromptCount(s) > 0 && !v.MayCompress(s)
	}
	refused := slices.ContainsFunc(v.Samples, func(s *history.Sample) bool { return refusals.Within(v, s) })
	var found verdicts.Findings
	var whole, alike int
	var unrendered []string
	for _, round := range samples.GroupBy(v.Samples, func(s *history.Sample) string { return fmt.Sprint(s.Round) }) {
		for _, s := range round {
			c := compareCounts(v, round[0], s)
			if o.refusesWrongly(v, c) {
				found.Add(s, fmt.Sprintf("the server refuses a shape that the chat template takes (HTTP %d: %s)", s.Response.Status, words.Quote(s.Reply.Error.Message)))
			}
			if s == round[0] || !counted(s) || !counted(round[0]) || v.Served.EstimatesCounts() {
				continue
			}
			switch fault, judged := c.fault(); {
			// A date that changes moves the count by a token or two.
			case fault != "" && c.Equivalent && max(c.growth, -c.growth) <= 2 && v.MayStraddleMidnight(round[0], s):
			case fault != "":
				found.Add(s, fault, c.facts()...)
			case c.Equivalent:
				alike++
			case judged:
				whole++
			case c.Words > 0 && (c.known || v.Reference == nil):
				unrendered = append(unrendered, samples.StepAndVariant(s))
			}
		}
	}
	if v.RestsOn(verdicts.OnUsage); v.HasEngine() {
		v.RestsOn(verdicts.OnReference)
	}
	left := leftToTemplate(v, unrendered)
	switch {
	case found.Any():
		return found.Failure(samples.Filter(v.Samples, func(s *history.Sample) bool { return s != v.Samples[0] || found.Has(s) }))
	case !o.MayRefuse && !v.HasEngine() && refused:
		return verdicts.Skip(history.FeatureReference, "the server refuses a shape, which its chat template may not take; %s would tell", v.BetterReference())
	case whole+alike > 0:
		return Pass.Because("%s", whatHeld(whole, alike)).Noting(unrendered != nil, "%s", left.Summary)
	case unrendered != nil:
		return left
	case v.Served.EstimatesCounts():
		return skipEstimates()
	case slices.ContainsFunc(v.Answered, v.MayCompress):
		return v.SkipCompressed()
	case !v.Target.Usage:
		return verdicts.Skip(history.FeatureUsage, "the server gives no token counts")
	case refused:
		return verdicts.Skip(history.FeatureRequest, "the server refuses the requests that could be compared")
	}
	return Inconclusive.Because("no counted request is the first in another form, or with more text")
}

func whatHeld(whole, alike int) string {
	var held []string
	if whole > 0 {
		held = append(held, words.Plural(whole, "part reaches", "parts reach")+" the prompt")
	}
	if alike > 0 {
		held = append(held, words.Plural(alike, "other form counts", "other forms count")+" the same")
	}
	return words.List(held, "and")
}

// leftToTemplate is the verdict on the steps whose part the prompt lacks, and need not have.
func leftToTemplate(v *view.Case, steps []string) Result {
	switch {
	case steps == nil:
		return Result{}
	case v.Reference != nil:
		return verdicts.Skip(history.FeatureTemplate, "the prompt lacks what is added in %s, and so does the reference's", words.List(steps, "and"))
	}
	return verdicts.Skip(history.FeatureReference, "the prompt lacks what is added in %s, for which not every chat template has a place; %s would tell", words.List(steps, "and"), v.BetterReference())
}

// refusesWrongly judges the refusals that well-formed excuses, as their steps are optional.
func (o *reachesPrompt) refusesWrongly(v *view.Case, c comparison) bool {
	if o.MayRefuse || !c.other.Optional || !refusals.Within(v, c.other) {
		return false
	}
	if excuse := refusals.Weigh(v, c.other); excuse.Verdict != Skipped || excuse.Lacks != history.FeatureRequest {
		return false
	}
	return c.Equivalent && replies.Answered(c.first) || v.HasEngine() && c.known && (c.Equivalent || c.hasPlace())
}
