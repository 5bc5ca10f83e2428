package oracles

import (
	"math"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
)

const (
	// widestTie is the most, in nats, that a cache or a batch may move the gap between two tokens,
	// when there is no reference to measure the noise with. On quantized weights 0.4 is usual.
	widestTie = 1.5
	// tieTolerance allows for logprobs that are rounded, or computed apart from the choice of token.
	tieTolerance = 0.25
	// earlyBytes is too little text for three replies to part in by near ties alone.
	earlyBytes = 64
)

// difference is what two replies to one greedy request turned out to differ by.
// A verdict of Inconclusive leaves it to weaker evidence.
type difference struct {
	verdict Verdict
	facts   []Fact
}

// weighDifference uses the best evidence at hand: the reference, then logprobs, then the texts.
func weighDifference(q *inquiry, first, other *history.Sample, group []*history.Sample) difference {
	if before, after := q.strictReplay(first), q.strictReplay(other); before != nil && after != nil {
		if d := weighByReference(before, after); d.verdict != Inconclusive {
			return d
		}
	}
	if d := weighByLogprobs(first.Reply, other.Reply); d.verdict != Inconclusive {
		q.using(OnLogprobs)
		return d
	}
	place := partingPlace(wording(first.Reply), wording(other.Reply))
	bothRight := first.Checkable() && isRight(first, first.Reply) && isRight(other, other.Reply)
	short, long := len(finalText(first.Reply)), len(finalText(other.Reply))
	switch {
	case plainlyDamaged(q, first) != plainlyDamaged(q, other):
		return difference{Fail, []Fact{place, {"why it counts", "one of the two is malformed"}}}
	case keepsChanging(group):
		return difference{Fail, []Fact{place, {"why it counts", "three requests in a row got three replies; a cache explains only two"}}}
	// Nonsense can follow a right answer, so the two must also be of a size.
	case bothRight && max(short, long) <= 2*min(short, long)+earlyBytes/2:
		return difference{verdict: Pass}
	}
	return difference{Inconclusive, []Fact{place}}
}

func partingPlace(a, b string) Fact {
	if common := strings.ToValidUTF8(a[:commonPrefix(a, b)], ""); common != "" {
		return factf("they part", "after %q", printable.Tail(common, 40))
	}
	return Fact{"they part", "at the start"}
}

func commonPrefix(a, b string) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// weighByReference looks from where the replies part. Before that they agree, and any fault there is fidelity's to find.
func weighByReference(first, other *graded) difference {
	parting := 0
	for parting < min(len(first.steps), len(other.steps)) && first.steps[parting].Emitted.ID == other.steps[parting].Emitted.ID {
		parting++
	}
	for _, g := range []*graded{other, first} {
		bad := g.first(func(s step) bool { return s.index >= parting && g.decisive(s) })
		if against := slices.Concat(bad.facts(), g.garbling()); against != nil {
			which := map[*graded]string{first: "the first reply", other: "the repeat"}[g]
			return difference{Fail, append([]Fact{{"at fault", which}}, against...)}
		}
	}
	if parting < min(len(first.steps), len(other.steps)) {
		return difference{verdict: Pass}
	}
	return difference{verdict: Inconclusive}
}

// weighByLogprobs asks whether each side thought the other's token nearly as good where they part.
func weighByLogprobs(first, other wire.Reply) difference {
	textA, textB := first.Reasoning, other.Reasoning
	if trimmed(textA) == trimmed(textB) {
		textA, textB = first.Content, other.Content
	}
	as, bs := entriesFrom(first, textA), entriesFrom(other, textB)
	for len(as) > 0 && len(bs) > 0 && sameToken(as[0].Candidate, bs[0].Candidate) {
		as, bs = as[1:], bs[1:]
	}
	if len(as) < len(bs) {
		as, bs = bs, as
	}
	switch {
	case as == nil || bs == nil || len(as) == 0 || !informative(as[0]):
		return difference{verdict: Inconclusive}
	case len(bs) == 0:
		// One reply ended with no entry for that. The other's runner-up was at best that end.
		if as[0].Logprob-as[0].Top[1].Logprob > widestTie {
			return difference{Fail, []Fact{factf("they part", "one ends where the other, sure of it, goes on with %q", as[0].Bytes)}}
		}
		return difference{verdict: Pass}
	case !informative(bs[0]):
		return difference{verdict: Inconclusive}
	}
	a, b := as[0], bs[0]
	leadA, listedA := lead(a, b.Candidate)
	leadB, listedB := lead(b, a.Candidate)
	switch swing := leadA + leadB; {
	case swing > widestTie:
		return difference{Fail, []Fact{factf("they part", "at %q against %q; the server's own logprobs moved by at least %.1f nats", a.Bytes, b.Bytes, swing)}}
	case min(leadA, leadB) < -tieTolerance:
		return difference{Fail, []Fact{factf("they part", "at %q against %q; by the server's own logprobs one was not the likeliest token", a.Bytes, b.Bytes)}}
	case listedA && listedB && !math.IsNaN(swing):
		return difference{verdict: Pass}
	}
	return difference{verdict: Inconclusive}
}

// entriesFrom returns a reply's entries from where a text of its starts, or nil if they do not spell that text.
// Streams leave out the entries of markup, and some servers' entries are not the tokens that they chose.
func entriesFrom(reply wire.Reply, text string) []wire.TokenLogprob {
	var spelled []byte
	for _, entry := range reply.Logprobs {
		spelled = append(spelled, entry.Bytes...)
	}
	start, entries := strings.LastIndex(string(spelled), trimmed(text)), reply.Logprobs
	if start < 0 || trimmed(text) == "" {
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
		if nats = entry.Logprob - candidate.Logprob; sameToken(candidate, rival) {
			return nats, true
		}
	}
	return nats, false
}

func sameToken(a, b wire.Candidate) bool {
	if a.HasID && b.HasID {
		return a.ID == b.ID
	}
	return string(a.Bytes) == string(b.Bytes)
}

func plainlyDamaged(q *inquiry, s *history.Sample) bool {
	symptom, _ := findSymptom(s, s.Reply)
	return symptom != nil && !symptom.Mild || len(findLeaks(q, newScanner(q), s, s.Reply)) > 0
}

// keepsChanging looks for three requests in a row whose replies all part early.
func keepsChanging(group []*history.Sample) bool {
	partEarly := func(a, b *history.Sample) bool {
		textA, textB := wording(a.Reply), wording(b.Reply)
		return textA != textB && commonPrefix(textA, textB) < earlyBytes
	}
	for i := 2; i < len(group); i++ {
		if a, b, c := group[i-2], group[i-1], group[i]; c.Number == a.Number+2 && partEarly(a, b) && partEarly(b, c) && partEarly(a, c) {
			return true
		}
	}
	return false
}
