package oracles

import (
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

// reasoningSwitch holds a request that turns reasoning off to a reply with none, and with its answer in the content.
// A sentinel that turns it off is only evidence that the model can do without.
type reasoningSwitch struct{}

func (*reasoningSwitch) Judge(v *view.Case) Result {
	var found verdicts.Findings
	var judged []*history.Sample
	obeyed, unexplained := 0, 0
	for _, group := range samples.GroupBy(v.Answered, samples.KeyWithout("reasoning_effort", "chat_template_kwargs", "max_tokens")) {
		plain := group[0]
		if turnsReasoningOff(plain) || !reasons(v, plain.Reply) {
			continue
		}
		for _, s := range samples.Filter(group[1:], samples.IsHard) {
			judged = append(judged, s)
			without := Fact{Label: "without a switch", Text: words.Reply(plain.Reply)}
			switch off := turnsReasoningOff(s); {
			case !off && !reasons(v, s.Reply) && reasoningIsDue(v, plain, s):
				found.Add(s, "the model stops reasoning, though the request does not turn that off", without)
			case !off:
			case endsInReasoning(s, s.Reply) && !endsInReasoning(plain, plain.Reply) && !referenceReasons(v, s):
				found.Add(s, "with reasoning turned off, the answer is in the reasoning and the content is empty", without)
			case !reasons(v, s.Reply):
				obeyed++
			default:
				if why := silenceIsDue(v, s, group); why != "" {
					found.Add(s, "the model reasons, though "+switchOf(s)+" turns that off", Fact{Label: "why it counts", Text: why})
				} else {
					unexplained++
				}
			}
		}
	}
	switch {
	case found.Any():
		return found.Failure(judged)
	case obeyed > 0:
		return Pass.Because("%s without reasoning, as asked", words.Replies(obeyed)).
			Noting(unexplained > 0, "%s reasoned all the same, which may be the model's doing", words.Replies(unexplained))
	case unexplained > 0 && v.ReferenceAnswers():
		return verdicts.Skip(history.FeatureTemplate, "the model reasons despite this switch, on the reference too")
	case unexplained > 0:
		return verdicts.Skip(history.FeatureReference, "the model reasons despite this switch, which its chat template may not have; %s would tell", v.BetterReference())
	case !slices.ContainsFunc(v.Answered, func(s *history.Sample) bool { return reasons(v, s.Reply) }):
		return verdicts.Skip(history.FeatureReasoning, "the model does not reason")
	case slices.ContainsFunc(v.Samples, func(s *history.Sample) bool { return s.Response.Refused() }):
		return verdicts.Skip(history.FeatureRequest, "the server openly refuses to turn reasoning off in this way")
	}
	return Inconclusive.Because("no request that got reasoning was sent again with a switch that turns it off")
}

// switchOf names the field with which a request turns reasoning off, or is "".
func switchOf(s *history.Sample) string {
	if s.Asked.Effort == "none" {
		return "reasoning_effort"
	}
	for _, name := range []string{"enable_thinking", "thinking"} {
		if samples.Field(s, "chat_template_kwargs."+name).Type == gjson.False {
			return name
		}
	}
	return ""
}

func turnsReasoningOff(s *history.Sample) bool { return switchOf(s) != "" }

// reasons does not count the empty pair of tags with which some models say that they will not, but does count reasoning that is only hidden.
func reasons(v *view.Case, reply wire.Reply) bool {
	// A token is at least a byte. These are for the tags, and for those of each call.
	const markupTokens, callTokens = 8, 100
	thought := reply.Reasoning + reply.InlineReasoning
	for _, tags := range v.ChatFormat().ReasoningTags() {
		thought = strings.ReplaceAll(strings.ReplaceAll(thought, tags.Close, ""), tags.Open, "")
	}
	shown := len(reply.Content) + 2*len(replies.CallText(reply)) + callTokens*len(reply.ToolCalls)
	return strings.TrimSpace(thought) != "" || reply.Usage != nil && reply.FinishReason != "length" && reply.Usage.CompletionTokens > shown+markupTokens
}

func endsInReasoning(s *history.Sample, reply wire.Reply) bool {
	return !s.Asked.HitCap(reply) && strings.TrimSpace(reply.Reasoning) != "" && strings.TrimSpace(reply.Content) == "" && len(reply.ToolCalls) == 0
}

func referenceReasons(v *view.Case, s *history.Sample) bool {
	theirs := v.ReferenceReply(s)
	return theirs != nil && reasons(v, *theirs)
}

// reasoningIsDue rules out a near tie on whether to reason: it takes another prompt, or the reference.
func reasoningIsDue(v *view.Case, plain, s *history.Sample) bool {
	if v.ReferenceAnswers() {
		return referenceReasons(v, s)
	}
	return replies.PromptCount(s) > 0 && replies.PromptCount(plain) > 0 && replies.PromptCount(s) != replies.PromptCount(plain)
}

// silenceIsDue says what shows that the model can obey a request's switch, or is "". Only reasoning_effort is the API's own,
// and so must work if any does. The others are variables, which a template need not have.
func silenceIsDue(v *view.Case, s *history.Sample, group []*history.Sample) string {
	if theirs := v.ReferenceReply(s); theirs != nil && !reasons(v, *theirs) {
		return "the reference answers this request without reasoning"
	}
	for _, other := range group {
		if switchOf(s) == "reasoning_effort" && !slices.Contains([]string{"", "reasoning_effort"}, switchOf(other)) && !reasons(v, other.Reply) && replies.HasOutput(other) {
			return "the server answers it without reasoning when " + switchOf(other) + " is false"
		}
	}
	return ""
}
