package oracles

import (
	"regexp"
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

// sameStreamed compares a greedy stream with the unstreamed reply, channel by channel. A difference in how
// the same tokens are reported fails. One in the tokens is weighed, as it may be a near tie.
type sameStreamed struct{}

func (*sameStreamed) Judge(v *view.Case) Result {
	pairs := samples.Pairs(samples.Filter(v.Answered, samples.IsGreedy), func(s *history.Sample) bool { return s.Asked.Stream })
	var found verdicts.Findings
	var unsettled []Evidence
	equal, tied := 0, 0
	for _, p := range pairs {
		// Servers may send the start of a call that the token limit then cuts, and that an unstreamed reply leaves out.
		if p.Plain == nil || p.Using.Asked.Tools != "" && p.Using.Asked.HitCap(p.Using.Reply) {
			continue
		}
		whole, stream := p.Plain.Reply, p.Using.Reply
		if replies.Trimmed(whole.Reasoning) == replies.Trimmed(stream.Reasoning) && replies.Text(whole) == replies.Text(stream) {
			if !replies.IsBlank(whole) && stream.Streamed {
				equal++
			}
			continue
		}
		facts := []Fact{{Label: "unstreamed", Text: words.Reply(whole)}}
		if fault := misreported(v.ChatFormat(), whole, stream); fault != "" {
			found.Add(p.Using, fault, facts...)
			continue
		}
		d := compare.Replies(v, p.Plain, p.Using, nil)
		if d.Verdict != Fail && len(whole.ToolCalls)+len(stream.ToolCalls) > 0 {
			d = weighByOwnReply(v, p, d)
		}
		switch d.Verdict {
		case Fail:
			found.Add(p.Using, "the stream parts from the unstreamed reply by more than a near tie", append(facts, d.Facts...)...)
		case Inconclusive:
			unsettled = append(unsettled, verdicts.EvidenceOf(p.Using, append(facts, d.Facts...)...))
		default:
			tied++
		}
	}
	switch {
	case found.Any():
		return found.Failure(samples.Using(pairs))
	case len(unsettled) > 0:
		return Inconclusive.Because("%s from the unstreamed reply, and the text cannot tell a near tie from damage; %s or logprobs would",
			words.Plural(len(unsettled), "stream parts", "streams part"), v.BetterReference()).Showing(unsettled...)
	case equal == 0 && !v.Target.Streaming:
		return verdicts.Skip(history.FeatureStreaming, "the server does not stream")
	case equal == 0:
		v.AskForAnotherTry(samples.Using(pairs))
		return Inconclusive.Because("no greedy stream took the same path as an unstreamed reply before it")
	}
	return Pass.Because("%s the same as unstreamed, in every channel", words.Plural(equal, "stream is", "streams are")).
		Noting(tied > 0, "%s at what may be a near tie", words.Plural(tied, "other parts", "others part"))
}

// weighByOwnReply is for replies with calls, which no replay can follow. The mode that has the reference's sure reply is the right one.
func weighByOwnReply(v *view.Case, p samples.Pair, otherwise compare.Difference) compare.Difference {
	theirs := v.ReferenceReply(p.Plain)
	if theirs == nil || len(theirs.ToolCalls) == 0 {
		return otherwise
	}
	for _, modes := range [][2]*history.Sample{{p.Plain, p.Using}, {p.Using, p.Plain}} {
		if replies.Text(modes[0].Reply) != replies.Text(*theirs) {
			continue
		}
		if against := v.ProvesMiss(modes[0], *theirs); against != nil {
			return compare.Difference{Verdict: Fail, Facts: append([]Fact{{Label: "reference", Text: words.Reply(*theirs)}}, against...)}
		}
	}
	return otherwise
}

// anyTag matches what an unknown chat format may put around reasoning.
var anyTag = regexp.MustCompile(`<[^<>\s]{1,32}>|\[/?[A-Z_]{1,32}\]`)

// misreported says how two different replies show the same generation, or "" if they need not.
func misreported(format *history.ChatFormat, whole, stream wire.Reply) string {
	a, b := replies.Text(whole), replies.Text(stream)
	untagged := func(text string) string {
		for _, tags := range format.ReasoningTags() {
			text = strings.ReplaceAll(strings.ReplaceAll(text, tags.Close, ""), tags.Open, "")
		}
		return replies.WithoutSpace(anyTag.ReplaceAllString(text, ""))
	}
	sameReasoning := replies.Trimmed(whole.Reasoning) == replies.Trimmed(stream.Reasoning)
	sameCalls := len(whole.ToolCalls) > 0 && replies.SameCalls(replies.Calls(whole), replies.Calls(stream))
	sameCount := whole.Usage != nil && stream.Usage != nil && whole.Usage.CompletionTokens > 0 && whole.Usage.CompletionTokens == stream.Usage.CompletionTokens
	switch {
	case untagged(a) == untagged(b) && !sameReasoning:
		return "the same text is in other channels when streamed"
	case len(whole.ToolCalls) != len(stream.ToolCalls) && replies.CallText(whole) == replies.CallText(stream):
		return "the same calls are divided differently when streamed"
	case sameCalls && repeatsCalls(stream, whole):
		return "the text of a call also arrives as content when streamed"
	case sameCalls && repeatsCalls(whole, stream):
		return "the text of a call also arrives as content when not streamed"
	case sameCalls && sameCount && sameReasoning && (replies.FinalText(whole) == "") != (replies.FinalText(stream) == ""):
		return "only one mode has text beside the calls, though both count the same tokens"
	case len(whole.TokenIDs) > 0 && slices.Equal(whole.TokenIDs, stream.TokenIDs):
		return "the same tokens give other text when streamed"
	case whole.FinishReason == "length" && stream.FinishReason == "length" && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)):
		return "one mode loses the end of a reply at max_tokens"
	// A near tie can swap one wide character for another, but it does not make them vanish.
	case replies.ASCII(a) == replies.ASCII(b) && (replies.NonASCII(a) == "") != (replies.NonASCII(b) == ""), replies.ASCII(a) == replies.ASCII(b) && strings.Contains(a+b, "\uFFFD"):
		return "characters of several bytes are lost or broken in one mode"
	case replies.Normalized(a) != replies.Normalized(b) && replies.WithoutSpace(a) == replies.WithoutSpace(b) && len(strings.Fields(a))-len(strings.Fields(b)) > 1:
		return "spaces are lost when streamed"
	}
	return ""
}

// repeatsCalls reports whether all the content that a reply has over another is made of its calls' own letters and digits, in their order.
func repeatsCalls(reply, other wire.Reply) bool {
	// Fewer are in any call by chance.
	const fewest = 6
	bare := func(text string) string {
		return replies.Keep(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
	}
	var calls, arguments string
	for _, call := range reply.ToolCalls {
		calls, arguments = calls+bare("name"+call.Name+"arguments"+call.Arguments), arguments+bare(call.Arguments)
	}
	extra, longer := strings.CutPrefix(bare(replies.FinalText(reply)), bare(replies.FinalText(other)))
	return longer && len(extra) >= max(fewest, len(arguments)/4) && replies.IsSubsequence(extra, calls)
}
