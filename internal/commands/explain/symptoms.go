package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

func likely(stage Stage, format string, args ...any) Cause {
	return Cause{Stage: stage, Reason: fmt.Sprintf(format, args...)}
}

func confirmed(stage Stage, format string, args ...any) Cause {
	return Cause{Stage: stage, Confirmed: true, Reason: fmt.Sprintf(format, args...)}
}

// promises are the checks that hold whatever the model says, so that their failure points to a stage by itself.
var promises = []struct {
	oracle string
	cause  Cause
}{
	{"no-cross-talk", confirmed(Cache, "a reply holds what only another request's keys and values could give")},
	{"stop-strings", confirmed(StopLogic, "the reply is not its own text cut at the stop string")},
	{"token-cap", confirmed(StopLogic, "the reply does not keep to max_tokens")},
	{"sampler-settings", likely(Sampler, "a setting does not have its effect")},
	{"fits-schema", likely(Sampler, "the grammar did not hold the tokens to the format")},
	{"tool-choice", likely(Sampler, "nothing held the tokens to the tool choice")},
	{"intact-text", likely(Tokenizer, "characters are broken where tokens are turned into text")},
	{"framing", likely(Parser, "the reply is put together wrongly")},
	{"finish-reason", likely(StopLogic, "the reason for ending does not fit the reply")},
	{"ordinary-client", likely(Parser, "the reply is put together wrongly")},
	{"same-streamed", likely(Parser, "streamed and unstreamed replies make different things of the model's output")},
	{"sound-logprobs", likely(Sampler, "the logprobs are not those of the tokens that were chosen")},
}

// aboutTokens are the checks that fail when the model is made to say something else.
var aboutTokens = []string{
	"fidelity", "deterministic", "stops-at-eos", "no-leak", "no-degeneration", "no-flat-logits",
	"known-answer", "tool-calls", "tool-agreement", "same-prefill", "fits-distribution", "whole-prompt", "steady-drafts",
}

// fromChecks is the cause if the tokens are the model's own, or if nothing is known of them.
func fromChecks(f failure) Cause {
	for _, promise := range promises {
		if f.by(promise.oracle) {
			return promise.cause
		}
	}
	switch {
	case f.by("same-prompt"):
		return fromCounts(f)
	case f.by("whole-prompt"):
		return confirmed(Template, "the server's own count shows that it cut the prompt")
	case f.by("usage") && slices.ContainsFunc(f.exhibits(), func(s *history.Sample) bool { return len(twins(f, s)) > 0 }):
		return likely(Cache, "the counts change when a prompt is sent again")
	case f.by("usage"):
		return likely(Parser, "the counts in the reply do not add up")
	case f.by("stops-at-eos"):
		return likely(StopLogic, "the reply does not end where the turn does")
	case f.by("no-leak", "tool-calls", "tool-agreement"):
		return likely(Parser, "the model's markup is not turned into the right fields")
	case f.by("fits-distribution"):
		return likely(Sampler, "each token is one that the model allows, but they are not drawn in its proportions")
	case f.by("deterministic", "same-prefill"):
		return likely(Cache, "the same request gets different replies")
	}
	return likely(Unknown, "nothing in the replies points to a stage")
}

// fromCounts tells a count that goes wrong with the text from one that goes wrong with the shape of the conversation.
func fromCounts(f failure) Cause {
	shape := func(s *history.Sample) (roles string) {
		for _, message := range s.Asked.Messages {
			roles += message.Role + " "
		}
		return roles + s.Asked.Tools
	}
	offset := func(s *history.Sample) int {
		if s.Reply.Usage == nil {
			return 0
		}
		return s.Reply.Usage.PromptTokens - s.PromptTokens
	}
	for _, wrong := range f.exhibits() {
		if wrong.PromptTokens > 0 && slices.ContainsFunc(f.Samples, func(s *history.Sample) bool { return shape(s) == shape(wrong) && offset(s) != offset(wrong) }) {
			return likely(Tokenizer, "among conversations of one shape, the count is wrong only for some texts")
		}
	}
	return likely(Template, "the count is wrong for some shapes of conversation, whatever their text")
}

// twins returns the other replies to the same greedy request, in the same streaming mode.
func twins(f failure, of *history.Sample) []*history.Sample {
	return slices.DeleteFunc(slices.Clone(f.Samples), func(s *history.Sample) bool {
		return s == of || !s.Asked.Greedy() || !s.Reply.Answered || s.Asked.Stream != of.Asked.Stream ||
			string(history.Essentials(s.Request)) != string(history.Essentials(of.Request))
	})
}

// isWall reports whether a reply is one short piece of text over and over, as NaN logits make it.
func isWall(s *history.Sample) bool {
	const shortest, longestUnit = 8, 4
	text := s.Reply.Reasoning + s.Reply.Content
	for size := 1; size <= longestUnit && len(text) >= shortest*size; size++ {
		if strings.Trim(strings.ReplaceAll(text, text[:size], ""), " \n") == "" {
			return true
		}
	}
	return false
}

// fromDamage is the cause if the logits are not numbers at all, which no hypothesis is needed for.
func fromDamage(f failure) (Cause, bool) {
	switch {
	case f.Inspection != nil && f.Inspection.Damage.Count > 0:
		return confirmed(Weights, "the files are damaged: %s", f.Inspection.Damage.First[0].Text), true
	case !f.by("no-flat-logits") && !slices.ContainsFunc(f.exhibits(), isWall):
		return Cause{}, false
	case !f.everSound && !slices.ContainsFunc(f.Samples, func(s *history.Sample) bool { return !isWall(s) && len(s.Reply.Reasoning+s.Reply.Content) > 0 }):
		return likely(Weights, "the logits are flat or not numbers from the first request on, as with a NaN among the weights that were loaded"), true
	}
	return likely(ForwardPass, "the logits are flat or not numbers, but not in every request, so the weights are sound and something overflows"), true
}
