package oracles

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// ordinaryClient fails replies that our own lenient reader copes with, and that would break an application.
type ordinaryClient struct{}

func (*ordinaryClient) Judge(v *view.Case) Result {
	var found verdicts.Findings
	var readers []string
	for _, s := range v.Answered {
		if s.Asked.Stream != s.Reply.Streamed { // framing says so
			continue
		}
		for _, reading := range s.Readings {
			readers = append(readers, reading.Reader)
			findMisreading(&found, s, reading)
		}
	}
	switch {
	case found.Any():
		return found.Failure(v.Answered)
	case len(v.Answered) == 0:
		return Inconclusive.Because("there is no reply to look at")
	case readers == nil:
		return verdicts.Skip(history.FeatureRequest, "no client library has read these replies")
	}
	return Pass.Because("%s read as sent by %s", words.Replies(len(v.Answered)), words.List(slices.Compact(slices.Sorted(slices.Values(readers))), "and"))
}

func findMisreading(found *verdicts.Findings, s *history.Sample, reading wire.Reading) {
	sameCall := func(a, b wire.ToolCall) bool {
		// The SDKs put an empty input in place of one that is not JSON.
		unreadable := s.Response.API == wire.Messages && !json.Valid([]byte(b.Arguments))
		return a.ID == b.ID && a.Name == b.Name && (unreadable || replies.Canonical(cmp.Or(a.Arguments, "{}")) == replies.Canonical(cmp.Or(b.Arguments, "{}")))
	}
	switch {
	case reading.Err != nil:
		found.Add(s, reading.Reader+" cannot read the reply", Fact{Label: "its error", Text: words.Quote(reading.Err.Error())})
	case !utf8.ValidString(s.Reply.Content): // framing says so
	// The final response may have what a stream held back when the limit fell.
	case s.Response.API == wire.Responses && s.Reply.FinishReason == "length":
	case strings.TrimSpace(reading.Content) != strings.TrimSpace(s.Reply.Content):
		found.Add(s, reading.Reader+" reads other text than was sent", append([]Fact{{Label: "it reads", Text: words.Quote(reading.Content)}}, verdicts.BodyFacts(s)...)...)
	case reading.Calls != nil && utf8.Valid(s.Response.Body) && !slices.EqualFunc(reading.Calls, s.Reply.ToolCalls, sameCall):
		found.Add(s, reading.Reader+" reads other calls than were sent", append([]Fact{{Label: "it reads", Text: words.Reply(wire.Reply{ToolCalls: reading.Calls})}}, verdicts.BodyFacts(s)...)...)
	}
}
