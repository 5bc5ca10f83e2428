// Package view is how an oracle reads a case, and asks for the evidence that the history lacks.
package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
)

// Case is one oracle's view of a case. It notes the evidence that the oracle reaches for and
// does not find, so that the reference is put to work only when a verdict hangs on it.
type Case struct {
	*history.Case
	// Answered are the samples with a reply to judge.
	Answered []*history.Sample
	// Implicit is set when the case does not name the check, which then looks for faults and not for proof of their absence.
	Implicit bool
	Needs    Needs
	Basis    verdicts.Basis
	Noise    *grading.NoiseFloor
	// LackedReply is set once the oracle has asked for the own reply of a reference that only scores.
	LackedReply bool
}

// Of returns a fresh view of a case.
func Of(c *history.Case) *Case {
	return &Case{Case: c, Basis: verdicts.OnText, Answered: samples.Filter(c.Samples, func(s *history.Sample) bool { return replies.Answered(s) && s.Resizes == 0 })}
}

// RestsOn records that the verdict rests on this kind of evidence, or better.
func (v *Case) RestsOn(basis verdicts.Basis) {
	order := []verdicts.Basis{verdicts.OnText, verdicts.OnUsage, verdicts.OnLogprobs, verdicts.OnReference}
	if slices.Index(order, basis) > slices.Index(order, v.Basis) {
		v.Basis = basis
	}
}

// SameWeights reports whether there is a reference that the target can be held to token by token.
func (v *Case) SameWeights() bool {
	theirs := v.Target.Precision
	if v.Target.Declared.Quantization != "" && v.HasEngine() { // The control then rounds the weights too.
		theirs = history.Precision{Parameters: theirs.Parameters}
	}
	return v.Reference != nil && !v.Reference.Precision.Differs(theirs) && v.StaleBaseline() == ""
}

// HasEngine reports whether the reference is the bundled engine, which alone knows the model's tokenizer and template.
func (v *Case) HasEngine() bool { return v.Reference != nil && v.Reference.Server == nil }

// ReferenceAnswers reports whether there is a reference that has replies of its own.
func (v *Case) ReferenceAnswers() bool { return v.Reference != nil && !v.Reference.OnlyScores }

// ReferenceCount is the length of a prompt as the reference has it, or 0.
func (v *Case) ReferenceCount(s *history.Sample) int {
	if v.HasEngine() {
		return s.PromptTokens
	}
	if theirs := v.ReferenceReply(s); theirs != nil && theirs.Usage != nil && v.StaleBaseline() == "" {
		return theirs.Usage.PromptTokens
	}
	return 0
}

// SameInput reports whether the reference also computes on the prompt that the target had, as far as shows.
func (v *Case) SameInput(s *history.Sample) bool {
	if !v.SameWeights() || v.MayCompress(s) {
		return false
	}
	if !s.Asked.RendersFreely() || s.Reply.Usage == nil {
		return true
	}
	theirs := v.ReferenceCount(s)
	return theirs == s.Reply.Usage.PromptTokens || theirs == 0 && !v.HasEngine()
}

// MayCompress reports whether the user has accepted that the target drops part of this prompt.
func (v *Case) MayCompress(s *history.Sample) bool {
	threshold := v.Target.Declared.CompressionThreshold
	return threshold > 0 && v.PromptSize(s) > threshold
}

// PromptSize is the best count of what was sent: the reference's, or the server's unless it seems to have cut the prompt.
func (v *Case) PromptSize(s *history.Sample) int {
	const leastShare = 0.8
	ours := cmp.Or(s.PromptTokens, s.PaddedTo)
	if usage := s.Reply.Usage; usage != nil && (!v.HasEngine() || s.PromptTokens == 0) && float64(usage.PromptTokens) > leastShare*float64(ours) {
		return usage.PromptTokens
	}
	return ours
}

// SkipCompressed is the verdict of a check that needs whole prompts, and has none.
func (v *Case) SkipCompressed() verdicts.Result {
	return verdicts.Skip(history.FeatureLongPrompts, "the prompts are above the declared compression threshold of %d tokens", v.Target.Declared.CompressionThreshold)
}

// OtherWeightsRemedy is the advice for a server whose weights are not the reference's.
const OtherWeightsRemedy = "give the reference the server's own file, or --declare quantization=int8, fp8 or int4 if it quantizes on load"

// Needs is the evidence that oracles ask for. Exchanges are given by their numbers.
type Needs struct {
	// Round asks for the case's steps again, on fresh values.
	Round bool
	// Replays asks the reference to score these exchanges' replies.
	Replays []int
	// Nudges asks it to fill in these.
	Nudges []history.Nudge
	// ReferenceReplies asks the reference to answer these exchanges' requests.
	ReferenceReplies []int
	// Guesses asks the reference's MTP head to guess the tokens of these exchanges' replies.
	Guesses []int
	// Rescores asks the target itself to score these exchanges' tokens.
	Rescores []int
	// Shifts asks for these exchanges again with their prompts shifted, from the target and a reference server.
	Shifts []int
	// Traces asks the target to name the tokens with which a puppet answers these exchanges' requests.
	Traces []int
	// Resize, if set, asks for one request again at another length.
	Resize *Resize
}

// Resize names an exchange, and the number of tokens to pad its prompt to.
type Resize struct{ Exchange, Tokens int }

// FromReference reports whether anything is asked of the reference.
func (n Needs) FromReference() bool {
	return len(n.Replays)+len(n.Nudges)+len(n.ReferenceReplies)+len(n.Guesses) > 0
}

// MayStraddleMidnight reports whether the same request may have made two prompts, as the template prints the date and
// a day ended somewhere between them. Every time zone's midnight is a quarter hour of UTC.
func (v *Case) MayStraddleMidnight(a, b *history.Sample) bool {
	const zoneStep, clockError = 15 * time.Minute, time.Second
	if v.HasEngine() && !a.Dated || a.Response.Started.IsZero() {
		return false
	}
	times := []time.Time{a.Response.Started, b.Response.Started, a.Response.Started.Add(a.Response.Elapsed), b.Response.Started.Add(b.Response.Elapsed)}
	first, last := slices.MinFunc(times, time.Time.Compare).Add(-clockError), slices.MaxFunc(times, time.Time.Compare).Add(clockError)
	return last.Truncate(zoneStep).After(first)
}

// HasCheck reports whether a case names any of these checks.
func HasCheck(c *history.Case, names ...string) bool {
	return slices.ContainsFunc(c.Plan.Checks, func(check history.Check) bool { return slices.Contains(names, check.Name) })
}

// WrittenBytes bounds the size of what the model wrote for a reply, unless the server may hide its reasoning.
func (v *Case) WrittenBytes(reply wire.Reply) (bytes int, whole bool) {
	// What a server may take out around the reasoning, and around each call.
	const markup = 100
	bytes = len(reply.Content)
	if reply.Reasoning != "" {
		bytes += markup + len(reply.Reasoning)
	}
	for _, call := range reply.ToolCalls {
		bytes += markup + len(call.Name) + 2*len(call.Arguments) // The server may have taken out its spaces too.
	}
	shown := reply.Reasoning != "" || reply.InlineReasoning != "" && !reply.StillReasoning
	return bytes, shown || !reply.Reasoned() && !v.Target.Reasons
}
