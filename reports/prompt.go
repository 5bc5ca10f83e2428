package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
)

// prompt is a request as the page shows it.
type prompt struct {
	// Earlier are the messages that are folded away, and Omitted counts those before them that have no room.
	Earlier, Latest []history.Message
	Omitted         int
	Tools           string
	Settings        []string
}

func promptOf(s *history.Sample) (p prompt) {
	const mostOpen, mostMessages, longestMessage, longestSetting = 3, 20, 500, 120
	p.Omitted = max(0, len(s.Asked.Messages)-mostMessages)
	messages := mapped(s.Asked.Messages[p.Omitted:], func(m history.Message) history.Message {
		return history.Message{Role: printable.Shorten(m.Role, longestSetting), Text: printable.Lines(abridged(m.Text, longestMessage))}
	})
	if p.Latest = messages; len(messages) > mostOpen {
		p.Earlier, p.Latest = messages[:len(messages)-1], messages[len(messages)-1:]
	}
	p.Tools = printable.Shorten(strings.Join(mapped(gjson.Get(s.Asked.Tools, "#.function.name").Array(), gjson.Result.String), ", "), longestMessage)
	unsaid := []string{"messages", "tools", "model", "stream_options", "return_token_ids", "return_meta_info", "return_prompt_token_ids"}
	gjson.ParseBytes(s.Request).ForEach(func(key, value gjson.Result) bool {
		if !slices.Contains(unsaid, key.Str) {
			p.Settings = append(p.Settings, printable.Shorten(key.Str+": "+value.Raw, longestSetting))
		}
		return len(p.Settings) < mostMessages
	})
	return p
}

// abridged says how much it cuts from the middle of a long text, where a bare ellipsis would be overlooked.
func abridged(text string, limit int) string {
	runes := []rune(text)
	if len(runes) <= limit+limit/4 {
		return text
	}
	return fmt.Sprintf("%s\n[… %d more characters …]\n%s", string(runes[:limit/2]), len(runes)-limit, string(runes[len(runes)-limit/2:]))
}
