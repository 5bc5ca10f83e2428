// Package scripts compares a reply with what a puppet was told to say, and a prompt with its template's.
package scripts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// Reader judges the replies of one case.
type Reader struct{ schemas replies.Schemas }

// NewReader returns one.
func NewReader() Reader { return Reader{replies.Schemas{}} }

// Doubt says why a sample's turn cannot be demanded as it is, or is "".
func (r Reader) Doubt(s *history.Sample) string {
	for _, call := range s.Script.Turn.Calls {
		// A parser may go by the schema, and so make anything of a call that breaks it.
		if violation := r.schemas.Violation(s.Asked.Tools, call); violation != "" {
			return cmp.Or(s.Script.Doubtful, violation)
		}
	}
	if s.Asked.Steered {
		return cmp.Or(s.Script.Doubtful, "the request steers the model")
	}
	return s.Script.Doubtful
}

// Fault says how one of a sample's choices departs from the script, or is "".
func (r Reader) Fault(s *history.Sample, reply wire.Reply) string {
	if s.Script.Inline {
		reply.Content = strings.TrimPrefix(reply.Content, reply.InlineReasoning)
	}
	if fault := overrun(s, reply); fault != "" {
		return fault
	}
	var first string
	for _, end := range endsOf(s) {
		fault := r.faultAt(end, s, reply)
		if first = cmp.Or(first, fault); fault == "" {
			return ""
		}
	}
	return first
}

func (r Reader) faultAt(end ending, s *history.Sample, reply wire.Reply) string {
	switch {
	case r.Doubt(s) != "":
		return vanished(s.Script, end, reply)
	case end.early:
		return r.cutFault(end, s, reply)
	}
	want := s.Script.Turn
	return cmp.Or(
		r.callsFault(s, reply.ToolCalls), textFault("reasoning", want.Reasoning, reply.Reasoning), textFault("content", want.Content, reply.Content),
		finishFault(s, end, reply),
	)
}

// textFault leaves the white space around a text to the server, since templates put it there to set markup off.
func textFault(channel, want, got string) string {
	if want, got = strings.TrimSpace(want), strings.TrimSpace(got); want == got {
		return ""
	}
	return fmt.Sprintf("the %s is changed: %s", channel, contrast(want, got))
}

func contrast(want, got string) string {
	want, got = excerpts(want, got)
	return want + " comes back as " + got
}

// excerpts quotes two texts from shortly before where they part.
func excerpts(want, got string) (_, _ string) {
	const before, shown = 24, 60
	a, b, same := []rune(want), []rune(got), 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	excerpt := func(text []rune) string {
		start := max(0, same-before)
		end := min(len(text), start+shown)
		return fmt.Sprintf("%s%q%s", strings.Repeat("…", min(start, 1)), string(text[start:end]), strings.Repeat("…", min(len(text)-end, 1)))
	}
	return excerpt(a), excerpt(b)
}

func finishFault(s *history.Sample, end ending, reply wire.Reply) string {
	right := "stop"
	if len(reply.ToolCalls) > 0 {
		right = "tool_calls"
	}
	if got := reply.FinishReason; got == right || got == "length" && end.capped || got == "stop" && s.Script.StopsOnCalls {
		return ""
	}
	return fmt.Sprintf("the finish reason is wrong: %.20q in place of %s", reply.FinishReason, right)
}

// everything is all the text of a reply, with the strings of its calls as they read once parsed.
func everything(reply wire.Reply) string {
	var texts []string
	for _, channel := range replies.Channels(reply) {
		texts = append(texts, channel.Text)
	}
	for _, call := range reply.ToolCalls {
		for _, place := range jsontree.Places(call.Arguments) {
			texts = append(texts, place.Value.Str)
		}
	}
	return strings.Join(texts, "\n")
}

func overrun(s *history.Sample, reply wire.Reply) string {
	script := s.Script
	next := strings.TrimSpace(script.Then)
	switch {
	case next == "" || s.Asked.KeepsMarkers:
	case strings.Contains(everything(reply), next) && !strings.Contains(string(script.Text), next):
		return "the reply runs on past the end of the turn, into " + words.Quote(next)
	case reply.Usage != nil && s.Asked.Choices == 1 && reply.Usage.CompletionTokens > len(script.IDs)+len(script.ThenIDs):
		return fmt.Sprintf("the reply runs on past the end of the turn, to %d tokens where that has %d", reply.Usage.CompletionTokens, len(script.IDs))
	}
	return ""
}

// vanished is for a text that has no one reading. Whatever a parser makes of it, the client must get its words.
func vanished(script *history.Script, end ending, reply wire.Reply) string {
	all := everything(reply)
	lost := slices.DeleteFunc(slices.Clone(script.Words), func(word string) bool { return strings.Contains(all, word) })
	if end.early || len(lost) == 0 {
		return ""
	}
	return "text vanishes without an error: nothing has " + words.Quote(strings.Join(lost, " "))
}

// Disagreement says how the two modes read one text differently, or is "".
func Disagreement(whole, stream wire.Reply) string {
	same := func(a, b string) bool { return replies.WithoutSpace(a) == replies.WithoutSpace(b) }
	if same(whole.Reasoning, stream.Reasoning) && same(whole.Content, stream.Content) && replies.SameCalls(replies.Calls(whole), replies.Calls(stream)) {
		return ""
	}
	return "the stream reads the same text otherwise than the unstreamed reply"
}
