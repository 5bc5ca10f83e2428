package judge

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// Outcome is how one request fared by itself, for plots. A verdict also weighs whose fault a miss is.
type Outcome struct {
	*history.Sample
	// PromptTokens is the best count of the prompt, or 0.
	PromptTokens int
	// Right counts only if Known is set: there is a right answer, a replay or the reference's reply to go by.
	Right, Known bool
	// Stray is the index in the replay of the first token that rounding cannot explain, or -1.
	Stray int
}

// Outcomes returns an Outcome for each of a case's samples.
func Outcomes(c *history.Case) []Outcome {
	replayed := *c
	replayed.Samples = samples.Filter(c.Samples, func(s *history.Sample) bool {
		return c.Reference != nil && s.Replay != nil && len(s.Replay.Positions) > 0
	})
	fits := map[*history.Sample]grading.Fit{}
	if len(replayed.Samples) > 0 {
		for i, fit := range grading.MeasureFits(&replayed) {
			fits[replayed.Samples[i]] = fit
		}
	}
	v := view.Of(c)
	var outcomes []Outcome
	for _, s := range c.Samples {
		o := Outcome{Sample: s, PromptTokens: v.PromptSize(s), Known: true, Stray: -1}
		fit, hasFit := fits[s]
		if fit.Stray != nil {
			o.Stray = slices.IndexFunc(s.Replay.Positions, func(p history.Position) bool {
				return p.Emitted.ID == fit.Stray.Emitted.ID && p.Emitted.Logprob == fit.Stray.Emitted.Logprob
			})
		}
		switch {
		case !replies.Answered(s):
			o.Known = !s.Abandoned && !s.Invalid && !s.Optional && !s.Response.Refused()
		case s.Checkable():
			o.Right = replies.IsRight(s, s.Reply)
		case hasFit:
			o.Right = fit.WithinNoise() || fit.InDoubt
		case s.Asked.Tools != "" && s.ReferenceReply != nil && s.ReferenceReply.Answered:
			o.Right = (len(s.Reply.ToolCalls) > 0) == (len(s.ReferenceReply.ToolCalls) > 0)
		default:
			o.Known = false
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}
