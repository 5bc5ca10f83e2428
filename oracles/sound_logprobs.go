package oracles

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/compare"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// soundLogprobs checks logprobs against arithmetic and against the text that they come with. It needs no reference.
type soundLogprobs struct{}

func (*soundLogprobs) Judge(v *view.Case) Result {
	if !v.Target.Logprobs {
		return verdicts.Skip(history.FeatureLogprobs, "the server gives no logprobs")
	}
	asked := samples.Filter(v.Answered, func(s *history.Sample) bool {
		return samples.Field(s, "logprobs").Bool() && strings.TrimSpace(s.Reply.Content) != ""
	})
	var found verdicts.Findings
	positions, informed := 0, slices.ContainsFunc(asked, hasRealEntry)
	listsAlternatives := slices.ContainsFunc(asked, func(s *history.Sample) bool { return slices.ContainsFunc(s.Reply.Logprobs, hasTop) })
	for _, s := range asked {
		positions += len(s.Reply.Logprobs)
		if len(s.Reply.Logprobs) == 0 {
			found.Add(s, "the logprobs that were asked for are missing")
			continue
		}
		// Values taken after a greedy sampler are 0 too, but the token is then in its own list.
		if !hasRealEntry(s) && samples.Field(s, "top_logprobs").Int() > 0 && !s.Asked.Steered && (listsAlternatives || !informed && !s.Checkable()) {
			found.Add(s, "every token has a logprob of 0, and none has the alternatives that were asked for")
		}
		for i, entry := range s.Reply.Logprobs {
			found.Add(s, unsoundEntry(s, entry), verdicts.Factf("at", "position %d, %q with %.3g", i+1, entry.Bytes, entry.Logprob))
		}
		if spelled, exact := replies.LogprobText(s.Reply); !rebuilds(spelled, exact, s.Reply.Content) {
			found.Add(s, "the entries do not spell the text", Fact{Label: "they spell", Text: words.Quote(spelled)})
		}
	}
	v.RestsOn(verdicts.OnLogprobs)
	switch {
	case found.Any():
		return found.Failure(asked)
	case positions == 0:
		return Inconclusive.Because("no reply had logprobs; ask for them with logprobs: true")
	case !informed:
		return Inconclusive.Because("every logprob is 0 with no alternatives, which may be a placeholder; ask for top_logprobs on an open question")
	case !slices.ContainsFunc(asked, func(s *history.Sample) bool { spelled, _ := replies.LogprobText(s.Reply); return spelled != "" }):
		return Pass.Because("%s sound; they have no text to compare with the reply's", words.Plural(positions, "entry is", "entries are"))
	}
	return Pass.Because("%s sound, and spell the text", words.Plural(positions, "entry is", "entries are"))
}

func hasTop(entry wire.TokenLogprob) bool { return len(entry.Top) > 0 }

func hasRealEntry(s *history.Sample) bool {
	return slices.ContainsFunc(s.Reply.Logprobs, func(entry wire.TokenLogprob) bool { return !entry.Placeholder() })
}

func unsoundEntry(s *history.Sample, entry wire.TokenLogprob) string {
	// Servers round logprobs, some to bfloat16.
	const rounding = 0.03
	mass := 0.0
	for _, candidate := range entry.Top {
		if !math.IsNaN(candidate.Logprob) {
			mass += math.Exp(candidate.Logprob)
		}
	}
	// The entry of a split character can stand for several tokens, and have the top list of only one.
	heads := s.Asked.Greedy() && !s.Asked.Steered && hasTop(entry) && replies.NonASCII(string(entry.Bytes)) == ""
	switch {
	case math.IsNaN(entry.Logprob) || entry.Logprob > rounding || math.IsInf(entry.Logprob, -1) && s.Asked.Greedy():
		return "a token's logprob is not a number of at most 0"
	case mass > 1+3*rounding:
		return fmt.Sprintf("the probabilities of a position add up to %.2f", mass)
	case entry.Placeholder() && len(entry.Bytes) > 0 && !s.Asked.Steered && slices.ContainsFunc(s.Reply.Logprobs, hasTop):
		return "a token has a logprob of 0 and no alternatives, where others have real ones"
	case heads && len(entry.Bytes) > 0 && entry.Logprob-entry.Top[0].Logprob > compare.TieTolerance:
		return "a token is likelier than the best of its own list, which must be another position's"
	case heads && entry.Top[0].Logprob-entry.Logprob > compare.TieTolerance:
		return fmt.Sprintf("a greedy token is %.2f nats behind the best of its own list", entry.Top[0].Logprob-entry.Logprob)
	}
	return ""
}

// rebuilds allows entries for markup and stop strings around the text. Entries that name tokens by id alone spell nothing.
func rebuilds(spelled string, exact bool, content string) bool {
	if exact && spelled != "" {
		return strings.Contains(replies.WithoutSpace(strings.ToValidUTF8(spelled, "\uFFFD")), replies.WithoutSpace(replies.Trimmed(content))) ||
			strings.Contains(content, "\uFFFD") && strings.Contains(replies.ASCII(spelled), replies.ASCII(content))
	}
	plain := func(r rune) bool { return r > ' ' && r < unicode.MaxASCII }
	return spelled == "" || replies.IsSubsequence(replies.Keep(content, plain), spelled)
}
