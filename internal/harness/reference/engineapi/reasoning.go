package engineapi

import (
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// reasoningTags returns the first that the model has markers for, or else the commonest.
func reasoningTags(format *history.ChatFormat, markers []string) history.Tags {
	for _, tags := range format.ReasoningTags() {
		if tags.Open != "" && slices.Contains(markers, tags.Close) {
			return tags
		}
	}
	return history.WellKnown.Reasoning[0]
}

// withReasoning writes a reply that has reasoning as the model did, in the template's layout if that shows one.
func (e *Engine) withReasoning(prompt string, reply wire.Reply) string {
	opening, closing := e.reasoning.Open+"\n", "\n"+e.reasoning.Close+"\n\n"
	if before, after, found := strings.Cut(e.reasoning.Example, "THOUGHT"); found {
		opening, closing = before, strings.TrimSuffix(after, "ANSWER")
	}
	text := strings.TrimSpace(reply.Reasoning)
	if !strings.HasSuffix(strings.TrimSpace(prompt), e.reasoning.Open) {
		text = opening + text
	}
	if reply.Content != "" || reply.FinishReason != "length" {
		text += closing + strings.TrimLeft(reply.Content, "\n")
	}
	return text
}

// restoreThinkTags puts back the tags and white space around the reasoning. A server gives no
// logprob entry for a step at which its parser released nothing, and the model would be scored
// without them. If the tokens are not the text less those, they are returned as they are.
func (r recovery) restoreThinkTags(tokens []emitted) ([]emitted, error) {
	opening, closing := r.reasoning.Open, r.reasoning.Close
	all, _ := r.vocabulary.spell(tokens)
	if r.reply.Reasoning == "" || strings.Contains(all, opening) || strings.Contains(all, closing) {
		return tokens, nil
	}
	withoutTags := strings.NewReplacer(opening, "", closing, "")
	var restored []emitted
	rest := r.text
	for i, token := range tokens {
		piece := string(r.vocabulary.tokens[token.id])
		gap, after, found := strings.Cut(rest, piece)
		if !found && strings.TrimSpace(rest) == "" {
			return append(restored, tokens[i:]...), nil // A stop token, or white space that was trimmed.
		}
		// A stop string can end the text inside a token.
		for cut := found; !cut; piece = piece[:max(0, len(piece)-1)] {
			gap, cut = strings.CutSuffix(rest, piece)
		}
		if strings.TrimSpace(withoutTags.Replace(gap)) != "" {
			return tokens, nil
		}
		guesses, err := r.guess([]byte(gap))
		if err != nil {
			return nil, err
		}
		restored, rest = append(append(restored, guesses...), token), after
	}
	return restored, nil
}
