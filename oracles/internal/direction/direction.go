// Package direction finds a wrong setting whose effect is smaller than rounding's. Rounding points nowhere in particular,
// and a wrong setting moves every position as the same change to the reference does.
package direction

import (
	"fmt"
	"math"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

const (
	// Replies is how many the test takes, and fewestReplies how many will do.
	Replies, fewestReplies = 16, 12
	// longestPrompt keeps nudges cheap. A setting that is wrong is wrong in short prompts too.
	longestPrompt = 400
)

// stages spare a healthy server most nudges: a setting is tried on more replies only while it has this share of the least effect.
var stages = []struct {
	replies int
	effect  float64
}{{2, 0.45}, {6, 0.7}}

// Applies reports whether the reference can be nudged.
func Applies(v *view.Case) bool { return v.HasEngine() && Settings(v.Reference) != nil }

// Usable returns the first replies that can show a direction.
func Usable(v *view.Case, replies []*grading.Reply, most int) (usable []*grading.Reply) {
	if !Applies(v) {
		return nil
	}
	for _, g := range replies {
		if len(usable) < most && WhyUnusable(v, g) == "" {
			usable = append(usable, g)
		}
	}
	return usable
}

// WhyUnusable is "" if a reply can show a direction.
func WhyUnusable(v *view.Case, g *grading.Reply) string {
	positions, ours, usage := 0, g.Sample.Replay.PromptTokens, g.Sample.Reply.Usage
	for _, at := range g.Tokens {
		if telling(at) {
			positions++
		}
	}
	switch {
	case ours > longestPrompt:
		return fmt.Sprintf("the prompts have over %d tokens", longestPrompt)
	case positions < grading.FewestPositions:
		return "too few tokens have two or more top logprobs"
	case usage != nil && usage.PromptTokens != ours && !v.Served.EstimatesCounts():
		return "the server counts the prompts otherwise than the reference"
	case !v.SameInput(g.Sample):
		return "the server's weights or prompts are not the reference's"
	}
	return ""
}

// WantsMore reports whether usable replies are too few, and come often enough to wait for.
func WantsMore(usable, prompts int) bool {
	const mostPrompts = 3 * Replies
	return usable < fewestReplies && usable*mostPrompts >= fewestReplies*prompts
}

// Test looks for a wrong setting in usable replies, and asks for the nudges that it lacks. tested is false if they are too few.
func Test(v *view.Case, replies []*grading.Reply) (_ *Finding, tested bool) {
	if len(replies) < fewestReplies {
		return nil, false
	}
	f := newFrame(replies)
	// No part of a distance is larger than the whole, so a server that hardly rounds costs no nudge.
	if whole := f.fit(f.residual)[0]; whole.whole < whole.leastEffect() {
		return nil, true
	}
	shows := false
	for i, s := range Settings(v.Reference) {
		// Each setting starts on replies of its own.
		first := i * stages[0].replies
		shows = IsWrong(v, s, slices.Concat(replies[first:], replies[:first])) || shows
	}
	if !shows || len(v.Needs.Nudges) > 0 {
		return nil, true
	}
	return f.find(v), true
}

// IsWrong tests one setting by itself. It is false while it lacks nudges, which it asks for.
func IsWrong(v *view.Case, s Setting, replies []*grading.Reply) bool {
	for _, stage := range stages {
		if !s.NeedsNudge() {
			break
		}
		if fit, known := Measure(v, s, replies[:stage.replies]); !known || math.Abs(fit.Change) < stage.effect*fit.LeastChange() {
			return false
		}
	}
	fit, known := Measure(v, s, replies)
	return known && fit.Shows() && Estimate{s, s.After(fit.Change)}.differs()
}

// Measure fits one setting alone, or asks for the nudges that it lacks.
func Measure(v *view.Case, s Setting, replies []*grading.Reply) (_ Fit, known bool) {
	f := newFrame(replies)
	direction := f.nudged(v, s, 0, s.firstNudge)
	if direction == nil {
		return Fit{}, false
	}
	return f.fit(direction)[0], true
}

// nudged returns a setting's direction by each reply's nth nudge of it. If one is missing, it asks for that at the given value, and returns nil.
func (f *frame) nudged(v *view.Case, s Setting, nth int, value func(exchange int) float64) series {
	var nudges []*history.Nudge
	for _, g := range f.replies {
		own := slices.DeleteFunc(slices.Clone(g.Sample.Nudges), func(n *history.Nudge) bool { return n.Setting != s.Name })
		switch number := g.Sample.Number; {
		case nth < len(own):
			nudges = append(nudges, own[nth])
		case s.NeedsNudge():
			v.Needs.Nudges = append(v.Needs.Nudges, history.Nudge{Exchange: number, Setting: s.Name, Value: value(number)})
		}
	}
	if len(nudges) < len(f.replies) && s.NeedsNudge() {
		return nil
	}
	return f.direction(s, nudges)
}
