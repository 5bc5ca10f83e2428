package oracles

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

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
	whole := samples.Filter(samples.EachChoice(v.Answered), func(s *history.Sample) bool {
		return strings.HasPrefix(samples.Field(s, "response_format.type").Str, "json_") && len(s.Reply.ToolCalls) == 0
	})
	var found verdicts.Findings
	compiled, finished, unchecked, begun := replies.Schemas{}, 0, 0, 0
	for _, s := range whole {
		text := s.Reply.Content
		if !v.Target.ReasoningField {
			text = replies.FinalText(s.Reply)
		}
		switch schema := samples.Field(s, "response_format.json_schema.schema"); {
		case s.Asked.HitCap(s.Reply):
			if fault, steered := judgeCut(s, replies.Trimmed(text), schema, compiled); fault != "" {
				found.Add(s, fault)
			} else if steered {
				begun++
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
	case finished == 0 && begun > 0:
		return Pass.Because("%s the form asked for, which the prompt does not describe, until max_tokens", words.Plural(begun, "reply keeps to", "replies keep to"))
	case finished == 0 && onlyPad(whole):
		return verdicts.Skip(history.FeatureSkill, "the model opens an object and pads it with white space until max_tokens, which a grammar allows")
	case finished == 0:
		v.AskForAnotherTry(whole)
		return Inconclusive.Because("no reply with a response_format ended before max_tokens")
	case unchecked == finished:
		return Inconclusive.Because("the content is JSON, but its schema does not compile")
	}
	return Pass.Because("%s valid JSON of the form asked for", words.Plural(finished-unchecked, "reply is", "replies are")).
		Noting(unchecked > 0, "the schema of %s does not compile", words.Replies(unchecked))
}

// onlyPad reports whether enough cut replies are all a brace alone for more of them to be no use.
func onlyPad(cut []*history.Sample) bool {
	const enough = 4
	return len(cut) >= enough && !slices.ContainsFunc(cut, func(s *history.Sample) bool { return replies.Trimmed(s.Reply.Content) != "{" })
}

// judgeCut goes by what was written before max_tokens, since a grammar may let a weak model pad with white space for ever.
// steered is set if the prompt alone cannot have led to it.
func judgeCut(s *history.Sample, text string, schema gjson.Result, compiled replies.Schemas) (fault string, steered bool) {
	switch prompt := strings.ToLower(s.Asked.Text()); {
	case text == "", s.Reply.Reasoned() && (!strings.HasPrefix(text, "{") || !beginsJSON(text)):
		return "", false
	case !beginsJSON(text):
		return "the content is not JSON", false
	case schema.IsObject():
		cut := replies.ReadCutJSON(text)
		if breach := compiled.MismatchSoFar(schema.Raw, cut); breach != "" {
			return "the content breaks its schema " + breach, false
		}
		return "", compiled[schema.Raw] != nil && slices.ContainsFunc(cut.Keys, func(key string) bool {
			return strings.Contains(schema.Raw, strconv.Quote(key)) && !strings.Contains(prompt, strings.ToLower(key))
		})
	case !strings.HasPrefix(text, "{"):
		return "the content is not a JSON object", false
	default:
		return "", !strings.Contains(prompt, "json") && !strings.Contains(prompt, "{")
	}
}

// beginsJSON reports whether some ending would make the text one JSON value.
func beginsJSON(text string) bool {
	err := json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage))
	return json.Valid([]byte(text)) || errors.Is(err, io.ErrUnexpectedEOF)
}
