package diagnosis

import (
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// several texts with one offset are no coincidence.
const several = 3

// shape sums up the counts of the conversations that have the same roles.
type shape struct {
	// least and most are offsets, and shortest and longest the reference's counts.
	least, most, shortest, longest int
	texts                          int
	beyondASCII                    bool
}

func (s shape) isSteady() bool { return s.least == s.most }

func shapesOf(v *view.Case) (shapes []shape) {
	plain := samples.Filter(v.Answered, func(s *history.Sample) bool { return !s.Asked.RendersFreely() })
	for _, group := range samples.GroupBy(samplesOf(countsOf(v, plain)), shapeOf) {
		var offsets, lengths []int
		texts, beyondASCII := map[string]bool{}, false
		for _, c := range countsOf(v, group) {
			offsets, lengths, texts[c.Asked.Text()] = append(offsets, c.offset()), append(lengths, c.ours), true
			beyondASCII = beyondASCII || replies.NonASCII(c.Asked.Text()) != ""
		}
		shapes = append(shapes, shape{slices.Min(offsets), slices.Max(offsets), slices.Min(lengths), slices.Max(lengths), len(texts), beyondASCII})
	}
	return shapes
}

// OfShapes reads the counts of every case. What a tokenizer adds follows the text, and what a template adds follows the turns.
// One token more or less in every prompt may be either's, since a BOS is.
func OfShapes(whole *history.Case) Diagnosis {
	const many, edges = 6, 2
	shapes := shapesOf(view.Of(whole))
	if slices.ContainsFunc(shapes, func(s shape) bool { return s.most-s.least > 1 }) {
		return Diagnosis{}
	}
	steady := !slices.ContainsFunc(shapes, func(s shape) bool { return !s.isSteady() })
	template := suspecting(verdicts.Template)
	for _, a := range shapes {
		if steady && a.texts >= several && max(a.least, -a.least) > 1 {
			return template.Because("the count is off by %+d tokens whatever the text", a.least)
		}
		for _, b := range shapes {
			switch {
			case a.least <= b.most && b.least <= a.most:
			case steady && a.texts >= many && a.beyondASCII && a.least == 0:
				return template.Because("texts of many kinds are counted rightly, and a conversation with other turns is off by %+d tokens", b.least)
			case a.texts < 2:
			case steady && b.texts >= 2,
				// More text could only put a tokenizer further off.
				a.longest < b.shortest && a.least > edges && a.least-b.most > edges:
				return template.Because("the count is off by %+d or %+d tokens, which follows the turns and not the text", a.least, b.least)
			}
		}
	}
	return Diagnosis{}
}

// OffByOne reports whether every prompt, of several texts, has one token too many, or every one has one too few.
func OffByOne(whole *history.Case) bool {
	shapes, texts := shapesOf(view.Of(whole)), 0
	for _, s := range shapes {
		if texts += s.texts; !s.isSteady() || s.least != shapes[0].least || s.least*s.least != 1 {
			return false
		}
	}
	return texts >= several
}
