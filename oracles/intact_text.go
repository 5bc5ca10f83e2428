package oracles

import (
	"strings"
	"unicode/utf8"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// intactText looks for characters that were broken on the way from tokens to text.
type intactText struct{}

func (*intactText) judge(q *inquiry) Result {
	var found findings
	var unsettled []Evidence
	exercised := 0
	for _, s := range q.answered {
		text := s.Reply.Reasoning + s.Reply.Content
		if s.Asked.HitCap(s.Reply) {
			text = strings.TrimRight(strings.TrimSpace(text), "\uFFFD") // The cap can split the last character.
		}
		if wide(text) != "" {
			exercised++
		}
		switch {
		case !utf8.ValidString(text):
			found.add(s, "the reply is not valid UTF-8")
		case !strings.Contains(text, "\uFFFD") || strings.Contains(s.Asked.Text(), "\uFFFD"):
			if wide(s.Answer) != "" && wide(text) == "" {
				found.add(s, garbledBy(q, s))
			}
		case spellsSoundText(s.Reply) || s.Exact && narrow(text) == narrow(s.Answer) && isAllBroken(text):
			found.add(s, "characters of several bytes are broken")
		default:
			// A weak model can itself leave a character unfinished.
			if fault := garbledBy(q, s); fault != "" {
				found.add(s, fault)
			} else if q.replay(s) == nil || s.Replay.Source == history.FromText {
				unsettled = append(unsettled, exhibit(s))
			}
		}
	}
	switch {
	case found.any():
		return found.failure(q.answered)
	case 2*len(unsettled) > exercised:
		return verdictf(Inconclusive, "%s broken characters; a weak model writes those too, and logprobs or token ids would tell",
			plural(len(unsettled), "reply has", "replies have")).showing(unsettled...)
	case exercised == 0:
		return withoutWideCharacters(q)
	}
	return verdictf(Pass, "%s with characters of several bytes, none broken by the server", replies(exercised-len(unsettled))).
		noting(len(unsettled) > 0, "%s broken characters, which a weak model writes too", plural(len(unsettled), "more reply has", "more replies have"))
}

func garbledBy(q *inquiry, s *history.Sample) string {
	if g := q.replay(s); g != nil && g.garbling() != nil {
		return "the text is not what the server's own tokens spell, " + quote(spelling(s.Replay))
	}
	return ""
}

func spellsSoundText(reply wire.Reply) bool {
	spelled, exact := spelledByEntries(reply)
	return exact && utf8.ValidString(spelled) && wide(spelled) != "" && !strings.Contains(spelled, "\uFFFD") && strings.Contains(narrow(spelled), narrow(reply.Content))
}

// isAllBroken is beyond a weak model that copies every other word right.
func isAllBroken(text string) bool {
	return strings.Count(text, "\uFFFD") >= 4 && strings.Trim(wide(text), "\uFFFD") == ""
}

func withoutWideCharacters(q *inquiry) Result {
	for _, s := range q.answered {
		if theirs := q.referenceReply(s); theirs == nil || wide(theirs.Content) != "" {
			return verdictf(Inconclusive, "no reply has a character of several bytes")
		}
	}
	return skippedf(history.FeatureSkill, "the model writes no character of several bytes, on the reference either")
}
