package oracles

import (
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// intactText looks for characters that were broken on the way from tokens to text.
type intactText struct{}

func (*intactText) Judge(v *view.Case) Result {
	var found verdicts.Findings
	var unsettled []Evidence
	exercised := 0
	for _, s := range v.Answered {
		text := s.Reply.Reasoning + s.Reply.Content
		if s.Asked.HitCap(s.Reply) {
			text = strings.TrimRight(strings.TrimSpace(text), "\uFFFD") // The token limit can split the last character.
		}
		if replies.NonASCII(text) != "" {
			exercised++
		}
		switch {
		case !utf8.ValidString(text):
			found.Add(s, "the reply is not valid UTF-8")
		case !strings.Contains(text, "\uFFFD") || strings.Contains(s.Asked.Text(), "\uFFFD"):
			if replies.NonASCII(s.Answer) != "" && replies.NonASCII(text) == "" {
				found.Add(s, garbledBy(v, s))
			}
		case spellsSoundText(s.Reply) || s.Exact && replies.ASCII(text) == replies.ASCII(s.Answer) && isAllBroken(text):
			found.Add(s, "characters of several bytes are broken")
		default:
			// A weak model can itself leave a character unfinished.
			if fault := garbledBy(v, s); fault != "" {
				found.Add(s, fault)
			} else if v.Replay(s) == nil || s.Replay.Source == history.FromText {
				unsettled = append(unsettled, verdicts.EvidenceOf(s))
			}
		}
	}
	switch {
	case found.Any():
		return found.Failure(v.Answered)
	case 2*len(unsettled) > exercised:
		return Inconclusive.Because("%s broken characters; a weak model writes those too, and logprobs or token ids would tell",
			words.Plural(len(unsettled), "reply has", "replies have")).Showing(unsettled...)
	case exercised == 0:
		return withoutWideCharacters(v)
	}
	return Pass.Because("%s with characters of several bytes, none broken by the server", words.Replies(exercised-len(unsettled))).
		Noting(len(unsettled) > 0, "%s broken characters, which a weak model writes too", words.Plural(len(unsettled), "more reply has", "more replies have"))
}

func garbledBy(v *view.Case, s *history.Sample) string {
	if g := v.Replay(s); g != nil && g.GarbledFacts() != nil {
		return "the text is not what the server's own tokens spell, " + words.Quote(grading.Spelling(s.Replay))
	}
	return ""
}

func spellsSoundText(reply wire.Reply) bool {
	spelled, exact := replies.LogprobText(reply)
	return exact && utf8.ValidString(spelled) && replies.NonASCII(spelled) != "" && !strings.Contains(spelled, "\uFFFD") && strings.Contains(replies.ASCII(spelled), replies.ASCII(reply.Content))
}

// isAllBroken is beyond a weak model that copies every other word right.
func isAllBroken(text string) bool {
	return strings.Count(text, "\uFFFD") >= 4 && strings.Trim(replies.NonASCII(text), "\uFFFD") == ""
}

func withoutWideCharacters(v *view.Case) Result {
	for _, s := range v.Answered {
		if theirs := v.ReferenceReply(s); theirs == nil || replies.NonASCII(theirs.Content) != "" {
			return Inconclusive.Because("no reply has a character of several bytes")
		}
	}
	return verdicts.Skip(history.FeatureSkill, "the model writes no character of several bytes, on the reference either")
}
