// Package printable keeps text from servers and files from acting on a terminal.
package printable

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns text as one line, with control characters and invalid bytes written as escapes.
func Line(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
		text = text[size:]
	}
	return out.String()
}

// Lines is Line for text whose line breaks are our own.
func Lines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", " "), "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Shorten cuts the middle out of text that is longer than limit characters.
func Shorten(text string, limit int) string {
	count := utf8.RuneCountInString(text)
	if count <= limit {
		return text
	}
	head := limit / 2
	return text[:offset(text, head)] + "…" + text[offset(text, count-(limit-head-1)):]
}

// Tail keeps the last limit characters of text.
func Tail(text string, limit int) string {
	count := utf8.RuneCountInString(text)
	if count <= limit {
		return text
	}
	return "…" + text[offset(text, count-limit+1):]
}

// offset returns where the character with the given index starts.
func offset(text string, index int) int {
	for at := range text {
		if index == 0 {
			return at
		}
		index--
	}
	return len(text)
}
