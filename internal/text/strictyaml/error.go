package strictyaml

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/text/secret"
)

// Error is a mistake at a place in a file.
type Error struct {
	File         string
	Line, Column int
	Message      string
	source       string
}

// Error gives the place and the cause, then the line with a caret under the place.
func (e *Error) Error() string {
	const context = 60
	runes := []rune(strings.ReplaceAll(e.source, "\t", " "))
	at := min(e.Column-1, len(runes))
	// The line may have a header with a written key.
	start := secret.Hider{}.Hide(string(runes[:at]))
	end, follows := strings.CutPrefix(secret.Hider{}.Hide(string(runes)), start)
	if !follows {
		end = ""
	}
	before, after := printable.Line(printable.Tail(start, context)), printable.Line(fmt.Sprintf("%.*s", context, end))
	return fmt.Sprintf("%s:%d:%d: %s\n    %s%s\n    %s^",
		e.File, e.Line, e.Column, e.Message, before, after, strings.Repeat(" ", runewidth.StringWidth(before)))
}

// file is a file's name and its text, with every line ending made a line feed.
type file struct {
	name, text string
	private    bool
}

// cite words a piece of the file for a message, after a space, or leaves it out if the file is private.
func (f *file) cite(format, text string) string {
	if f.private {
		return ""
	}
	return " " + fmt.Sprintf(format, text)
}

const plainWords = `[A-Za-z]{1,12}(?:[_-][A-Za-z]{1,12})*`

var plainKey = regexp.MustCompile(`^` + plainWords + `$`)

// citeKey also shows a private file's key if it is mere words, and not a value that a slip has run into it.
func (f *file) citeKey(key string) string {
	if f.private && !plainKey.MatchString(key) {
		return ""
	}
	return fmt.Sprintf(" %.40q", key)
}

// ErrorIn points at a byte of an excerpt that starts at a line of a file.
func ErrorIn(name string, line int, excerpt string, offset int, message string) error {
	e := (&file{name: name, text: strings.ReplaceAll(excerpt, "\r", " ")}).placed(offset, message)
	e.Line += line - 1
	return e
}

// errorAt returns an error that points at a byte of the file.
func (f *file) errorAt(offset int, message string) error { return f.placed(offset, message) }

func (f *file) placed(offset int, message string) *Error {
	start := f.lineStart(offset)
	source, _, _ := strings.Cut(f.text[start:], "\n")
	if f.private {
		source = withoutValues(source)
	}
	return &Error{
		File: f.name, Line: f.lineOf(offset), Column: utf8.RuneCountInString(f.text[start:offset]) + 1,
		Message: message, source: source,
	}
}

var lineOpening = regexp.MustCompile(`^[ \t]*(?:- +)*(?:` + plainWords + `:(?: +|$))?`)

// withoutValues keeps a line's indentation and its key.
func withoutValues(line string) string {
	if opening := lineOpening.FindString(line); opening != line {
		return opening + "…"
	}
	return line
}

func (f *file) lineOf(offset int) int { return strings.Count(f.text[:offset], "\n") + 1 }

func (f *file) lineStart(offset int) int { return strings.LastIndexByte(f.text[:offset], '\n') + 1 }

// offsetOf finds a place as the library counts it. Unlike editors, it also ends lines at Unicode separators.
func (f *file) offsetOf(line, column int) int {
	for offset, r := range f.text {
		endsLine := r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029'
		switch {
		case line <= 1 && (column <= 1 || endsLine):
			return offset
		case line <= 1:
			column--
		case endsLine:
			line--
		}
	}
	return len(f.text)
}
