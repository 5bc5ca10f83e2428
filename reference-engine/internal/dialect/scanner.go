package dialect

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/schema"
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

// Expect reads tags that must be there.
func (s *Scanner) Expect(tags ...string) {
	for _, tag := range tags {
		s.Require(s.Accept(tag))
	}
}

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

// run reads the text before the first of some characters.
func (s *Scanner) run(stops string) string {
	end := strings.IndexAny(s.Text, stops)
	if end < 0 {
		s.runOut()
		return ""
	}
	text := s.Text[:end]
	s.Text = s.Text[end:]
	return text
}

// notInName are the characters that end a name, and tell a call from prose that mentions its tag.
const notInName = Whitespace + `<>[]{}"`

// name reads a tool's name that has no quotes.
func (s *Scanner) name() string {
	name := s.run(notInName)
	s.Require(name != "")
	return name
}

// key reads some of a line, and the tag that ends it.
func (s *Scanner) key(tag string) string {
	key := s.Until(tag, "\n")
	s.Expect(tag)
	return key
}

// enclosed reads a text that has no escapes, and the tag that ends it. That is the first for which ends, given the
// text before it and a scanner of what follows, finds all Present.
func (s *Scanner) enclosed(tag string, ends func(text string, after *Scanner)) string {
	for start := s.Text; s.Found == Present; {
		if s.Until(tag); s.Found != Present {
			break
		}
		text := start[:len(start)-len(s.Text)]
		s.Text = s.Text[len(tag):]
		after := *s
		switch ends(text, &after); after.Found {
		case Present:
			return text
		case Undecided:
			s.runOut()
		case Absent:
		}
	}
	return ""
}

// expected returns the schema of a tool's arguments. That of an unknown tool allows anything.
func (s *Scanner) expected(tool string) schema.Expected { return schema.Expect(s.Schemas[tool]) }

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
