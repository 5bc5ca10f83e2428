package scripts

import (
	"bytes"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// PromptDifference says how a server's prompt differs from the template's, or is "". What the server words in its own
// way in a simpler prompt, it may here too. known is false if that wording cannot be told from the rest.
func PromptDifference(simple, r *history.Rendering) (difference string, known bool) {
	if simple == nil || r == nil {
		return "", false
	}
	// The template makes the one prompt of the other by a change between a head and a tail.
	from, to := string(simple.Template), string(r.Template)
	head, tail := 0, 0
	for head < min(len(from), len(to)) && from[head] == to[head] {
		head++
	}
	for head+tail < min(len(from), len(to)) && from[len(from)-1-tail] == to[len(to)-1-tail] {
		tail++
	}
	ownHead, tailAgrees := strings.CutSuffix(string(simple.Server), from[head:])
	ownTail, headAgrees := strings.CutPrefix(string(simple.Server), from[:len(from)-tail])
	var want []string
	if tailAgrees {
		want = append(want, ownHead+to[head:])
	}
	if headAgrees {
		want = append(want, to[:len(to)-tail]+ownTail)
	}
	if want == nil || slices.Contains(append(want, to), string(r.Server)) {
		return "", want != nil || to == string(r.Server)
	}
	return becomes(want[0], string(r.Server)), true
}

// OwnWording says where a server's prompt first differs from the template's, or is "". The BOS may be added later.
func OwnWording(r *history.Rendering) string {
	if r == nil || strings.HasSuffix(string(r.Template), string(r.Server)) {
		return ""
	}
	return becomes(string(r.Template), string(r.Server))
}

// EndingDifference says how the text after a sample's last message differs from the template's, or is "".
func EndingDifference(s *history.Sample) string {
	r, messages := s.Script.Rendering, s.Asked.Messages
	if r == nil || len(messages) == 0 {
		return ""
	}
	last := []byte(messages[len(messages)-1].Text)
	own, theirs := bytes.LastIndex(r.Template, last), bytes.LastIndex(r.Server, last)
	if own < 0 || theirs < 0 || bytes.Equal(r.Template[own:], r.Server[theirs:]) {
		return ""
	}
	return becomes(string(r.Template[own:]), string(r.Server[theirs:]))
}

func becomes(want, got string) string {
	want, got = excerpts(want, got)
	return want + " becomes " + got
}
