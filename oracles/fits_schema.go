package oracles

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// fitsSchema parses the content of structured replies, with no repair, and validates it.
type fitsSchema struct{}

func (*fitsSchema) Judge(v *view.Case) Result {
	whole := samples.Filter(v.Answered, func(s *history.Sample) bool {
		return strings.HasPrefix(samples.Field(s, "response_format.type").Str, "json_") && len(s.Reply.ToolCalls) == 0
	})
	var found verdicts.Findings
	compiled, finished, unchecked := replies.Schemas{}, 0, 0
	for _, s := range whole {
		text := s.Reply.Content
		if !v.Target.ReasoningField {
			text = replies.FinalText(s.Reply)
		}
		switch schema := samples.Field(s, "response_format.json_schema.schema"); {
		case s.Asked.HitCap(s.Reply):
			// What the token limit cut short must still have begun as JSON.
			if !s.Reply.Reasoned() && !beginsJSON(replies.Trimmed(text)) {
				found.Add(s, "the content is not JSON")
			}
			continue
		case strings.TrimSpace(text) == "" && json.Valid([]byte(s.Reply.Reasoning)):
			found.Add(s, "the JSON is in the reasoning, and the content is empty")
		case !json.Valid([]byte(text)):
			found.Add(s, "the content is not JSON")
		case schema.IsObject():
			if breach := compiled.Mismatch(schema.Raw, text); breach != "" {
				found.Add(s, "the content breaks its schema "+breach)
			} else if compiled[schema.Raw] == nil {
				unchecked++
			}
		case !replies.IsObject(text):
			found.Add(s, "the content is not a JSON object")
		}
		finished++
	}
	switch {
	case found.Any():
		return found.Failure(whole)
	case finished == 0:
		v.Needs.Round = len(whole) > 0
		return Inconclusive.Because("no reply with a response_format ended before max_tokens")
	case unchecked == finished:
		return Inconclusive.Because("the content is JSON, but its schema does not compile")
	}
	return Pass.Because("%s valid JSON of the form asked for", words.Plural(finished-unchecked, "reply is", "replies are")).
		Noting(unchecked > 0, "the schema of %s does not compile", words.Replies(unchecked))
}

// beginsJSON reports whether some ending would make the text one JSON value.
func beginsJSON(text string) bool {
	err := json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage))
	return text == "" || json.Valid([]byte(text)) || errors.Is(err, io.ErrUnexpectedEOF)
}
