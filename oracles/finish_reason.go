package oracles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// finishReason checks the reason that a reply gives for ending against its body, its count, its cap and its siblings.
type finishReason struct{}

func (*finishReason) judge(q *inquiry) Result {
	var found findings
	for _, s := range q.answered {
		for _, choice := range choicesOf(s) {
			found.add(s, contradiction(q, s, choice))
		}
	}
	checked := slices.ContainsFunc(q.answered, func(s *history.Sample) bool { return s.Reply.Usage != nil || len(s.Reply.ToolCalls) > 0 })
	for _, group := range groupBy(those(q.answered, isGreedy), apartFrom(capFields...)) {
		checked = checked || slices.ContainsFunc(group, func(s *history.Sample) bool { return s.Asked.Cap != group[0].Asked.Cap })
		findCutsCalledStops(&found, group)
		findCutsCalledCalls(&found, group)
	}
	if found.any() {
		return found.failure(q.answered)
	}
	var reasons []string
	for _, group := range groupBy(q.answered, func(s *history.Sample) string { return s.Reply.FinishReason }) {
		reasons = append(reasons, fmt.Sprintf("%d %.20s", len(group), group[0].Reply.FinishReason))
	}
	if reasons == nil {
		return verdictf(Inconclusive, "there is no reply to look at")
	}
	if !checked {
		return verdictf(Inconclusive, "the server gives no usage to hold its finish reasons against; send one greedy request with several max_tokens")
	}
	return verdictf(Pass, "every finish reason fits its reply: %s", inWords(reasons, "and"))
}

const cutCall = "the finish reason is tool_calls, and the cap cut the call short"

// endsInsideCall counts a call that has only its name, if the tool cannot do without arguments.
func endsInsideCall(s *history.Sample, choice wire.Reply) bool {
	if len(choice.ToolCalls) == 0 {
		return false
	}
	last := choice.ToolCalls[len(choice.ToolCalls)-1]
	if strings.TrimSpace(last.Arguments) != "" {
		return !isObject(last.Arguments)
	}
	return slices.Contains(toolNames(s.Asked.Tools), last.Name) && schemas{}.violation(s.Asked.Tools, history.Call{Name: last.Name}) != ""
}

// findCutsCalledCalls has the other mode tell that the cap was reached, where a reply has no usage to tell it by.
func findCutsCalledCalls(found *findings, group []*history.Sample) {
	for _, s := range group {
		i := slices.IndexFunc(group, func(o *history.Sample) bool { return o.Asked.Cap == s.Asked.Cap && o.Reply.FinishReason == "length" })
		if i >= 0 && s.Reply.Usage == nil && s.Reply.FinishReason == "tool_calls" && endsInsideCall(s, s.Reply) {
			found.add(s, cutCall, Fact{"with the same cap", describeReply(group[i].Reply)})
		}
	}
}

func contradiction(q *inquiry, s *history.Sample, choice wire.Reply) string {
	// Servers clamp large caps, and keep some of the context back. Neither explains so short a reply.
	const belowAnyClamp, smallestContext, reserve = 128, 512, 16
	usage := choice.Usage
	switch choice.FinishReason {
	case "tool_calls":
		if len(choice.ToolCalls) == 0 {
			return "the finish reason is tool_calls, and there is no call"
		}
		if s.Asked.Choices == 1 && s.Asked.HitCap(choice) && endsInsideCall(s, choice) {
			return cutCall
		}
	case "abort", "error":
		if !s.HangUp {
			return "the finish reason is " + choice.FinishReason + ", so the server gave the reply up"
		}
	case "length":
		context := cmp.Or(q.Target.Declared.ContextLength, q.Target.ContextLength, smallestContext)
		if usage != nil && usage.CompletionTokens+1 < min(cmp.Or(s.Asked.Cap, belowAnyClamp), belowAnyClamp) &&
			max(usage.PromptTokens, s.PromptTokens)+usage.CompletionTokens+reserve < context {
			return fmt.Sprintf("the finish reason is length after %d tokens, short of the cap and of the context", usage.CompletionTokens)
		}
		// A token is at least a byte, which bounds both counts where nothing can have been hidden.
		const markup, template = 8, 256
		if seen, whole := writtenBytes(q, choice); usage == nil && !q.unasked && whole && s.Asked.Tools == "" && !s.Asked.KeepsMarkers && choice.Content != "" &&
			seen+markup < min(s.Asked.Cap, belowAnyClamp) && template+len(s.Asked.Text())+seen < context {
			return fmt.Sprintf("the finish reason is length after %d bytes, short of the cap and of the context", seen)
		}
	}
	return ""
}

// findCutsCalledStops looks for replies that claim to be whole where a higher cap got more of the same text.
// One may be an end of turn at a near tie, but that falls at one place only.
func findCutsCalledStops(found *findings, group []*history.Sample) {
	longest := slices.MaxFunc(group, func(a, b *history.Sample) int { return len(wording(a.Reply)) - len(wording(b.Reply)) })
	whole := wording(longest.Reply)
	cut := those(group, func(s *history.Sample) bool {
		text := wording(s.Reply)
		lower := s.Asked.Cap > 0 && (longest.Asked.Cap == 0 || s.Asked.Cap < longest.Asked.Cap)
		return s.Reply.FinishReason == "stop" && lower && len(text) < len(whole) && strings.HasPrefix(whole, text)
	})
	for _, s := range cut {
		// Had it ended by itself in the other mode, it would not say length there.
		otherMode := slices.ContainsFunc(group, func(o *history.Sample) bool {
			return o.Asked.Cap == s.Asked.Cap && o.Reply.FinishReason == "length" && wording(o.Reply) == wording(s.Reply)
		})
		if otherMode || len(distinctReplies(cut)) > 1 {
			found.add(s, "the finish reason is stop where the cap cut the reply", Fact{"with a higher cap", describeReply(longest.Reply)})
		}
	}
}
