package oracles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// finishReason checks the reason that a reply gives for ending against its body, its count and its token limit.
type finishReason struct{}

func (*finishReason) Judge(v *view.Case) Result {
	var found verdicts.Findings
	for _, s := range v.Answered {
		for _, choice := range replies.Choices(s) {
			found.Add(s, cmp.Or(wrongStopReason(s), contradiction(v, s, choice)))
		}
	}
	findUnnamedStopSequences(&found, v.Answered)
	checked := slices.ContainsFunc(v.Answered, func(s *history.Sample) bool { return s.Reply.Usage != nil || len(s.Reply.ToolCalls) > 0 })
	for _, group := range samples.GroupBy(samples.Filter(v.Answered, samples.IsGreedy), samples.KeyWithout(samples.MaxTokensFields...)) {
		checked = checked || slices.ContainsFunc(group, func(s *history.Sample) bool { return s.Asked.Cap != group[0].Asked.Cap })
		findCutsCalledStops(&found, group)
		findCutsCalledCalls(&found, group)
	}
	if found.Any() {
		return found.Failure(v.Answered)
	}
	var reasons []string
	for _, group := range samples.GroupBy(v.Answered, func(s *history.Sample) string { return s.Reply.FinishReason }) {
		reasons = append(reasons, fmt.Sprintf("%d %.20s", len(group), group[0].Reply.FinishReason))
	}
	if reasons == nil {
		return Inconclusive.Because("there is no reply to look at")
	}
	if !checked {
		return Inconclusive.Because("the server gives no usage to hold its finish reasons against; send one greedy request with several max_tokens")
	}
	return Pass.Because("every finish reason fits its reply: %s", words.List(reasons, "and"))
}

const cutCall = "the finish reason is tool_calls, and max_tokens cut the call short"

// findCutsCalledCalls has the other mode tell that the token limit was reached, where a reply has no usage to tell it by.
func findCutsCalledCalls(found *verdicts.Findings, group []*history.Sample) {
	for _, s := range group {
		i := slices.IndexFunc(group, func(o *history.Sample) bool { return o.Asked.Cap == s.Asked.Cap && o.Reply.FinishReason == "length" })
		if i >= 0 && s.Reply.Usage == nil && s.Reply.FinishReason == "tool_calls" && replies.EndsInsideCall(s, s.Reply) {
			found.Add(s, cutCall, Fact{Label: "with the same max_tokens", Text: words.Reply(group[i].Reply)})
		}
	}
}

func contradiction(v *view.Case, s *history.Sample, choice wire.Reply) string {
	// Servers clamp large token limits, and keep some of the context back. Neither explains so short a reply.
	const belowAnyClamp, smallestContext, reserve = 128, 512, 16
	usage := choice.Usage
	switch choice.FinishReason {
	case "tool_calls":
		if len(choice.ToolCalls) == 0 {
			return endingOf(s) + ", and there is no call"
		}
		if s.Asked.Choices == 1 && s.Asked.HitCap(choice) && replies.EndsInsideCall(s, choice) {
			return cutCall
		}
	case "abort", "error":
		if !s.HangUp {
			return "the finish reason is " + choice.FinishReason + ", so the server gave the reply up"
		}
	case "length":
		context := cmp.Or(v.Target.Declared.ContextLength, v.Target.ContextLength, smallestContext)
		if usage != nil && usage.CompletionTokens+1 < min(cmp.Or(s.Asked.Cap, belowAnyClamp), belowAnyClamp) &&
			max(usage.PromptTokens, s.PromptTokens)+usage.CompletionTokens+reserve < context {
			return fmt.Sprintf("the finish reason is length after %d tokens, short of max_tokens and of the context", usage.CompletionTokens)
		}
		// A token is at least a byte, which bounds both counts where nothing can have been hidden.
		const markup, template = 8, 256
		if seen, whole := v.WrittenBytes(choice); usage == nil && !v.Implicit && whole && s.Asked.Tools == "" && !s.Asked.KeepsMarkers && choice.Content != "" &&
			seen+markup < min(s.Asked.Cap, belowAnyClamp) && template+len(s.Asked.Text())+seen < context {
			return fmt.Sprintf("the finish reason is length after %d bytes, short of max_tokens and of the context", seen)
		}
	}
	return ""
}

// findCutsCalledStops looks for replies that claim to be whole where a higher token limit got more of the same text.
// One may be an end of turn at a near tie, but that falls at one place only.
func findCutsCalledStops(found *verdicts.Findings, group []*history.Sample) {
	longest := slices.MaxFunc(group, func(a, b *history.Sample) int { return len(replies.Text(a.Reply)) - len(replies.Text(b.Reply)) })
	whole := replies.Text(longest.Reply)
	cut := samples.Filter(group, func(s *history.Sample) bool {
		text := replies.Text(s.Reply)
		lower := s.Asked.Cap > 0 && (longest.Asked.Cap == 0 || s.Asked.Cap < longest.Asked.Cap)
		return s.Reply.FinishReason == "stop" && lower && len(text) < len(whole) && strings.HasPrefix(whole, text)
	})
	for _, s := range cut {
		// Had it ended by itself in the other mode, it would not say length there.
		otherMode := slices.ContainsFunc(group, func(o *history.Sample) bool {
			return o.Asked.Cap == s.Asked.Cap && o.Reply.FinishReason == "length" && replies.Text(o.Reply) == replies.Text(s.Reply)
		})
		if otherMode || len(samples.Distinct(cut)) > 1 {
			found.Add(s, endingOf(s)+" where max_tokens cut the reply", Fact{Label: "with a higher max_tokens", Text: words.Reply(longest.Reply)})
		}
	}
}

// endingOf says how a reply ended, in the words of its API.
func endingOf(s *history.Sample) string {
	switch s.Response.API {
	case wire.Responses:
		return "the status is " + s.Reply.StopReason
	case wire.Messages:
		return "the stop_reason is " + s.Reply.StopReason
	}
	return "the finish reason is " + s.Reply.FinishReason
}

// wrongStopReason has the rules of Messages, whose clients run tools only at tool_use.
func wrongStopReason(s *history.Sample) string {
	asked := func(stop gjson.Result) bool { return stop.Str == s.Reply.StopSequence }
	switch reason := s.Reply.StopReason; {
	case reason == "end_turn" && replies.MakesCall(s):
		return "the stop_reason is end_turn, and the reply calls a tool"
	case reason == "end_turn" && s.Reply.StopSequence != "":
		return "the stop_reason is end_turn, and the reply names a stop_sequence"
	case reason == "stop_sequence" && !slices.ContainsFunc(samples.Field(s, "stop").Array(), asked):
		return "the stop_reason is stop_sequence, and the reply names none of the request's"
	}
	return ""
}

// findUnnamedStopSequences looks for replies that end just where the same request, without stop strings, went on with one.
func findUnnamedStopSequences(found *verdicts.Findings, answered []*history.Sample) {
	for _, p := range samples.Pairs(samples.Filter(answered, samples.IsGreedy), func(s *history.Sample) bool { return s.Asked.StopStrings }, "stop") {
		if p.Plain == nil || p.Using.Reply.StopReason != "end_turn" {
			continue
		}
		for _, stop := range samples.Field(p.Using, "stop").Array() {
			if before, _, cut := strings.Cut(p.Plain.Reply.Content, stop.Str); cut && strings.TrimSpace(before) == strings.TrimSpace(p.Using.Reply.Content) {
				found.Add(p.Using, "the stop_reason is end_turn where a stop sequence ended the reply", Fact{Label: "without stop_sequences", Text: words.Reply(p.Plain.Reply)})
			}
		}
	}
}
