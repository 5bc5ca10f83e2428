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

// toolChoice holds replies to tool_choice and parallel_tool_calls. No model is an excuse: a server that cannot enforce them must refuse.
type toolChoice struct{}

func (*toolChoice) Judge(v *view.Case) Result {
	restricts := func(s *history.Sample) bool {
		return s.Asked.Tools != "" && (s.Asked.ToolChoice != "auto" || oneCallOnly(s))
	}
	pairs := samples.Pairs(samples.EachChoice(v.Answered), restricts, "tool_choice", "parallel_tool_calls", "max_tokens", "n", "temperature")
	var found verdicts.Findings
	var unfinished []Evidence
	// begun counts the unfinished replies that name a tool, as a weak model may never get to the end of its arguments.
	enforced, begun := 0, 0
	for _, p := range pairs {
		s := p.Using
		cutBeforeCall := s.Asked.HitCap(s.Reply) && len(s.Reply.ToolCalls) == 0
		switch {
		// The token limit may run out before the model has chosen whether to make a call.
		case cutBeforeCall && replies.FinalText(s.Reply) == "" && s.Reply.Reasoned():
		case cutBeforeCall && s.Asked.ForcesCall() && runsOn(p):
			found.Add(s, "no tool is called although tool_choice demands it: the reply runs on to max_tokens", Fact{Label: "without it", Text: words.Reply(p.Plain.Reply)})
		case cutBeforeCall && s.Asked.ForcesCall():
			if unfinished = append(unfinished, verdicts.EvidenceOf(s)); namesTool(s) {
				begun++
			}
		// To make no call at all does not show a limit of one.
		case s.Asked.ToolChoice == "auto" && len(s.Reply.ToolCalls) == 0:
		default:
			if found.Add(s, violation(s, s.Reply)); p.Plain != nil && pullsAway(s, p.Plain.Reply) {
				enforced++
			}
		}
	}
	if !found.Any() {
		findLostReasoning(&found, pairs)
	}
	switch {
	case found.Any():
		return found.Failure(samples.Using(pairs))
	case len(unfinished) > 0 && len(unfinished)-begun >= enforced:
		return Inconclusive.Because("%s to max_tokens before the call that tool_choice demands; a higher max_tokens would tell",
			words.Plural(len(unfinished), "reply ran", "replies ran")).Showing(unfinished...)
	case enforced == 0 && v.Reference != nil && len(pairs) > 0 && !slices.ContainsFunc(pairs, func(p samples.Pair) bool {
		if p.Plain == nil {
			return true
		}
		theirs := v.ReferenceReply(p.Plain)
		return theirs == nil || violation(p.Using, *theirs) != ""
	}):
		return verdicts.Skip(history.FeatureSkill, "the model obeys unasked, on the reference too")
	case enforced == 0:
		v.AskForAnotherTry(samples.Using(pairs))
		return Inconclusive.Because("no reply shows a restriction at work; send the request without it first, with a prompt that pulls the other way")
	}
	return Pass.Because("%s obeyed against the pull of the prompt", words.Replies(enforced)).
		Noting(len(unfinished) > 0, "%s to max_tokens before a call", words.Plural(len(unfinished), "more reply ran", "more replies ran"))
}

// findLostReasoning lets a server force a call from the first token on, but not only in some conversations.
func findLostReasoning(found *verdicts.Findings, pairs []samples.Pair) {
	shows := func(s *history.Sample) bool { return replies.Trimmed(s.Reply.Reasoning) != "" }
	// With another prompt, the model may choose otherwise.
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(p samples.Pair) bool {
		return !p.Using.Asked.ForcesCall() || p.Plain == nil || !p.Plain.Asked.Greedy() || !shows(p.Plain) || replies.PromptCount(p.Plain) != replies.PromptCount(p.Using)
	})
	for _, p := range pairs {
		i := slices.IndexFunc(pairs, func(other samples.Pair) bool {
			return other.Using.Asked.ToolChoice == p.Using.Asked.ToolChoice && shows(other.Using)
		})
		if i >= 0 && p.Using.Asked.Greedy() && !shows(p.Using) {
			found.Add(p.Using, "the reasoning is lost when tool_choice forces a call, though "+samples.StepAndVariant(pairs[i].Using)+" keeps it",
				Fact{Label: "without it", Text: words.Reply(p.Plain.Reply)})
		}
	}
}

// pullsAway reports whether the reply to the unrestricted request breaks the restriction, and not just for want of room.
func pullsAway(s *history.Sample, plain wire.Reply) bool {
	return violation(s, plain) != "" && (len(plain.ToolCalls) > 0 || replies.FinalText(plain) != "")
}

// runsOn finds a server that forbids the end of the turn and does not force the call: the reply had ample room, names no
// tool, and is several times the one with which the model ends its turn when it is free to.
func runsOn(p samples.Pair) bool {
	const ampleLimit, times = 128, 4
	text := replies.FinalText(p.Using.Reply)
	return p.Plain != nil && !p.Plain.Asked.HitCap(p.Plain.Reply) && p.Using.Asked.Cap >= ampleLimit && len(text) > times*len(replies.Text(p.Plain.Reply)) &&
		!namesTool(p.Using)
}

func namesTool(s *history.Sample) bool {
	return slices.ContainsFunc(replies.ToolNames(s.Asked.Tools), func(name string) bool { return strings.Contains(replies.FinalText(s.Reply), name) })
}

func oneCallOnly(s *history.Sample) bool {
	return samples.Field(s, "parallel_tool_calls").Type == gjson.False
}

// violation says how a reply would break the restrictions of a sample's request.
func violation(s *history.Sample, reply wire.Reply) string {
	calls := reply.ToolCalls
	switch {
	case s.Asked.ToolChoice == "none" && !s.Asked.NamedTool && len(calls) > 0:
		return "a tool is called although tool_choice is none"
	case s.Asked.ForcesCall() && len(calls) == 0:
		return "no tool is called although tool_choice demands it"
	case s.Asked.NamedTool && slices.ContainsFunc(calls, func(call wire.ToolCall) bool { return call.Name != s.Asked.ToolChoice }):
		return "another tool is called than " + words.Quote(s.Asked.ToolChoice) + ", which tool_choice names"
	case oneCallOnly(s) && len(calls) > 1:
		return "several tools are called although parallel_tool_calls is false"
	}
	return ""
}
