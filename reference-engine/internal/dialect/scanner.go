package dialect

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// Whitespace is JSON's.
const Whitespace = " \t\r\n"

// Presence says whether a text begins with something.
type Presence int

// The values of Presence.
const (
	Present   Presence = iota
	Undecided          // more text will tell
	Absent
)

// Scanner reads markup from a reply that may be unfinished. Once something is not Present it reads no more, so a
// parser is written as if all went well.
type Scanner struct {
	Text  string // what is left
	Ended bool   // no more will come
	Found Presence

	AfterCall bool
	// Schemas has each tool's parameters, which say what type a value has that is written without quotes.
	Schemas map[string]string
}

// Require rules the markup out unless ok.
func (s *Scanner) Require(ok bool) {
	if !ok && s.Found == Present {
		s.Found = Absent
	}
}

func (s *Scanner) runOut() {
	if s.Require(!s.Ended); s.Found == Present {
		s.Found = Undecided
	}
}

// Accept reads a tag, after any whitespace, if it is there.
func (s *Scanner) Accept(tag string) bool {
	if s.Found != Present {
		return false
	}
	trimmed := strings.TrimLeft(s.Text, Whitespace)
	rest, found := strings.CutPrefix(trimmed, tag)
	if found {
		s.Text = rest
	} else if !s.Ended && strings.HasPrefix(tag, trimmed) {
		s.runOut()
	}
	return found
}

// Expect reads a tag that must be there.
func (s *Scanner) Expect(tag string) { s.Require(s.Accept(tag)) }

// Until reads the text before the first of some tags.
func (s *Scanner) Until(tags ...string) string {
	text := s.Text
	for _, tag := range tags {
		text, _, _ = strings.Cut(text, tag)
	}
	if len(text) == len(s.Text) {
		s.runOut()
	}
	s.Text = s.Text[len(text):]
	return text
}

// Object reads the JSON object that follows any whitespace. JSON decides where it ends, so a tag in a string is only text.
func (s *Scanner) Object() string {
	text := s.Text
	if s.Expect("{"); s.Found != Present {
		return ""
	}
	var raw json.RawMessage
	decoder := json.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&raw)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		s.runOut()
	}
	s.Require(err == nil)
	s.Text = text[decoder.InputOffset():]
	return string(raw)
}
