// Package words puts counts, replies and quotations into messages.
package words

import (
	"fmt"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// List joins a few names, and counts the rest.
func List(names []string, conjunction string) string {
	const most = 5
	if len(names) > most {
		names = append(names[:most-1:most-1], fmt.Sprintf("%d more", len(names)-most+1))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
	}
	return names[0]
}

// ExcerptLength is as much of a text as a message shows.
const ExcerptLength = 200

// Quote shortens a text, and escapes it.
func Quote(text string) string { return fmt.Sprintf("%q", printable.Shorten(text, ExcerptLength)) }

// Reply shows a reply on one line.
func Reply(reply wire.Reply) string {
	parts := []string{Quote(reply.Content)}
	if reply.Reasoning != "" {
		parts = append(parts, "reasoning "+Quote(reply.Reasoning))
	}
	for _, call := range reply.ToolCalls {
		parts = append(parts, "call "+Call(call.Name, call.Arguments))
	}
	if reply.Streamed {
		parts = append(parts, "streamed")
	}
	if reply.FinishReason != "" {
		parts = append(parts, fmt.Sprintf("finish %.20s", reply.FinishReason))
	}
	return strings.Join(parts, ", ")
}

// Call leaves the arguments unquoted, as JSON is hard to read with its quotes escaped.
func Call(name, arguments string) string {
	return printable.Shorten(name+"("+arguments+")", ExcerptLength)
}

// Plural counts things in words: "1 reply", "2 replies".
func Plural(count int, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}

// Replies counts replies.
func Replies(count int) string { return Plural(count, "reply", "replies") }

// Percent gives a share with about two digits.
func Percent(share float64) string {
	if share >= 0.1 {
		return fmt.Sprintf("%.0f%%", 100*share)
	}
	return fmt.Sprintf("%.2g%%", 100*share)
}
