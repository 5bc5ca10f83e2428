package scripts

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// Departure returns the index of the first scripted token that the model did not say, or -1 if it kept to the script.
// It goes by a reply's ids or logprobs, and reports whether those tell.
func Departure(script *history.Script, reply wire.Reply) (at int, known bool) {
	said := reply.Logprobs
	if len(reply.TokenIDs) > 0 {
		said = nil
		for _, id := range reply.TokenIDs {
			said = append(said, wire.TokenLogprob{Candidate: wire.Candidate{ID: id, HasID: true}})
		}
	}
	if len(said) == 0 {
		return -1, false
	}
	if slices.ContainsFunc(said, func(token wire.TokenLogprob) bool { return !token.HasID }) {
		return departureInText(script, said), true
	}
	// Servers give no entry for part of a character, and some none for markup. So a token may be missing, but none may be added.
	next, firstMissing, offset := 0, -1, 0
	for _, token := range said {
		for ; next < len(script.IDs) && script.IDs[next] != token.ID; next++ {
			if firstMissing < 0 && utf8.Valid(script.Text[offset:offset+script.Sizes[next]]) {
				firstMissing = next
			}
			offset += script.Sizes[next]
		}
		if next == len(script.IDs) {
			return max(firstMissing, 0), true
		}
		if next, offset = next+1, offset+script.Sizes[next]; next == len(script.IDs) {
			break
		}
	}
	return -1, true
}

func departureInText(script *history.Script, said []wire.TokenLogprob) int {
	rest := string(script.Text)
	for _, token := range said {
		text := string(token.Bytes)
		if strings.ContainsRune(text, utf8.RuneError) || rest == "" || !token.Exact && strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
			continue // A token's name need not be its text.
		}
		_, after, found := strings.Cut(rest, text)
		if !found {
			at := 0
			for len(script.Spelled(at+1)) <= len(script.Text)-len(rest) && at < len(script.IDs)-1 {
				at++
			}
			return at
		}
		rest = after
	}
	return -1
}
