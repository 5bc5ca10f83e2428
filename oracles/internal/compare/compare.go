// Package compare tells a near tie from damage, between two replies to one greedy request.
package compare

import (
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/grading"
	"github.com/inferdiff/inferdiff/oracles/internal/markers"
	"github.com/inferdiff/inferdiff/oracles/internal/markup"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/symptoms"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

const (
	// widestTie is the most, in nats, that a cache or a batch may move the gap between two tokens,
	// when there is no reference to measure the noise with. On quantized weights 0.4 is usual.
	widestTie = 1.5
	// TieTolerance allows for logprobs that are rounded, or computed apart from the choice of token.
	TieTolerance = 0.25
	// earlyBytes is too little text for three replies to part in by near ties alone.
	earlyBytes = 64
)

// Difference is what two replies to one greedy request turned out to differ by.
// A verdict of Inconclusive leaves it to weaker evidence.
type Difference struct {
	Verdict verdicts.Verdict
	Facts   []verdicts.Fact
}

// Replies uses the best evidence at hand: the reference, then logprobs, then the texts.
func Replies(v *view.Case, first, other *history.Sample, group []*history.Sample) Difference {
	if before, after := v.StrictReplay(first), v.StrictReplay(other); before != nil && after != nil {
		if d := weighByReference(before, after); d.Verdict != verdicts.Inconclusive {
			return d
		}
	}
	if d := weighByLogprobs(first.Reply, other.Reply); d.Verdict != verdicts.Inconclusive {
		v.RestsOn(verdicts.OnLogprobs)
		return d
	}
	place := FirstDifference(replies.Text(first.Reply), replies.Text(other.Reply))
	bothRight := first.Checkable() && replies.IsRight(first, first.Reply) && replies.IsRight(other, other.Reply)
	short, long := len(replies.FinalText(first.Reply)), len(replies.FinalText(other.Reply))
	switch {
	case Malformed(v, first) != Malformed(v, other):
		return Difference{verdicts.Fail, []verdicts.Fact{place, {Label: "why it counts", Text: "one of the two is malformed"}}}
	case keepsChanging(group):
		return Difference{verdicts.Fail, []verdicts.Fact{place, {Label: "why it counts", Text: "three requests in a row got three replies; a cache explains only two"}}}
	// Nonsense can follow a right answer, so the two must also be of a size.
	case bothRight && max(short, long) <= 2*min(short, long)+earlyBytes/2:
		return Difference{Verdict: verdicts.Pass}
	}
	return Difference{verdicts.Inconclusive, []verdicts.Fact{place}}
}

// FirstDifference says where two texts part.
func FirstDifference(a, b string) verdicts.Fact {
	if common := strings.ToValidUTF8(a[:commonPrefix(a, b)], ""); common != "" {
		return verdicts.Factf("they part", "after %q", printable.Tail(common, 40))
	}
	return verdicts.Fact{Label: "they part", Text: "at the start"}
}

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// weighByReference looks from where the replies part. Before that they agree, and any fault there is fidelity's to find.
func weighByReference(first, other *grading.Reply) Difference {
	parting := 0
	for parting < min(len(first.Tokens), len(other.Tokens)) && first.Tokens[parting].Emitted.ID == other.Tokens[parting].Emitted.ID {
		parting++
	}
	for _, g := range []*grading.Reply{other, first} {
		bad := g.First(func(s grading.Token) bool { return s.Index >= parting && g.Decisive(s) })
		if against := slices.Concat(bad.Facts(), g.GarbledFacts()); against != nil {
			which := map[*grading.Reply]string{first: "the first reply", other: "the repeat"}[g]
			return Difference{verdicts.Fail, append([]verdicts.Fact{{Label: "at fault", Text: which}}, against...)}
		}
	}
	if parting < min(len(first.Tokens), len(other.Tokens)) {
		return Difference{Verdict: verdicts.Pass}
	}
	return Difference{Verdict: verdicts.Inconclusive}
}

// weighByLogprobs asks whether each side thought the other's token nearly as good where they part.
func weighByLogprobs(first, other wire.Reply) Difference {
	textA, textB := first.Reasoning, other.Reasoning
	if replies.Trimmed(textA) == replies.Trimmed(textB) {
		textA, textB = first.Content, other.Content
	}
	as, bs := entriesFrom(first, textA), entriesFrom(other, textB)
	for len(as) > 0 && len(bs) > 0 && replies.SameToken(as[0].Candidate, bs[0].Candidate) {
		as, bs = as[1:], bs[1:]
	}
	if len(as) < len(bs) {
		as, bs = bs, as
	}
	switch {
	case as == nil || bs == nil || len(as) == 0 || !informative(as[0]):
		return Difference{Verdict: verdicts.Inconclusive}
	case len(bs) == 0:
		// One reply ended with no entry for that. The other's runner-up was at best that end.
		if as[0].Logprob-as[0].Top[1].Logprob > widestTie {
			return Difference{verdicts.Fail, []verdicts.Fact{verdicts.Factf("they part", "one ends where the other, sure of it, goes on with %q", as[0].Bytes)}}
		}
		return Difference{Verdict: verdicts.Pass}
	case !informative(bs[0]):
		return Difference{Verdict: verdicts.Inconclusive}
	}
	a, b := as[0], bs[0]
	leadA, listedA := lead(a, b.Candidate)
	leadB, listedB := lead(b, a.Candidate)
	switch swing := leadA + leadB; {
	case swing > widestTie:
		return Difference{verdicts.Fail, []verdicts.Fact{verdicts.Factf("they part", "at %q against %q; the server's own logprobs moved by at least %.1f nats", a.Bytes, b.Bytes, swing)}}
	case min(leadA, leadB) < -TieTolerance:
		return Difference{verdicts.Fail, []verdicts.Fact{verdicts.Factf("they part", "at %q against %q; by the server's own logprobs one was not the likeliest token", a.Bytes, b.Bytes)}}
	case listedA && listedB && !math.IsNaN(swing):
		return Difference{Verdict: verdicts.Pass}
	}
	return Difference{Verdict: verdicts.Inconclusive}
}

// entriesFrom returns a reply's entries from where a text of its starts, or nil if they do not spell that text.
// Streams leave out the entries of markup, and some servers' entries are not the tokens that they chose.
func entriesFrom(reply wire.Reply, text string) []wire.TokenLogprob {
	var spelled []byte
	for _, entry := range reply.Logprobs {
		spelled = append(spelled, entry.Bytes...)
	}
	start, entries := strings.LastIndex(string(spelled), replies.Trimmed(text)), reply.Logprobs
	if start < 0 || replies.Trimmed(text) == "" {
		return nil
	}
	for ; start >= len(entries[0].Bytes); entries = entries[1:] {
		start -= len(entries[0].Bytes)
	}
	return entries
}

// informative is false for a placeholder, and for the entry of a split character, which is not in its own top list.
func informative(entry wire.TokenLogprob) bool {
	_, listed := lead(entry, entry.Candidate)
	return listed && len(entry.Top) > 1
}

// lead is how far an entry's token is ahead of a rival. For a rival outside the top list it is a lower bound.
func lead(entry wire.TokenLogprob, rival wire.Candidate) (nats float64, listed bool) {
	for _, candidate := range entry.Top {
		if nats = entry.Logprob - candidate.Logprob; replies.SameToken(candidate, rival) {
			return nats, true
		}
	}
	return nats, false
}

// Malformed reports whether a reply has a grave symptom or a leak.
func Malformed(v *view.Case, s *history.Sample) bool {
	return symptoms.Grave(s, s.Reply) || len(markup.FindLeaks(v, markers.NewScanner(v.ChatFormat()), s, s.Reply)) > 0
}

// keepsChanging looks for three requests in a row whose replies all part early.
func keepsChanging(group []*history.Sample) bool {
	partEarly := func(a, b *history.Sample) bool {
		textA, textB := replies.Text(a.Reply), replies.Text(b.Reply)
		return textA != textB && commonPrefix(textA, textB) < earlyBytes
	}
	for i := 2; i < len(group); i++ {
		if a, b, c := group[i-2], group[i-1], group[i]; c.Number == a.Number+2 && partEarly(a, b) && partEarly(b, c) && partEarly(a, c) {
			return true
		}
	}
	return false
}
