package wire

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

// framing follows what a reply must keep to from chunk to chunk.
type framing struct {
	id       string
	finished bool
	// omissions are harmless.
	breaches, omissions []string
}

func (f *framing) breach(format string, arguments ...any) {
	f.breaches = withSentence(f.breaches, format, arguments...)
}

func (f *framing) note(format string, arguments ...any) {
	f.omissions = withSentence(f.omissions, format, arguments...)
}

func withSentence(list []string, format string, arguments ...any) []string {
	if len(list) == maxDefects {
		return list
	}
	if sentence := fmt.Sprintf(format, arguments...); !slices.Contains(list, sentence) {
		return append(list, sentence)
	}
	return list
}

// follow takes one appearance of a choice. What the ids of keep-alive chunks do to a client is for that client to show.
func (f *framing) follow(id string, hasText, finishes bool) {
	if hasText || finishes {
		if f.id != "" && id != "" && id != f.id {
			f.breach("the id changes within the stream")
		}
		if id != "" {
			f.id = id
		}
	}
	switch {
	case f.finished && hasText:
		f.breach("text follows the finish reason, where clients stop reading")
	case f.finished && finishes:
		f.breach("a choice has two finish reasons")
	}
	f.finished = f.finished || finishes
}

func carriesText(message gjson.Result) bool {
	return slices.ContainsFunc([]string{"content", "reasoning", "reasoning_content", "tool_calls.0"}, func(key string) bool {
		return message.Get(key).String() != ""
	})
}
