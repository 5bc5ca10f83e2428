package oracles

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// soundLogprobs checks logprobs against arithmetic and against the text that they come with. It needs no reference.
type soundLogprobs struct{}

func (*soundLogprobs) judge(q *inquiry) Result {
	if !q.Target.Logprobs {
		return skippedf(history.FeatureLogprobs, "the server gives no logprobs")
	}
	asked := those(q.answered, func(s *history.Sample) bool {
		return field(s, "logprobs").Bool() && strings.TrimSpace(s.Reply.Content) != ""
	})
	var found findings
	positions, informed := 0, slices.ContainsFunc(asked, hasRealEntry)
	listsAlternatives := slices.ContainsFunc(asked, func(s *history.Sample) bool { return slices.ContainsFunc(s.Reply.Logprobs, hasTop) })
	for _, s := range asked {
		positions += len(s.Reply.Logprobs)
		if len(s.Reply.Logprobs) == 0 {
			found.add(s, "the logprobs that were asked for are missing")
			continue
		}
		// Values taken after a greedy sampler are 0 too, but the token is then in its own list.
		if !hasRealEntry(s) && field(s, "top_logprobs").Int() > 0 && !s.Asked.Steered && (listsAlternatives || !informed && !s.Checkable()) {
			found.add(s, "every token has a logprob of 0, and none has the alternatives that were asked for")
		}
		for i, entry := range s.Reply.Logprobs {
			found.add(s, unsoundEntry(s, entry), factf("at", "position %d, %q with %.3g", i+1, entry.Bytes, entry.Logprob))
		}
		if spelled, exact := spelledByEntries(s.Reply); !rebuilds(spelled, exact, s.Reply.Content) {
			found.add(s, "the entries do not spell the text", Fact{"they spell", quote(spelled)})
		}
	}
	q.using(OnLogprobs)
	switch {
	case found.any():
		return found.failure(asked)
	case positions == 0:
		return verdictf(Inconclusive, "no reply had logprobs; ask for them with logprobs: true")
	case !informed:
		return verdictf(Inconclusive, "every logprob is 0 with no alternatives, which may be a placeholder; ask for top_logprobs on an open question")
	case !slices.ContainsFunc(asked, func(s *history.Sample) bool { spelled, _ := spelledByEntries(s.Reply); return spelled != "" }):
		return verdictf(Pass, "%s sound; they have no text to compare with the reply's", plural(positions, "entry is", "entries are"))
	}
	return verdictf(Pass, "%s sound, and spell the text", plural(positions, "entry is", "entries are"))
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
	heads := s.Asked.Greedy() && !s.Asked.Steered && hasTop(entry) && wide(string(entry.Bytes)) == ""
	switch {
	case math.IsNaN(entry.Logprob) || entry.Logprob > rounding || math.IsInf(entry.Logprob, -1) && s.Asked.Greedy():
		return "a token's logprob is not a number of at most 0"
	case mass > 1+3*rounding:
		return fmt.Sprintf("the probabilities of a position add up to %.2f", mass)
	case entry.Placeholder() && len(entry.Bytes) > 0 && !s.Asked.Steered && slices.ContainsFunc(s.Reply.Logprobs, hasTop):
		return "a token has a logprob of 0 and no alternatives, where others have real ones"
	case heads && len(entry.Bytes) > 0 && entry.Logprob-entry.Top[0].Logprob > tieTolerance:
		return "a token is likelier than the best of its own list, which must be another position's"
	case heads && entry.Top[0].Logprob-entry.Logprob > tieTolerance:
		return fmt.Sprintf("a greedy token is %.2f nats behind the best of its own list", entry.Top[0].Logprob-entry.Logprob)
	}
	return ""
}

// spelledByEntries also reports whether all the entries gave their true bytes.
func spelledByEntries(reply wire.Reply) (spelled string, exact bool) {
	var text strings.Builder
	exact = len(reply.Logprobs) > 0
	for _, entry := range reply.Logprobs {
		text.Write(entry.Bytes)
		exact = exact && (entry.Exact || len(entry.Bytes) == 0)
	}
	return text.String(), exact
}

// rebuilds allows entries for markup and stop strings around the text. Entries that name tokens by id alone spell nothing.
func rebuilds(spelled string, exact bool, content string) bool {
	if exact && spelled != "" {
		return strings.Contains(squeezed(strings.ToValidUTF8(spelled, "\uFFFD")), squeezed(trimmed(content))) ||
			strings.Contains(content, "\uFFFD") && strings.Contains(narrow(spelled), narrow(content))
	}
	plain := func(r rune) bool { return r > ' ' && r < unicode.MaxASCII }
	return spelled == "" || isSubsequence(keeping(content, plain), spelled)
}

func isSubsequence(part, whole string) bool {
	for i := 0; i < len(whole) && part != ""; i++ {
		if whole[i] == part[0] {
			part = part[1:]
		}
	}
	return part == ""
}
