package oracles

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// framing holds replies to the protocol: their chunks, their choices, and the envelopes of their tool calls.
type framing struct{}

func (*framing) judge(q *inquiry) Result {
	var found findings
	for _, s := range q.answered {
		found.add(s, misframed(s), bodyFacts(s)...)
	}
	for _, group := range groupBy(those(q.answered, isNearlyGreedy), apartFrom("n")) {
		findEmptyChoices(&found, group)
	}
	asksSeveral := func(s *history.Sample) bool { return s.Asked.Choices > 1 }
	several := those(q.answered, asksSeveral)
	switch {
	case found.any():
		return found.failure(q.answered)
	case len(q.answered) == 0:
		return verdictf(Inconclusive, "there is no reply to look at")
	case len(several) == 0 && slices.ContainsFunc(q.Samples, asksSeveral):
		return skippedf(history.FeatureRequest, "the server serves no request for several choices")
	case !q.unasked && !slices.ContainsFunc(q.answered, makesCall) && slices.ContainsFunc(q.answered, expectsCall):
		return withoutCallsToFrame(q)
	case len(several) > 0:
		return verdictf(Pass, "%s well framed, %d with several choices", replies(len(q.answered)), len(several))
	}
	return verdictf(Pass, "%s well framed", replies(len(q.answered)))
}

// isNearlyGreedy includes the temperatures that stand in for 0 where a server refuses that.
func isNearlyGreedy(s *history.Sample) bool { return s.Asked.Temperature <= 0.01 }

func expectsCall(s *history.Sample) bool { return len(s.Calls) > 0 }

func makesCall(s *history.Sample) bool { return len(s.Reply.ToolCalls) > 0 }

// withoutCallsToFrame is the verdict on replies that were to hold calls, of which none does.
func withoutCallsToFrame(q *inquiry) Result {
	for _, s := range those(q.answered, expectsCall) {
		if theirs := q.referenceReply(s); theirs == nil || len(theirs.ToolCalls) > 0 {
			q.needs.Round = true
			return verdictf(Inconclusive, "no reply has a tool call whose framing could be checked; tool-calls would tell whose fault that is")
		}
	}
	return skippedf(history.FeatureSkill, "the model makes no call whose framing could be checked, on the reference either")
}

func choicesOf(s *history.Sample) []wire.Reply {
	return append([]wire.Reply{s.Reply}, s.Reply.Others...)
}

func misframed(s *history.Sample) string {
	choices := choicesOf(s)
	switch {
	case s.Asked.Stream != s.Reply.Streamed:
		return map[bool]string{true: "a stream answers a request for a whole reply", false: "a whole reply answers a request for a stream"}[s.Reply.Streamed]
	case !utf8.Valid(s.Response.Body):
		return "the reply is not valid UTF-8"
	case len(choices) != min(s.Asked.Choices, wire.MaxChoices):
		return fmt.Sprintf("%s for a request of %d", plural(len(choices), "choice", "choices"), s.Asked.Choices)
	}
	for _, choice := range choices {
		if faults := slices.Concat(choice.Defects, choice.Breaches, callFaults(choice.ToolCalls)); len(faults) > 0 {
			return strings.Join(faults, "; ")
		}
	}
	return ""
}

func isBlank(reply wire.Reply) bool { return len(channels(reply)) == 0 }

func saysSomething(s *history.Sample) bool {
	return slices.ContainsFunc(choicesOf(s), func(choice wire.Reply) bool { return !isBlank(choice) })
}

// findEmptyChoices takes the replies to one greedy request, for any n. Their choices may part at a near tie,
// but none has a reason to be empty while another is not, unless the cap cut what a mode holds back.
func findEmptyChoices(found *findings, group []*history.Sample) {
	answerable := slices.ContainsFunc(group, saysSomething)
	for _, s := range group {
		switch {
		case s.Asked.Choices == 1 || !slices.ContainsFunc(choicesOf(s), isBlank):
		case saysSomething(s):
			found.add(s, "a choice is empty where another is not", bodyFacts(s)...)
		case answerable && s.Reply.FinishReason != "length":
			found.add(s, "every choice is empty where the same request otherwise gets a reply", bodyFacts(s)...)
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
