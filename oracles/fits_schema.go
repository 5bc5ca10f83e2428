package oracles

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/inferdiff/inferdiff/history"
)

// fitsSchema parses the content of structured replies, with no repair, and validates it.
type fitsSchema struct{}

func (*fitsSchema) judge(q *inquiry) Result {
	whole := those(q.answered, func(s *history.Sample) bool {
		return strings.HasPrefix(field(s, "response_format.type").Str, "json_") && len(s.Reply.ToolCalls) == 0
	})
	var found findings
	compiled, finished, unchecked := schemas{}, 0, 0
	for _, s := range whole {
		text := s.Reply.Content
		if !q.Target.ReasoningField {
			text = finalText(s.Reply)
		}
		switch schema := field(s, "response_format.json_schema.schema"); {
		case s.Asked.HitCap(s.Reply):
			// What the cap cut short must still have begun as JSON.
			if !s.Reply.Reasoned() && !beginsJSON(trimmed(text)) {
				found.add(s, "the content is not JSON")
			}
			continue
		case strings.TrimSpace(text) == "" && json.Valid([]byte(s.Reply.Reasoning)):
			found.add(s, "the JSON is in the reasoning, and the content is empty")
		case !json.Valid([]byte(text)):
			found.add(s, "the content is not JSON")
		case schema.IsObject():
			if breach := compiled.breach(schema.Raw, text); breach != "" {
				found.add(s, "the content breaks its schema "+breach)
			} else if compiled[schema.Raw] == nil {
				unchecked++
			}
		case !isObject(text):
			found.add(s, "the content is not a JSON object")
		}
		finished++
	}
	switch {
	case found.any():
		return found.failure(whole)
	case finished == 0:
		q.needs.Round = len(whole) > 0
		return verdictf(Inconclusive, "no reply with a response_format ended before its cap")
	case unchecked == finished:
		return verdictf(Inconclusive, "the content is JSON, but its schema does not compile")
	}
	return verdictf(Pass, "%s valid JSON of the form asked for", plural(finished-unchecked, "reply is", "replies are")).
		noting(unchecked > 0, "the schema of %s does not compile", replies(unchecked))
}

// beginsJSON reports whether some ending would make the text one JSON value.
func beginsJSON(text string) bool {
	err := json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage))
	return text == "" || json.Valid([]byte(text)) || errors.Is(err, io.ErrUnexpectedEOF)
}
