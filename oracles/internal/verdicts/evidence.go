package verdicts

import (
	"fmt"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// Factf formats a fact.
func Factf(label, format string, args ...any) Fact {
	return Fact{label, fmt.Sprintf(format, args...)}
}

// EvidenceOf shows a sample's prompt and reply, and then the given facts.
func EvidenceOf(s *history.Sample, facts ...Fact) Evidence {
	evidence := Evidence{Exchange: s.Number, Step: s.Step, API: s.Response.API, Request: s.Recorded().Posted(), Facts: promptFacts(s.Asked.Messages)}
	if evidence.API != wire.Chat {
		evidence.Facts = append([]Fact{{"sent to", "/v1" + evidence.API.Path()}}, evidence.Facts...)
	}
	if evidence.Route, evidence.Headers = s.Route, s.Headers; s.Route != nil {
		evidence.Facts = append(evidence.Facts, Fact{"request", printable.Shorten(strings.TrimSpace(s.Route.String()+" "+string(s.Request)), words.ExcerptLength)})
	}
	if names := replies.ToolNames(s.Asked.Tools); names != nil {
		evidence.Facts = append(evidence.Facts, Fact{"tools", printable.Shorten(strings.Join(names, ", "), words.ExcerptLength)})
	}
	if s.Reply.Answered {
		evidence.Facts = append(evidence.Facts, Fact{"reply", words.Reply(s.Reply)})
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
			facts = append(facts, Factf("prompt", "%.20s: %s", message.Role, words.Quote(message.Text)))
		case i == 1:
			facts = append(facts, Factf("prompt", "… %d more messages", skipped))
		}
	}
	return facts
}

// Expectation says what a right reply has.
func Expectation(answer string, calls []history.Call) []Fact {
	var facts []Fact
	if answer != "" {
		facts = append(facts, Fact{"right answer", words.Quote(answer)})
	}
	if calls != nil && len(calls) == 0 {
		facts = append(facts, Fact{"right call", "none"})
	}
	for _, call := range calls {
		facts = append(facts, Fact{"right call", words.Call(call.Name, call.Arguments)})
	}
	return facts
}

// BodyFacts shows the raw reply, if there is one.
func BodyFacts(s *history.Sample) []Fact {
	if len(s.Response.Body) == 0 {
		return nil
	}
	return []Fact{{"raw reply", words.Quote(string(s.Response.Body))}}
}
