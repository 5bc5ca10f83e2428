package oracles

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// channel is one of the fields in which a reply carries text.
type channel struct{ name, text string }

// channels returns the fields that are not empty, in the order in which a model writes them.
func channels(reply wire.Reply) []channel {
	all := []channel{{"reasoning", reply.Reasoning}, {"content", reply.Content}}
	for _, call := range reply.ToolCalls {
		all = append(all, channel{"a tool's name", call.Name}, channel{"a tool's arguments", call.Arguments})
	}
	var filled []channel
	for _, c := range all {
		if strings.TrimSpace(c.text) != "" {
			filled = append(filled, c)
		}
	}
	return filled
}

// finalText is what a reply says once it has done reasoning, whether in a field or inline.
func finalText(reply wire.Reply) string {
	return strings.TrimSpace(strings.TrimPrefix(reply.Content, reply.InlineReasoning))
}

// isRight reports whether a reply has the sample's known answer and makes its known calls.
func isRight(s *history.Sample, reply wire.Reply) bool {
	return (s.Answer == "" || givesAnswer(s, reply)) && (s.Calls == nil || sameCalls(s.Calls, callsOf(reply)))
}

// givesAnswer leaves case, spacing, a closing full stop and the layout of JSON to the model.
func givesAnswer(s *history.Sample, reply wire.Reply) bool {
	text, answer := loosely(finalText(reply)), loosely(s.Answer)
	if s.Exact && strings.HasPrefix(answer, "{") {
		unfenced := strings.TrimPrefix(strings.Trim(text, "`"), "json")
		return canonical(unfenced) == canonical(answer)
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

func loosely(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

// continuesWord keeps "14" from counting as "4". Scripts that put no space between words never do.
func continuesWord(r rune) bool {
	return unicode.IsDigit(r) || unicode.In(r, unicode.Latin, unicode.Cyrillic, unicode.Greek)
}
