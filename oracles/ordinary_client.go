package oracles

import (
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// ordinaryClient fails replies that our own lenient reader copes with, and that would break an application.
type ordinaryClient struct{}

func (*ordinaryClient) Judge(v *view.Case) Result {
	var found verdicts.Findings
	for _, s := range v.Answered {
		switch {
		case s.Asked.Stream != s.Reply.Streamed: // framing says so
		case s.ClientError != nil:
			found.Add(s, "go-openai cannot read the reply", Fact{Label: "its error", Text: words.Quote(s.ClientError.Error())})
		case utf8.ValidString(s.Reply.Content) && strings.TrimSpace(s.ClientContent) != strings.TrimSpace(s.Reply.Content):
			found.Add(s, "go-openai reads other text than was sent", Fact{Label: "it reads", Text: words.Quote(s.ClientContent)})
		}
	}
	switch {
	case found.Any():
		return found.Failure(v.Answered)
	case len(v.Answered) == 0:
		return Inconclusive.Because("there is no reply to look at")
	}
	return Pass.Because("go-openai reads %s as sent", words.Replies(len(v.Answered)))
}
