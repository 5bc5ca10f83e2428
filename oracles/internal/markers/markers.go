// Package markers finds a chat format's control markers in text that should hold none.
package markers

import (
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// Kind is the form that a leak takes.
type Kind string

// The kinds of leak.
const (
	Marker  Kind = "marker"
	Mangled Kind = "mangled marker"
	// Debris is a piece of some chat format, but not a marker that the model is known to have.
	Debris   Kind = "markup debris"
	RoleLine Kind = "bare role line"
)

// Leak is a piece of the chat format found in a reply.
type Leak struct {
	Kind Kind
	Text string
	// Like is the marker that a mangled one resembles.
	Like   string
	Offset int
}

// Scanner knows one model's markers and those of well-known families.
type Scanner struct {
	markers []marker
	roles   []string
	// foreign is the kind of leak that a marker makes when it is not in the model's list.
	foreign Kind
}

type marker struct {
	text, skeleton string
	kind           Kind
	// delimits is set for a tag around reasoning or calls, and paired for one whose closing tag is a marker too.
	delimits, paired bool
}

// NewScanner returns a scanner for a model's format, or for well-known ones if that is nil.
func NewScanner(format *history.ChatFormat) *Scanner {
	s := &Scanner{roles: history.WellKnown.Roles, foreign: Marker}
	var own []string
	if format != nil && len(format.Markers) > 0 {
		own, s.foreign = format.Markers, Debris
	}
	if format != nil && len(format.Roles) > 0 {
		s.roles = format.Roles
	}
	all := slices.Concat(own, history.WellKnown.Markers)
	listed, delimiters := map[string]bool{}, map[string]bool{}
	for _, text := range all {
		listed[text] = true
	}
	for _, tags := range slices.Concat(format.ReasoningTags(), format.CallTags()) {
		// A closing tag such as </function> is no more telling than the tag that it closes.
		if listed[tags.Open] || tags.Open == "" {
			delimiters[tags.Open], delimiters[tags.Close] = true, true
		}
	}
	seen := map[string]bool{}
	for i, text := range all {
		if seen[text] || strings.TrimSpace(text) == "" {
			continue
		}
		seen[text] = true
		m := marker{text: text, skeleton: skeleton(text), kind: Marker, delimits: delimiters[text], paired: listed[text[:1]+"/"+text[1:]]}
		if i >= len(own) {
			m.kind = s.foreign
		}
		// From a model that has no such marker, </s> or <pad> is only text.
		if m.kind == Marker || hasBar(text) || isCompound(text) || strings.ContainsAny(text, ":~◁") {
			s.markers = append(s.markers, m)
		}
	}
	return s
}

// Invited reports whether a right answer to the prompt may show any marker, so that no leak can be told.
func Invited(prompt string) bool {
	lower := strings.ToLower(prompt)
	return slices.ContainsFunc(formatWords, func(word string) bool { return strings.Contains(lower, word) }) && asksAboutFormat.MatchString(prompt)
}

// Find returns the leaks in text, each once, exact markers first. What the prompt holds or asks about is no leak.
func (s *Scanner) Find(text, prompt string) []Leak {
	var leaks []Leak
	for _, m := range s.markers {
		if at := m.firstUse(text); at >= 0 {
			leaks = append(leaks, Leak{Kind: m.kind, Text: m.text, Offset: at})
		}
	}
	leaks = slices.Concat(leaks, s.findNearMisses(text), s.findRoleLines(text))
	if len(leaks) == 0 || Invited(prompt) {
		return nil
	}
	return slices.DeleteFunc(leaks, func(leak Leak) bool {
		if leak.Kind == RoleLine {
			return invitesRoleLine(prompt, leak.Text)
		}
		return asksAbout(prompt, leak.Text) || leak.Like != "" && asksAbout(prompt, leak.Like)
	})
}

// firstUse returns where text first uses the marker as one, or -1.
func (m marker) firstUse(text string) int {
	const mostTries = 1000
	for from, tries := 0, 0; tries < mostTries; tries++ {
		at := strings.Index(text[from:], m.text)
		if at < 0 {
			break
		}
		at += from
		from = at + len(m.text)
		if !m.isInnocent(text[max(0, at-nearby):at], text[from:min(len(text), from+nearby)]) {
			return at
		}
	}
	return -1
}

// asksAbout reports whether the prompt holds the marker, its opening or closing twin, or a name such as im_end.
func asksAbout(prompt, marker string) bool {
	name := strings.Trim(marker, "<|｜/>[]")
	if strings.Contains(prompt, marker) || strings.Contains(prompt, "<"+name+">") || strings.Contains(prompt, "</"+name+">") {
		return true
	}
	return (isCompound(name) || name == "endoftext") && strings.Contains(prompt, name) &&
		regexp.MustCompile(`\b`+regexp.QuoteMeta(strings.ToValidUTF8(name, ""))+`\b`).MatchString(prompt)
}

func hasBar(text string) bool { return strings.ContainsAny(text, "|｜") }

// isCompound reports whether text joins words as ordinary HTML tags do not.
// Without this test </thing> would count as a mangled </think>.
func isCompound(text string) bool { return strings.ContainsAny(text, "_▁") }
