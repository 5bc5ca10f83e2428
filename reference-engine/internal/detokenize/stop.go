package detokenize

import "strings"

// StopMatcher ends a stream of text just before its first stop string.
//
// The first stop string is the one that is completed first, and the longest of those if several
// end together. Any other rule would let token boundaries decide between overlapping stops.
type StopMatcher struct {
	stops []string
	held  string // the longest tail of the text that may yet grow into a stop string
	// Matched is the stop string that ended the stream, or "".
	Matched string
}

// NewStopMatcher returns a matcher for stops, each of which must be valid UTF-8 and not empty.
func NewStopMatcher(stops []string) *StopMatcher {
	return &StopMatcher{stops: stops}
}

// Add returns the text that can no longer be part of a stop string, and whether one was found.
// The stream is over once one was.
func (m *StopMatcher) Add(text string) (released string, stopped bool) {
	text = m.held + text
	if start, end, found := m.firstMatch(text); found {
		m.held, m.Matched = "", text[start:end]
		return text[:start], true
	}
	start := m.firstPartialMatch(text)
	m.held = text[start:]
	return text[:start], false
}

// Flush ends the stream and returns the text that was held back.
func (m *StopMatcher) Flush() string {
	held := m.held
	m.held = ""
	return held
}

func (m *StopMatcher) firstMatch(text string) (start, end int, found bool) {
	for _, stop := range m.stops {
		at := strings.Index(text, stop)
		if at < 0 {
			continue
		}
		if after := at + len(stop); !found || after < end || (after == end && at < start) {
			start, end, found = at, after, true
		}
	}
	return start, end, found
}

// firstPartialMatch returns where the longest tail that begins a stop string starts. That is never
// inside a character, since a stop string starts with a whole one.
func (m *StopMatcher) firstPartialMatch(text string) int {
	for start := range len(text) {
		for _, stop := range m.stops {
			if strings.HasPrefix(stop, text[start:]) {
				return start
			}
		}
	}
	return len(text)
}
