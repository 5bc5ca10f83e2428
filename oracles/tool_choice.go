package oracles

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// toolChoice holds replies to tool_choice and parallel_tool_calls. No model is an excuse: a server that cannot enforce them must refuse.
type toolChoice struct{}

func (*toolChoice) judge(q *inquiry) Result {
	restricts := func(s *history.Sample) bool {
		return s.Asked.Tools != "" && (s.Asked.ToolChoice != "auto" || oneCallOnly(s))
	}
	pairs := pairUp(q.answered, restricts, "tool_choice", "parallel_tool_calls", "max_tokens")
	var found findings
	var unfinished []Evidence
	enforced := 0
	for _, p := range pairs {
		s := p.using
		cutBeforeCall := s.Asked.HitCap(s.Reply) && len(s.Reply.ToolCalls) == 0
		switch {
		// The cap may run out before the model has chosen whether to make a call.
		case cutBeforeCall && finalText(s.Reply) == "" && s.Reply.Reasoned():
		case cutBeforeCall && s.Asked.ForcesCall() && runsOn(p):
			found.add(s, "no tool is called although tool_choice demands it: the reply runs on to max_tokens", Fact{"without it", describeReply(p.plain.Reply)})
		case cutBeforeCall && s.Asked.ForcesCall():
			unfinished = append(unfinished, exhibit(s))
		// To make no call at all does not show a limit of one.
		case s.Asked.ToolChoice == "auto" && len(s.Reply.ToolCalls) == 0:
		default:
			if found.add(s, disobedience(s, s.Reply)); p.plain != nil && pullsAway(s, p.plain.Reply) {
				enforced++
			}
		}
	}
	switch {
	case found.any():
		return found.failure(users(pairs))
	case len(unfinished) > 0 && len(unfinished) >= enforced:
		return verdictf(Inconclusive, "%s to max_tokens before the call that tool_choice demands; a higher max_tokens would tell",
			plural(len(unfinished), "reply ran", "replies ran")).showing(unfinished...)
	case enforced == 0 && q.Reference != nil && len(pairs) > 0 && !slices.ContainsFunc(pairs, func(p pair) bool {
		if p.plain == nil {
			return true
		}
		theirs := q.referenceReply(p.plain)
		return theirs == nil || disobedience(p.using, *theirs) != ""
	}):
		return skippedf(history.FeatureSkill, "the model obeys unasked, on the reference too")
	case enforced == 0:
		q.needs.Round = len(pairs) > 0
		return verdictf(Inconclusive, "no reply shows a restriction at work; send the request without it first, with a prompt that pulls the other way")
	}
	return verdictf(Pass, "%s obeyed against the pull of the prompt", replies(enforced)).
		noting(len(unfinished) > 0, "%s to max_tokens before a call", plural(len(unfinished), "more reply ran", "more replies ran"))
}

// pullsAway reports whether the reply to the unrestricted request breaks the restriction, and not just for want of room.
func pullsAway(s *history.Sample, plain wire.Reply) bool {
	return disobedience(s, plain) != "" && (len(plain.ToolCalls) > 0 || finalText(plain) != "")
}

// runsOn finds a server that forbids the end of the turn and does not force the call: the reply had ample room, names no
// tool, and is several times the one with which the model ends its turn when it is free to.
func runsOn(p pair) bool {
	const ampleCap, times = 128, 4
	text := finalText(p.using.Reply)
	return p.plain != nil && !p.plain.Asked.HitCap(p.plain.Reply) && p.using.Asked.Cap >= ampleCap && len(text) > times*len(wording(p.plain.Reply)) &&
		!slices.ContainsFunc(toolNames(p.using.Asked.Tools), func(name string) bool { return strings.Contains(text, name) })
}

func oneCallOnly(s *history.Sample) bool { return field(s, "parallel_tool_calls").Type == gjson.False }

// disobedience says how a reply would break the restrictions of a sample's request.
func disobedience(s *history.Sample, reply wire.Reply) string {
	calls := reply.ToolCalls
	switch {
	case s.Asked.ToolChoice == "none" && !s.Asked.NamedTool && len(calls) > 0:
		return "a tool is called although tool_choice is none"
	case s.Asked.ForcesCall() && len(calls) == 0:
		return "no tool is called although tool_choice demands it"
	case s.Asked.NamedTool && slices.ContainsFunc(calls, func(call wire.ToolCall) bool { return call.Name != s.Asked.ToolChoice }):
		return "another tool is called than " + quote(s.Asked.ToolChoice) + ", which tool_choice names"
	case oneCallOnly(s) && len(calls) > 1:
		return "several tools are called although parallel_tool_calls is false"
	}
	return ""
}
