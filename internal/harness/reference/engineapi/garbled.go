package engineapi

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// garbled reports whether a reply's text is not what its own tokens spell. Right tokens would
// otherwise vouch for a detokenizer or a parser that loses part of them.
func (e *Engine) garbled(s *history.Sample, tokens []emitted) bool {
	if s.Asked.StopStrings || len(s.Reply.ToolCalls) > 0 {
		return false // The server is meant to take text out.
	}
	reply := e.withoutMarkup(s.Reply.Reasoning) + e.withoutMarkup(s.Reply.Content)
	all, shown := e.vocabulary.spell(tokens)
	spellings := []string{shown, all}
	// Some servers keep the reasoning to themselves.
	if reasoning, _ := e.ChatFormat.InlineReasoning(shown); reasoning != "" {
		spellings = append(spellings, shown[len(reasoning):])
	}
	return !slices.ContainsFunc(spellings, func(spelled string) bool {
		lost, found := strings.CutPrefix(e.withoutMarkup(spelled), reply)
		// A parser may still be holding back what could be the start of a marker.
		return found && (lost == "" || slices.ContainsFunc(e.Description.Markers, func(marker string) bool {
			return strings.HasPrefix(marker, strings.TrimSpace(lost))
		}))
	})
}

// withoutMarkup drops what healthy servers differ in: markers, the white space around them and at
// the ends, and broken characters.
func (e *Engine) withoutMarkup(text string) string {
	const cut = "\xff" // No text holds this byte once the broken characters are gone.
	text = strings.ReplaceAll(strings.ToValidUTF8(text, ""), string(replacementCharacter), "")
	for _, marker := range e.Description.Markers {
		text = strings.ReplaceAll(text, marker, cut)
	}
	parts := strings.Split(text, cut)
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	return strings.Join(parts, "")
}
