package compare

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// placed is a step, and where its token lies in a text.
type placed struct {
	Step
	start, end int
}

// layout finds the steps that spell a text, which has no outer white space, and returns them with the steps that follow.
// It passes over markup before the text, and over entries that mangle a split character.
func layout(steps []Step, text string) (laid []placed, rest []Step) {
	if text == "" {
		return nil, steps
	}
	for first := range steps {
		if laid, rest = layFrom(steps[first:], text); len(laid) > 0 {
			return laid, rest
		}
	}
	return nil, nil
}

func layFrom(steps []Step, text string) (laid []placed, rest []Step) {
	at, lost := 0, false
	for i, step := range steps {
		token := step[0].Text
		if at == 0 {
			token = strings.TrimLeftFunc(token, unicode.IsSpace)
		}
		switch {
		case at == len(text):
			return laid, steps[i:]
		case strings.ContainsRune(token, utf8.RuneError) && !strings.HasPrefix(text[at:], token):
			lost = true
			continue
		case token == "" && at == 0:
			return nil, nil
		case lost:
			skipped := strings.Index(text[at:], token)
			if skipped < 0 || token == "" {
				return laid, nil
			}
			at, lost = at+skipped, false
		}
		// The last token may end with white space that the text lacks.
		if token = token[:min(len(token), len(text)-at)]; !strings.HasPrefix(text[at:], token) {
			// A token or two can match by chance, in what comes before the text.
			if len(laid) < 3 {
				return nil, nil
			}
			return laid, nil
		}
		laid, at = append(laid, placed{step, at, at + len(token)}), at+len(token)
	}
	return laid, nil
}

// control matches how servers show a token that ends a turn: as nothing, or as a marker.
var control = regexp.MustCompile(`^(<[|｜].*[|｜]>|</s>|<end_of_turn>|<eos>)?$`)
