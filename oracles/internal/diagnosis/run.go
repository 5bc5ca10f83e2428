package diagnosis

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// Run is what a target's replies in all the cases show. It is worked out once, since thousands of failures may share it.
type Run struct {
	view                     *view.Case
	sound                    []*history.Sample
	shapes, repeats, endings Diagnosis
}

// OfRun takes the replies of all the cases as if they were those of one.
func OfRun(whole *history.Case) *Run {
	v := view.Of(whole)
	sound := samples.Filter(v.Answered, func(s *history.Sample) bool { return !isWall(s) && saysSomething(s) })
	return &Run{v, sound, OfShapes(whole), ofRepeats(v), ofEndings(v)}
}

// Refine narrows a case's diagnosis by the whole run.
func (r *Run) Refine(d Diagnosis, wrong []*history.Sample) Diagnosis {
	v, sound := r.view, r.sound
	switch {
	case d.Settled():
		return d
	case d.Reason == notNumbers.Reason && len(sound) > 0 && (v.Target.Declared.KVCache != "" || onlyLong(v, sound)):
		return suspecting(verdicts.ForwardPass, verdicts.Cache).
			Because("%s in some requests, so something overflows, as a quantized KV cache can too; run again with one that is not", d.Reason)
	case d.Reason == notNumbers.Reason && len(sound) > 0:
		return suspecting(verdicts.ForwardPass).Because("%s, but not in every request, so the weights are sound and something overflows", d.Reason)
	case d.Reason == notNumbers.Reason:
		return suspecting(verdicts.Weights).Because("%s from the first request on, as with a NaN among the weights that were loaded", d.Reason)
	}
	if d = d.Refine(ofCounts(v, wrong)); d.Leaves(verdicts.Template, verdicts.Tokenizer) {
		d = d.Refine(r.shapes)
	}
	return d.Refine(r.repeats).Refine(r.endings)
}

// NotNumbers reports whether a diagnosis is that of logits that are flat or not numbers.
func NotNumbers(d Diagnosis) bool { return strings.HasPrefix(d.Reason, notNumbers.Reason) }

// onlyLong reports whether every wall follows a long prompt, longer than those of all the sound replies.
func onlyLong(v *view.Case, sound []*history.Sample) bool {
	longest := 1024
	for _, s := range sound {
		longest = max(longest, v.PromptSize(s))
	}
	walls := samples.Filter(v.Answered, isWall)
	return len(walls) > 0 && !slices.ContainsFunc(walls, func(s *history.Sample) bool { return v.PromptSize(s) <= longest })
}

// ofEndings is the diagnosis of a server that knows the answers, and has never ended a reply by itself.
func ofEndings(v *view.Case) Diagnosis {
	const fewest = 4
	asked := samples.Filter(v.Answered, func(s *history.Sample) bool { return s.Answer != "" })
	if len(asked) < fewest || !most(asked, answersRightly) || slices.ContainsFunc(v.Answered, func(s *history.Sample) bool { return !s.Asked.StopStrings && !s.Asked.HitCap(s.Reply) }) {
		return Diagnosis{}
	}
	return suspecting(verdicts.StopLogic).Because("the answers are right, but every reply of the run goes on until max_tokens")
}

// saysSomething is false for a reply that is too short to be told from a wall.
func saysSomething(s *history.Sample) bool {
	const longestUnit = 4
	distinct := map[rune]bool{}
	for _, r := range s.Reply.Reasoning + s.Reply.Content {
		distinct[r] = true
	}
	return len(distinct) > longestUnit || replies.MakesCall(s)
}
