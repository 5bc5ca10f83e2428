package reports

import (
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles"
)

// What is kept of a case is bounded, however many requests it has.
const (
	mostExhibits = 8
	mostTokens   = 300
	mostText     = 3000
	widestMargin = 10
)

// Exhibits gathers from a run's history what the HTML report shows besides the results.
type Exhibits struct {
	comparisons map[exchangeKey]*comparison
	kept        map[checkKey]int
	lengths     map[cellKey]successByLength
}

type exchangeKey struct {
	cellKey
	number int
}

type checkKey struct {
	cellKey
	oracle  string
	verdict oracles.Verdict
}

// successByLength is by the number of bits in a prompt's length.
type successByLength map[int]success

type success struct{ right, total, tokens int }

func (s successByLength) add(bucket int, more success) {
	s[bucket] = success{s[bucket].right + more.right, s[bucket].total + more.total, s[bucket].tokens + more.tokens}
}

// NewExhibits returns an empty collection.
func NewExhibits() *Exhibits {
	return &Exhibits{map[exchangeKey]*comparison{}, map[checkKey]int{}, map[cellKey]successByLength{}}
}

// Add takes a case, or a round of a soak, as judge.Review shows it.
func (e *Exhibits) Add(c *history.Case, results []oracles.Result) {
	key := cellKey{c.Target.Name, c.Plan.Name}
	if e.lengths[key] == nil {
		e.lengths[key] = successByLength{}
	}
	for _, o := range oracles.Outcomes(c) {
		if o.Known && o.PromptTokens > 0 {
			e.lengths[key].add(bits.Len(uint(o.PromptTokens)), success{map[bool]int{true: 1}[o.Right], 1, o.PromptTokens})
		}
		for _, result := range results {
			check := checkKey{key, result.Oracle, result.Verdict}
			if len(result.Evidence) > 0 && result.Evidence[0].Exchange == o.Number && e.kept[check] < mostExhibits {
				e.comparisons[exchangeKey{key, o.Number}] = compare(c, o)
				e.kept[check]++
			}
		}
	}
}

// Illustrate gives the report the exhibits of its run. It comes before any merging.
func (r *Report) Illustrate(e *Exhibits) {
	for i := range r.Results {
		result := &r.Results[i]
		key := cellKey{result.Target, result.Case}
		if result.lengths = e.lengths[key]; len(result.Evidence) > 0 {
			result.comparison = e.comparisons[exchangeKey{key, result.Evidence[0].Exchange}]
		}
	}
}

// comparison is a reply beside what it should have been: token by token if it was replayed, and else as text.
type comparison struct {
	Tokens []tokenPair
	// Before and After count the tokens that are left out.
	Before, After int

	Common, Ours, Theirs string
	// Other says whose text Theirs is, or is "" if there is none.
	Other string
}

// tokenPair is the target's token and the reference's first choice after the same text.
type tokenPair struct {
	Position     int
	Ours, Theirs string
	// Margin is the reference's lead over our token, and Gap how far off the target's logprob for it is, in nats.
	Margin, Gap float64
	HasGap      bool
	First       bool
}

// Shade grades the margin from 0 to 4.
func (t tokenPair) Shade() int {
	shade, _ := slices.BinarySearch([]float64{0, 0.3, 1, 3}, t.Margin)
	return shade
}

func compare(c *history.Case, o oracles.Outcome) *comparison {
	if o.Replay != nil && len(o.Replay.Positions) > 0 {
		return compareTokens(o.Replay.Positions, o.Stray)
	}
	ours, theirs, other := spell(o.Reply), "", ""
	twin := slices.IndexFunc(c.Samples, func(s *history.Sample) bool {
		return s.Asked.Greedy() && s.Reply.Answered && spell(s.Reply) != ours && string(history.Essentials(s.Request)) == string(history.Essentials(o.Request))
	})
	switch {
	case o.ReferenceReply != nil && o.ReferenceReply.Answered:
		theirs, other = spell(*o.ReferenceReply), "The reference"
	case twin >= 0:
		theirs, other = spell(c.Samples[twin].Reply), "The target, on the same request"
	}
	a, b := []rune(ours), []rune(theirs)
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return &comparison{
		Common: printable.Tail(string(a[:same]), mostText), Ours: printable.Shorten(string(a[same:]), mostText), Theirs: printable.Shorten(string(b[same:]), mostText), Other: other,
	}
}

func spell(reply wire.Reply) string {
	var parts []string
	if reply.Reasoning != "" {
		parts = append(parts, "(reasoning) "+reply.Reasoning)
	}
	parts = append(parts, reply.Content)
	for _, call := range reply.ToolCalls {
		parts = append(parts, "(call) "+call.Name+" "+call.Arguments)
	}
	return printable.Lines(strings.Trim(strings.Join(parts, "\n"), "\n"))
}

// compareTokens marks the stray token, or else the first that is not the reference's choice.
func compareTokens(positions []history.Position, first int) *comparison {
	if first < 0 {
		first = slices.IndexFunc(positions, func(p history.Position) bool { return p.Emitted.Logprob < p.Top[0].Logprob })
	}
	start := max(0, min(first-mostTokens/3, len(positions)-mostTokens))
	end := min(len(positions), start+mostTokens)
	shown := &comparison{Before: start, After: len(positions) - end}
	for i := start; i < end; i++ {
		p := positions[i]
		pair := tokenPair{
			Position: i + 1, Ours: printable.Line(string(p.Emitted.Bytes)), Theirs: printable.Line(string(p.Top[0].Bytes)),
			Margin: max(0, float64(p.Top[0].Logprob-p.Emitted.Logprob)), First: i == first,
		}
		if j := slices.IndexFunc(p.Claims, func(claim history.Claim) bool { return claim.ID == p.Emitted.ID }); j >= 0 {
			pair.Gap, pair.HasGap = math.Abs(float64(p.Claims[j].Claimed-p.Emitted.Logprob)), true
		}
		shown.Tokens = append(shown.Tokens, pair)
	}
	return shown
}
