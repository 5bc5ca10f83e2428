package oracles

import (
	"fmt"
	"path"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
)

const excerptLength = 200

func factf(label, format string, args ...any) Fact {
	return Fact{label, fmt.Sprintf(format, args...)}
}

func quote(text string) string { return fmt.Sprintf("%q", printable.Shorten(text, excerptLength)) }

// exhibit shows a sample's prompt and reply, and then the given facts.
func exhibit(s *history.Sample, facts ...Fact) Evidence {
	evidence := Evidence{Exchange: s.Number, Step: s.Step, Request: s.Request, Facts: promptFacts(s.Asked.Messages)}
	if names := toolNames(s.Asked.Tools); names != nil {
		evidence.Facts = append(evidence.Facts, Fact{"tools", printable.Shorten(strings.Join(names, ", "), excerptLength)})
	}
	if s.Reply.Answered {
		evidence.Facts = append(evidence.Facts, Fact{"reply", describeReply(s.Reply)})
	}
	evidence.Facts = append(evidence.Facts, facts...)
	return evidence
}

func promptFacts(messages []history.Message) []Fact {
	const mostShown = 6
	var facts []Fact
	for i, message := range messages {
		switch skipped := len(messages) - mostShown; {
		case i == 0 || i > skipped:
			facts = append(facts, factf("prompt", "%.20s: %s", message.Role, quote(message.Text)))
		case i == 1:
			facts = append(facts, factf("prompt", "… %d more messages", skipped))
		}
	}
	return facts
}

func describeReply(reply wire.Reply) string {
	parts := []string{quote(reply.Content)}
	if reply.Reasoning != "" {
		parts = append(parts, "reasoning "+quote(reply.Reasoning))
	}
	for _, call := range reply.ToolCalls {
		parts = append(parts, "call "+describeCall(call.Name, call.Arguments))
	}
	if reply.Streamed {
		parts = append(parts, "streamed")
	}
	if reply.FinishReason != "" {
		parts = append(parts, fmt.Sprintf("finish %.20s", reply.FinishReason))
	}
	return strings.Join(parts, ", ")
}

// describeCall leaves the arguments unquoted, as JSON is hard to read with its quotes escaped.
func describeCall(name, arguments string) string {
	return printable.Shorten(name+"("+arguments+")", excerptLength)
}

// cellOf names the part of its case that a sample belongs to, which is the same in every round.
func cellOf(s *history.Sample) string { return path.Join(s.Step, s.Variant) }

// where places a token in its reply.
func (s *step) where() string {
	if s.index == 0 {
		return "at the start"
	}
	return fmt.Sprintf("at position %d, after %q", s.index+1, printable.Tail(s.before, 40))
}

// facts says which token was wrong and what the reference expected. A nil step has none.
func (s *step) facts() []Fact {
	if s == nil {
		return nil
	}
	best := s.Top[0]
	return []Fact{
		factf("first bad token", "%q %s (logprob %.2f)", s.Emitted.Bytes, s.where(), s.Emitted.Logprob),
		factf("expected", "%q (logprob %.2f), ahead by %.0f times the rounding noise", best.Bytes, best.Logprob, s.z),
	}
}

// plural counts things in words: "1 reply", "2 replies".
func plural(count int, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}

func replies(count int) string { return plural(count, "reply", "replies") }
