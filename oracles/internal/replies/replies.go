// Package replies reads a reply: its text, its tool calls, and whether it has the known answer.
package replies

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// Channel is one of the fields in which a reply carries text.
type Channel struct{ Name, Text string }

// Channels returns the fields that are not empty, in the order in which a model writes them.
func Channels(reply wire.Reply) []Channel {
	all := []Channel{{"reasoning", reply.Reasoning}, {"content", reply.Content}}
	for _, call := range reply.ToolCalls {
		all = append(all, Channel{"a tool's name", call.Name}, Channel{"a tool's arguments", call.Arguments})
	}
	var filled []Channel
	for _, c := range all {
		if strings.TrimSpace(c.Text) != "" {
			filled = append(filled, c)
		}
	}
	return filled
}

// FinalText is what a reply says once it has done reasoning, whether in a field or inline.
func FinalText(reply wire.Reply) string {
	return strings.TrimSpace(strings.TrimPrefix(reply.Content, reply.InlineReasoning))
}

// IsRight reports whether a reply has the sample's known answer and makes its known calls.
func IsRight(s *history.Sample, reply wire.Reply) bool {
	return (s.Answer == "" || GivesAnswer(s, reply)) && (s.Calls == nil || SameCalls(s.Calls, Calls(reply)))
}

// GivesAnswer leaves case, spacing, a closing full stop and the layout of JSON to the model.
func GivesAnswer(s *history.Sample, reply wire.Reply) bool {
	text, answer := Normalized(FinalText(reply)), Normalized(s.Answer)
	if s.Exact && strings.HasPrefix(answer, "{") {
		unfenced := strings.TrimPrefix(strings.Trim(text, "`"), "json")
		return Canonical(unfenced) == Canonical(answer)
	}
	if s.Exact {
		return strings.TrimSuffix(text, ".") == answer
	}
	for from := 0; ; {
		at := strings.Index(text[from:], answer)
		if at < 0 {
			return false
		}
		before, _ := utf8.DecodeLastRuneInString(text[:from+at])
		after, _ := utf8.DecodeRuneInString(text[from+at+len(answer):])
		if !continuesWord(before) && !continuesWord(after) {
			return true
		}
		if from += at + 1; from > len(text) {
			return false
		}
	}
}

// continuesWord keeps "14" from counting as "4". Scripts that put no space between words never do.
func continuesWord(r rune) bool {
	return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}

// HasUsage reports whether the reply has token counts.
func HasUsage(s *history.Sample) bool { return s.Reply.Usage != nil }

// WasWarm takes more than a hit on the opening of the chat template, which all prompts share.
func WasWarm(s *history.Sample) bool {
	usage := s.Reply.Usage
	return usage != nil && 2*usage.CachedTokens > usage.PromptTokens
}

// Text is a reply's text, less what the two streaming modes may trim or encode differently.
func Text(reply wire.Reply) string {
	var parts []string
	for _, c := range Channels(wire.Reply{Reasoning: reply.Reasoning, Content: reply.Content}) {
		parts = append(parts, Trimmed(c.Text))
	}
	for _, call := range reply.ToolCalls {
		parts = append(parts, call.Name+" "+Canonical(call.Arguments))
	}
	return strings.Join(parts, "\n")
}

// SameToken goes by ids if both tokens have them.
func SameToken(a, b wire.Candidate) bool {
	if a.HasID && b.HasID {
		return a.ID == b.ID
	}
	return string(a.Bytes) == string(b.Bytes)
}

// MakesCall reports whether the reply calls a tool.
func MakesCall(s *history.Sample) bool { return len(s.Reply.ToolCalls) > 0 }

// Choices returns all the choices of a reply.
func Choices(s *history.Sample) []wire.Reply {
	return append([]wire.Reply{s.Reply}, s.Reply.Others...)
}

// IsBlank reports whether a reply has neither text nor a call.
func IsBlank(reply wire.Reply) bool { return len(Channels(reply)) == 0 }

// HasOutput reports whether any choice has text or a call.
func HasOutput(s *history.Sample) bool {
	return slices.ContainsFunc(Choices(s), func(choice wire.Reply) bool { return !IsBlank(choice) })
}

// Answered reports whether a request got a reply to judge.
func Answered(s *history.Sample) bool {
	return !s.Abandoned && s.Response.Failure == nil && s.Reply.Error == nil && s.Reply.Answered
}

// HasReasoning reports whether the reply's reasoning field has text.
func HasReasoning(s *history.Sample) bool { return s.Reply.Reasoning != "" }

// PromptCount is the server's count of the prompt's tokens, or 0.
func PromptCount(s *history.Sample) int {
	if s.Reply.Usage == nil {
		return len(s.Reply.PromptTokenIDs)
	}
	return s.Reply.Usage.PromptTokens
}

// LogprobText also reports whether all the entries gave their true bytes.
func LogprobText(reply wire.Reply) (spelled string, exact bool) {
	var text strings.Builder
	exact = len(reply.Logprobs) > 0
	for _, entry := range reply.Logprobs {
		text.Write(entry.Bytes)
		exact = exact && (entry.Exact || len(entry.Bytes) == 0)
	}
	return text.String(), exact
}

// TokensSent is the number of tokens that a reply names, which can be fewer than it has.
func TokensSent(s *history.Sample) int { return max(len(s.Reply.TokenIDs), len(s.Reply.Logprobs)) }

// RejectsInvalid reports whether a request that deserves an error got one. Servers differ on the status.
func RejectsInvalid(s *history.Sample) bool {
	return s.Invalid && s.Response.Failure == nil && s.Reply.Error != nil
}
