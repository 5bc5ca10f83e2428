package scripts

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
)

// ending is where a reply may end.
type ending struct {
	// said is the text up to there. If early is not set, only the token that ends the turn is missing from it.
	said  string
	early bool
	// capped is set if max_tokens is reached there.
	capped bool
}

// endsOf lists where a healthy server may end a reply. Servers differ on whether stop strings count outside the content.
func endsOf(s *history.Sample) (ends []ending) {
	script, tokens := s.Script, len(s.Script.IDs)-1
	whole := script.Spelled(tokens)
	last := ending{said: whole, capped: s.Asked.Cap > 0 && s.Asked.Cap <= tokens+1}
	if last.capped && s.Asked.Cap < tokens {
		last.said, last.early = script.Spelled(s.Asked.Cap), true
	}
	// Of stop strings that overlap, a server may find the one that begins first or the one that ends first.
	stops, sure := samples.Field(s, "stop").Array(), len(whole)+1
	content := within(last.said, script.ContentAt, script.Turn.Content)
	for _, stop := range stops {
		if at := strings.Index(content, stop.Str); at >= 0 && stop.Str != "" {
			sure = min(sure, script.ContentAt+at+len(stop.Str))
		}
	}
	for _, stop := range stops {
		for _, from := range []int{0, min(max(script.ContentAt, 0), len(last.said))} {
			if at := strings.Index(last.said[from:], stop.Str); at >= 0 && stop.Str != "" && from+at < sure {
				ends = append(ends, ending{said: last.said[:from+at], early: true})
			}
		}
	}
	if sure > len(whole) {
		ends = append(ends, last)
	}
	return ends
}

// Said returns what the model says before a sample's limits end it.
func Said(s *history.Sample) string {
	if end := endsOf(s)[0]; end.early {
		return end.said
	}
	return string(s.Script.Text)
}

// within returns as much of a text, which stands at an offset, as has been said.
func within(said string, at int, text string) string {
	if at < 0 || at > len(said) {
		return ""
	}
	return said[at:min(len(said), at+len(text))]
}

// cutFault wants the texts as far as they were said. Unfinished markup may be dropped, or follow them.
func (r Reader) cutFault(end ending, s *history.Sample, reply wire.Reply) string {
	script := s.Script
	cutText := func(channel string, at int, text, got string) string {
		want, rest := within(end.said, at, text), end.said
		if want != "" {
			rest = end.said[at+len(want):]
		}
		want, got = strings.TrimSpace(strings.ToValidUTF8(want, "")), replies.Trimmed(got)
		if more, found := strings.CutPrefix(got, want); found && replies.IsSubsequence(replies.WithoutSpace(more), rest) {
			return ""
		}
		return fmt.Sprintf("the %s of a cut reply is changed: %s", channel, contrast(want, got))
	}
	fault := cmp.Or(
		cutText("reasoning", script.ReasoningAt, script.Turn.Reasoning, reply.Reasoning),
		cutText("content", script.ContentAt, script.Turn.Content, reply.Content),
	)
	switch finish := reply.FinishReason; {
	case fault != "":
		return fault
	case len(reply.ToolCalls) > len(script.Turn.Calls):
		return "a call is made up in a cut reply"
	case finish == "tool_calls" && end.capped:
		// A client carries out such a call.
		for i, call := range reply.ToolCalls {
			if fault := r.callFault(s, i, call); fault != "" {
				return "a call that max_tokens cut is reported as finished: " + fault
			}
		}
	// A stop string may end on the last token that is allowed.
	case finish == "length" && (end.capped || s.Asked.Cap > 0 && s.Asked.Cap < len(script.IDs)), finish != "length" && !end.capped:
	default:
		return fmt.Sprintf("the finish reason of a cut reply is wrong: %.20q", finish)
	}
	return ""
}
