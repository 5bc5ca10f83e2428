package reports

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles"
)

// comparison is a reply, channel by channel, beside the one that it should have been.
type comparison struct {
	// Other says whose the other reply is, or is "" if there is none.
	Other    string
	Channels []channel
	// replaces is the label of the fact that says the same in one line.
	replaces string
}

type channel struct {
	Name         string
	Ours, Theirs []span
}

// counterpart is a reply to compare with.
type counterpart struct {
	wire.Reply
	title, label string
}

func compare(c *history.Case, s *history.Sample, facts []oracles.Fact) *comparison {
	if !s.Reply.Answered {
		return nil
	}
	other := counterpart{Reply: s.Reply}
	for _, candidate := range counterparts(c, s, facts) {
		if candidate.Answered && differ(candidate.Reply, s.Reply) {
			other = candidate
			break
		}
	}
	shown := &comparison{Other: other.title, replaces: other.label}
	ours, theirs := channelsOf(s.Reply), channelsOf(other.Reply)
	for i, name := range []string{"reasoning", "content", "calls", "finish"} {
		// That there is no content at all is worth seeing.
		if ours[i]+theirs[i] != "" || name == "content" && len(s.Reply.ToolCalls) == 0 {
			next := channel{Name: name}
			next.Ours, next.Theirs = diff(ours[i], theirs[i])
			shown.Channels = append(shown.Channels, next)
		}
	}
	return shown
}

// channelsOf leaves out what sound servers differ in: the white space around reasoning, and that within a call's JSON.
func channelsOf(reply wire.Reply) [4]string {
	calls := mapped(reply.ToolCalls, func(call wire.ToolCall) string {
		if gjson.Valid(call.Arguments) {
			call.Arguments = gjson.Get(call.Arguments, "@ugly").Raw
		}
		return call.Name + "(" + call.Arguments + ")"
	})
	return [4]string{strings.TrimSpace(reply.Reasoning), reply.Content, strings.Join(calls, "\n"), reply.FinishReason}
}

func differ(a, b wire.Reply) bool { return channelsOf(a) != channelsOf(b) }

// counterparts lists first the replies that the check itself compared with, which its facts name.
func counterparts(c *history.Case, s *history.Sample, facts []oracles.Fact) (all []counterpart) {
	add := func(title, label string, matches func(other *history.Sample) bool) {
		if i := slices.IndexFunc(c.Samples, func(other *history.Sample) bool {
			return matches(other) && other.Reply.Answered && differ(other.Reply, s.Reply)
		}); i >= 0 {
			all = append(all, counterpart{c.Samples[i].Reply, title, label})
		}
	}
	essentials := history.Essentials(s.Request)
	repeats := func(other *history.Sample) bool { return bytes.Equal(history.Essentials(other.Request), essentials) }
	reference := func() {
		if s.ReferenceReply != nil {
			all = append(all, counterpart{*s.ReferenceReply, "The reference's reply", "reference"})
		}
	}
	for _, fact := range facts {
		// A fact has only an excerpt of a reply, which is enough to find it by.
		isQuoted := func(other *history.Sample) bool { return quotes(fact.Text, other.Reply.Content) }
		switch fact.Label {
		case "unstreamed":
			add("The same request, unstreamed", fact.Label, func(other *history.Sample) bool { return isQuoted(other) && repeats(other) && !other.Asked.Stream })
		case "first reply", "before":
			add("An earlier reply to the same request", fact.Label, func(other *history.Sample) bool { return isQuoted(other) && repeats(other) })
		case "without it":
			add("Without that setting", fact.Label, func(other *history.Sample) bool {
				return isQuoted(other) && other.Asked.Text() == s.Asked.Text() && !repeats(other)
			})
		case "right reply", "its tokens spell", "they spell":
			if text, err := strconv.Unquote(fact.Text); err == nil && !strings.Contains(text, "…") && s.Reply.Reasoning == "" {
				right := s.Reply
				right.Content = text
				all = append(all, counterpart{right, map[bool]string{true: "The right reply", false: "What its tokens spell"}[fact.Label == "right reply"], fact.Label})
			}
		case "reference":
			reference()
		}
	}
	if s.Asked.Greedy() {
		reference()
		add("Another reply to the same request", "", repeats)
	}
	right := s.Reply
	switch has := func(label string) bool {
		return slices.ContainsFunc(facts, func(f oracles.Fact) bool { return f.Label == label })
	}; {
	case s.Exact && (has("right answer") || has("overrun") || has("after the answer")):
		right.Content = s.Answer
		all = append(all, counterpart{right, "The right answer", "right answer"})
	case len(s.Calls) > 0 && has("right call"):
		right.ToolCalls = mapped(s.Calls, func(call history.Call) wire.ToolCall {
			return wire.ToolCall{Name: call.Name, Arguments: call.Arguments}
		})
		all = append(all, counterpart{right, "With the right calls", "right call"})
	}
	return all
}

// quotes reports whether a fact opens with a text in quotes, whose middle may be cut out.
func quotes(fact, text string) bool {
	quoted, _ := strconv.QuotedPrefix(fact) // A fact with no quotation matches only a reply with no text.
	excerpt, _ := strconv.Unquote(quoted)
	head, _, shortened := strings.Cut(excerpt, "…")
	return excerpt == text || shortened && strings.HasPrefix(text, head)
}
