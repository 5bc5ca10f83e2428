package oracles

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// sameStreamed compares a greedy stream with the unstreamed reply, channel by channel. A difference in how
// the same tokens are reported fails. One in the tokens is weighed, as it may be a near tie.
type sameStreamed struct{}

func (*sameStreamed) judge(q *inquiry) Result {
	pairs := pairUp(those(q.answered, isGreedy), func(s *history.Sample) bool { return s.Asked.Stream })
	var found findings
	var unsettled []Evidence
	equal, tied := 0, 0
	for _, p := range pairs {
		// Servers may send the start of a call that the cap then cuts, and that an unstreamed reply leaves out.
		if p.plain == nil || p.using.Asked.Tools != "" && p.using.Asked.HitCap(p.using.Reply) {
			continue
		}
		whole, stream := p.plain.Reply, p.using.Reply
		if trimmed(whole.Reasoning) == trimmed(stream.Reasoning) && wording(whole) == wording(stream) {
			if !isBlank(whole) && stream.Streamed {
				equal++
			}
			continue
		}
		facts := []Fact{{"unstreamed", describeReply(whole)}}
		if fault := misreported(q.ChatFormat(), whole, stream); fault != "" {
			found.add(p.using, fault, facts...)
			continue
		}
		switch d := weighDifference(q, p.plain, p.using, nil); d.verdict {
		case Fail:
			found.add(p.using, "the stream parts from the unstreamed reply by more than a near tie", append(facts, d.facts...)...)
		case Inconclusive:
			unsettled = append(unsettled, exhibit(p.using, append(facts, d.facts...)...))
		default:
			tied++
		}
	}
	switch {
	case found.any():
		return found.failure(users(pairs))
	case len(unsettled) > 0:
		return verdictf(Inconclusive, "%s from the unstreamed reply, and the text cannot tell a near tie from damage; --weights or logprobs would",
			plural(len(unsettled), "stream parts", "streams part")).showing(unsettled...)
	case equal == 0 && !q.Target.Streaming:
		return skippedf(history.FeatureStreaming, "the server does not stream")
	case equal == 0:
		q.needs.Round = len(pairs) > 0
		return verdictf(Inconclusive, "no greedy stream took the same path as an unstreamed reply before it")
	}
	return verdictf(Pass, "%s the same as unstreamed, in every channel", plural(equal, "stream is", "streams are")).
		noting(tied > 0, "%s at what may be a near tie", plural(tied, "other parts", "others part"))
}

// anyTag matches what an unknown chat format may put around reasoning.
var anyTag = regexp.MustCompile(`<[^<>\s]{1,32}>|\[/?[A-Z_]{1,32}\]`)

// misreported says how two different replies show the same generation, or "" if they need not.
func misreported(format *history.ChatFormat, whole, stream wire.Reply) string {
	a, b := wording(whole), wording(stream)
	untagged := func(text string) string {
		for _, tags := range format.ReasoningTags() {
			text = strings.ReplaceAll(strings.ReplaceAll(text, tags.Close, ""), tags.Open, "")
		}
		return squeezed(anyTag.ReplaceAllString(text, ""))
	}
	switch {
	case untagged(a) == untagged(b) && trimmed(whole.Reasoning) != trimmed(stream.Reasoning):
		return "the same text is in other channels when streamed"
	case len(whole.ToolCalls) != len(stream.ToolCalls) && callText(whole) == callText(stream):
		return "the same calls are divided differently when streamed"
	case len(whole.TokenIDs) > 0 && slices.Equal(whole.TokenIDs, stream.TokenIDs):
		return "the same tokens give other text when streamed"
	case whole.FinishReason == "length" && stream.FinishReason == "length" && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)):
		return "one mode loses the end of a reply at the cap"
	// A near tie can swap one wide character for another, but it does not make them vanish.
	case narrow(a) == narrow(b) && (wide(a) == "") != (wide(b) == ""), narrow(a) == narrow(b) && strings.Contains(a+b, "\uFFFD"):
		return "characters of several bytes are lost or broken in one mode"
	case loosely(a) != loosely(b) && squeezed(a) == squeezed(b) && len(strings.Fields(a))-len(strings.Fields(b)) > 1:
		return "spaces are lost when streamed"
	}
	return ""
}

func callText(reply wire.Reply) string {
	var arguments strings.Builder
	for _, call := range reply.ToolCalls {
		arguments.WriteString(call.Arguments)
	}
	return squeezed(arguments.String())
}

func keeping(text string, keep func(rune) bool) string {
	return strings.Map(func(r rune) rune {
		if keep(r) {
			return r
		}
		return -1
	}, text)
}

func squeezed(text string) string { return strings.Join(strings.Fields(text), "") }
func narrow(text string) string {
	return keeping(squeezed(text), func(r rune) bool { return r <= unicode.MaxASCII })
}
func wide(text string) string {
	return keeping(text, func(r rune) bool { return r > unicode.MaxASCII })
}
