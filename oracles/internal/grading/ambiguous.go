package grading

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
)

// isAmbiguous reports whether a healthy target may have emitted another token here than the one that
// was replayed, and still have shown the same text. Every later position would then be scored in
// a context that the target never had, so the caller stops. rest is the text from here on.
func isAmbiguous(at Token, rest string, s *history.Sample, reference *history.Reference) bool {
	if s.Replay.Complete && !at.Guessed {
		return false
	}
	for _, rival := range at.Top {
		behind := float64(at.Top[0].Logprob - rival.Logprob)
		// Sampling can pick any likely token; a greedy server only one that is tied with the best.
		plausible := behind <= SuspectZ*at.noise || !s.Asked.Greedy() && behind <= at.Margin+1
		if !plausible || rival.ID == at.Emitted.ID || IsStop(reference, rival.ID) {
			continue
		}
		piece := string(rival.Bytes)
		if at.Guessed && spells(piece, rest, s) || !s.Replay.Complete && hidden(piece, at.before, rest, reference) {
			return true
		}
	}
	return false
}

// spells reports whether a token could be where the rest of the text starts.
func spells(piece, rest string, s *history.Sample) bool {
	if strings.HasPrefix(rest, piece) || strings.HasPrefix(rest, strings.ToValidUTF8(piece, string(utf8.RuneError))) {
		return true
	}
	// The token limit can drop half a character from the last token, and a stop string any part of it.
	return strings.HasPrefix(piece, rest) && (s.Asked.StopStrings || !utf8.ValidString(piece))
}

// hidden reports whether a server could have emitted a token without showing all of it: servers
// swallow markup, and trim white space at the ends of the reply and around its reasoning.
func hidden(piece, before, rest string, reference *history.Reference) bool {
	if piece == "" || slices.Contains(reference.Markers, piece) {
		return true
	}
	trimmed := strings.TrimSpace(piece)
	if trimmed == piece {
		return false
	}
	before, rest = strings.TrimSpace(before), strings.TrimSpace(rest)
	opens := func(text string) bool {
		return text == "" || slices.ContainsFunc(reference.Markers, func(m string) bool { return strings.HasSuffix(text, m) })
	}
	closes := func(text string) bool {
		return text == "" || slices.ContainsFunc(reference.Markers, func(m string) bool { return strings.HasPrefix(text, m) })
	}
	after, fits := strings.CutPrefix(rest, trimmed)
	return fits && (opens(before) || closes(strings.TrimSpace(after)))
}
