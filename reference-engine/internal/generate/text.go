package generate

import (
	"slices"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/reference-engine/internal/detokenize"
)

// replyText turns a reply's tokens into its text and finds where it stops.
type replyText struct {
	vocabulary Vocabulary
	stopTokens []int32
	ignoreEOS  bool
	decoder    detokenize.Decoder
	matcher    *detokenize.StopMatcher
	characters int // decoded so far, whether or not released
}

func newReplyText(vocabulary Vocabulary, request Request) *replyText {
	text := &replyText{
		vocabulary: vocabulary,
		stopTokens: vocabulary.StopTokens(),
		ignoreEOS:  request.IgnoreEOS,
		matcher:    detokenize.NewStopMatcher(request.Stops),
	}
	// A prompt given as ids can end inside a character, which the reply then finishes.
	tail := len(request.Prompt)
	for size := 0; tail > 0 && size < utf8.UTFMax; size += len(vocabulary.Bytes(request.Prompt[tail])) {
		tail--
	}
	for _, id := range request.Prompt[tail:] {
		text.decoder.Add(vocabulary.Bytes(id))
	}
	return text
}

// add returns the text that a token releases, and whether the reply ends with it.
func (t *replyText) add(id int32) (released string, stopped bool) {
	switch {
	case !t.ignoreEOS && slices.Contains(t.stopTokens, id):
		// A character that the model left unfinished is its own mistake, so it shows as U+FFFD.
		released, _ = t.matcher.Add(t.decoder.Flush())
		return released + t.matcher.Flush(), true
	case t.vocabulary.Hidden(id):
		return "", false
	}
	decoded := t.decoder.Add(t.vocabulary.Bytes(id))
	t.characters += utf8.RuneCountInString(decoded)
	return t.matcher.Add(decoded)
}

// cut ends the reply at its cap. It releases what had not become a stop string, but drops half a
// character, so that a reply with a lower cap is always a prefix of one with a higher cap.
func (t *replyText) cut() string {
	return t.matcher.Flush()
}
