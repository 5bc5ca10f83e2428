package compare

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// weighOpening is for replies whose texts cannot be laid side by side, as when only one of them reasons. If both list
// all their tokens, the first ones still compare, whatever a parser made of them. It returns nil unless they are far apart.
func weighOpening(ours, theirs Answer) []history.Position {
	const sureLead = 3
	if !ours.listsEveryToken() || !theirs.listsEveryToken() || len(theirs.Steps[0]) == 1 || joinSoon(ours.Steps, theirs.Steps) {
		return nil
	}
	first, step := ours.Steps[0][0].Text, theirs.Steps[0]
	// A token that is not listed is at best as likely as the last that is.
	choice := step[len(step)-1]
	if listed := step.find(first); listed != nil {
		choice = *listed
	}
	// Servers differ in how they show a control token.
	if choice.Text = first; step[0].Logprob-choice.Logprob < sureLead || control.MatchString(first) || control.MatchString(step[0].Text) {
		return nil
	}
	return []history.Position{positionOf(step, choice, ours.Steps[0])}
}

// parsedAlike puts the reasoning of one answer back into its content, tags and all, if the other's server has left it there.
func parsedAlike(a, b Answer) (_, _ Answer) {
	if len(a.Reasoning) > 0 && len(b.Reasoning) == 0 {
		b, a = parsedAlike(b, a)
		return a, b
	}
	if len(a.Reasoning) > 0 || len(b.Reasoning) == 0 || len(a.Calls)+len(b.Calls) > 0 || !a.listsEveryToken() || !b.listsEveryToken() {
		return a, b
	}
	// The tokens must be the texts, and open with the same tag.
	tag, raw := a.Steps[0][0].Text, b.spelled()
	before, after, found := strings.Cut(raw, strings.TrimSpace(string(b.Reasoning)))
	if found && strings.TrimSpace(tag) != "" && strings.HasPrefix(before, tag) && strings.HasSuffix(after, strings.TrimSpace(string(b.Content))) &&
		a.spelled() == strings.TrimSpace(string(a.Content)) {
		b.Reasoning, b.Content = nil, []byte(raw)
	}
	return a, b
}

// spelled is the text of the tokens, but for the one that ends the turn.
func (a Answer) spelled() string {
	var text strings.Builder
	for i, step := range a.Steps {
		if i < len(a.Steps)-1 || !control.MatchString(step[0].Text) {
			text.WriteString(step[0].Text)
		}
	}
	return strings.TrimSpace(text.String())
}

// listsEveryToken allows for an end of the turn that has no entry. Entries that do not spell the text may be placeholders.
func (a Answer) listsEveryToken() bool {
	text := strings.TrimSpace(string(a.Reasoning) + " " + string(a.Content))
	return a.Tokens > 0 && len(a.Steps) >= max(1, a.Tokens-1) && text != "" && strings.Contains(a.spelled(), firstWord(text))
}

// joinSoon reports whether two replies have the same tokens after a few, as when one server has put the tag that opens
// the reasoning into the prompt.
func joinSoon(a, b []Step) bool {
	const mostSkipped, run = 3, 2
	same := func(x, y Step) bool { return x[0].Text == y[0].Text }
	for skipped := range mostSkipped + 1 {
		for _, pair := range [][2][]Step{{a, b}, {b, a}} {
			if long, short := pair[0], pair[1]; len(long) >= skipped+run && len(short) >= run && slices.EqualFunc(long[skipped:skipped+run], short[:run], same) {
				return true
			}
		}
	}
	return false
}
