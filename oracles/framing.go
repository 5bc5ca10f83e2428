package oracles

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// framing holds replies to the protocol: their chunks or events, their choices, and the envelopes of their tool calls.
type framing struct{}

func (*framing) Judge(v *view.Case) Result {
	var found verdicts.Findings
	for _, s := range v.Answered {
		found.Add(s, misframed(s), verdicts.BodyFacts(s)...)
	}
	for _, group := range samples.GroupBy(samples.Filter(v.Answered, isNearlyGreedy), samples.KeyWithout("n")) {
		findEmptyChoices(&found, group)
	}
	asksSeveral := func(s *history.Sample) bool { return s.Asked.Choices > 1 }
	several := samples.Filter(v.Answered, asksSeveral)
	switch {
	case found.Any():
		return found.Failure(v.Answered)
	case len(v.Answered) == 0:
		return Inconclusive.Because("there is no reply to look at")
	case len(several) == 0 && slices.ContainsFunc(v.Samples, asksSeveral):
		return verdicts.Skip(history.FeatureRequest, "the server serves no request for several choices")
	case !v.Implicit && !slices.ContainsFunc(v.Answered, replies.MakesCall) && slices.ContainsFunc(v.Answered, expectsCall):
		return withoutCallsToFrame(v)
	case len(several) > 0:
		return Pass.Because("%s well framed, %d with several choices", words.Replies(len(v.Answered)), len(several))
	}
	var omissions []string
	for _, s := range v.Answered {
		omissions = append(omissions, s.Reply.Omissions...)
	}
	return Pass.Because("%s well framed", words.Replies(len(v.Answered))).
		Noting(omissions != nil, "harmless: %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(omissions))), "; "))
}

// isNearlyGreedy includes the temperatures that stand in for 0 where a server refuses that.
func isNearlyGreedy(s *history.Sample) bool { return s.Asked.Temperature <= 0.01 }

func expectsCall(s *history.Sample) bool { return len(s.Calls) > 0 }

// withoutCallsToFrame is the verdict on replies that were to hold calls, of which none does.
func withoutCallsToFrame(v *view.Case) Result {
	for _, s := range samples.Filter(v.Answered, expectsCall) {
		if theirs := v.ReferenceReply(s); theirs == nil || len(theirs.ToolCalls) > 0 {
			v.AskForAnotherTry(samples.Filter(v.Answered, expectsCall))
			return Inconclusive.Because("no reply has a tool call whose framing could be checked; tool-calls would tell whose fault that is")
		}
	}
	return verdicts.Skip(history.FeatureSkill, "the model makes no call whose framing could be checked, on the reference either")
}

func misframed(s *history.Sample) string {
	choices := replies.Choices(s)
	switch {
	case s.Asked.Stream != s.Reply.Streamed:
		return map[bool]string{true: "a stream answers a request for a whole reply", false: "a whole reply answers a request for a stream"}[s.Reply.Streamed]
	case !utf8.Valid(s.Response.Body):
		return "the reply is not valid UTF-8"
	case len(choices) != min(s.Asked.Choices, wire.MaxChoices):
		return fmt.Sprintf("%s for a request of %d", words.Plural(len(choices), "choice", "choices"), s.Asked.Choices)
	}
	for _, choice := range choices {
		if faults := slices.Concat(choice.Defects, choice.Breaches, callFaults(choice.ToolCalls)); len(faults) > 0 {
			return strings.Join(faults, "; ")
		}
		if lacksEmptyObject(s, choice) {
			return `the arguments of a call that needs none are "" and not "{}", which a client cannot parse as JSON`
		}
	}
	return ""
}

// lacksEmptyObject leaves a call that needs arguments to tool-calls, as the model may have broken it. In Messages, a block opens with an empty object.
func lacksEmptyObject(s *history.Sample, choice wire.Reply) bool {
	mayBeCut := s.Asked.HitCap(choice) || samples.Field(s, "stop").Exists()
	return s.Response.API != wire.Messages && !mayBeCut && slices.ContainsFunc(replies.Calls(choice), func(call history.Call) bool {
		return strings.TrimSpace(call.Arguments) == "" && replies.Schemas{}.Violation(s.Asked.Tools, call) == ""
	})
}

// findEmptyChoices takes the replies to one greedy request, for any n. Their choices may part at a near tie,
// but none has a reason to be empty while another is not, unless the token limit cut what a mode holds back.
func findEmptyChoices(found *verdicts.Findings, group []*history.Sample) {
	answerable := slices.ContainsFunc(group, replies.HasOutput)
	for _, s := range group {
		switch {
		case s.Asked.Choices == 1 || !slices.ContainsFunc(replies.Choices(s), replies.IsBlank):
		case replies.HasOutput(s):
			found.Add(s, "a choice is empty where another is not", verdicts.BodyFacts(s)...)
		case answerable && s.Reply.FinishReason != "length":
			found.Add(s, "every choice is empty where the same request otherwise gets a reply", verdicts.BodyFacts(s)...)
		}
	}
}

func callFaults(calls []wire.ToolCall) []string {
	for i, call := range calls {
		switch {
		case call.Name == "":
			return []string{"a tool call has no name"}
		case call.ID == "":
			return []string{"a tool call has no id"}
		case slices.ContainsFunc(calls[:i], func(other wire.ToolCall) bool { return other.ID == call.ID }):
			return []string{"two tool calls share an id"}
		case call.Index != i:
			return []string{"the indexes of the tool calls do not count from 0"}
		}
	}
	return nil
}
