package client

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/inferdiff/inferdiff/internal/wire"
)

const maxQuotedBytes = 300

// describe words a reply's status and error for a message.
func describe(response Response, reply wire.Reply) string {
	switch {
	case response.Failure != nil:
		return response.Failure.Message
	case reply.Error != nil:
		return fmt.Sprintf("HTTP %d, %q", response.Status, shorten(reply.Error.Message))
	case len(reply.Defects) > 0:
		return fmt.Sprintf("HTTP %d, but %s", response.Status, reply.Defects[0])
	default:
		return "HTTP " + strconv.Itoa(response.Status)
	}
}

func parse(response Response) wire.Reply {
	return response.API.Parse(response.Status, response.ContentType, response.Body)
}

func shorten(text string) string {
	if len(text) <= maxQuotedBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuotedBytes], "") + "…"
}

// printable makes a server's text short and safe to show without quotes.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, shorten(text))
}
