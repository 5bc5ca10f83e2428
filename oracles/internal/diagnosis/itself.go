package diagnosis

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
	"github.com/inferdiff/inferdiff/oracles/internal/samples"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
	"github.com/inferdiff/inferdiff/oracles/internal/view"
)

// This file holds the server against itself, which takes no reference.

// ofOwnLogprobs is the diagnosis if most of the wrong greedy replies have a token that the server's own logprobs rank behind another.
func ofOwnLogprobs(v *view.Case, wrong []*history.Sample) Diagnosis {
	var overruled, ends int
	for _, s := range wrong {
		spelled, _ := replies.LogprobText(s.Reply)
		// Entries that do not spell the reply may be those of other tokens.
		if !s.Asked.Greedy() || s.Asked.Steered || s.Asked.KeepsMarkers || !strings.Contains(replies.ASCII(replies.WithoutSpace(spelled)), replies.ASCII(replies.WithoutSpace(s.Reply.Content))) {
			continue
		}
		if i := slices.IndexFunc(s.Reply.Logprobs, func(entry wire.TokenLogprob) bool { return len(entry.Bytes) > 0 && isOverruled(entry) }); i >= 0 {
			overruled++
			if isEnd(v, s.Reply.Logprobs[i].Top[0]) {
				ends++
			}
		}
	}
	switch {
	case 2*overruled <= len(wrong):
		return Diagnosis{}
	case 2*ends > overruled:
		return suspecting(verdicts.StopLogic).Because("the server's own logprobs favour the end of the turn, and the replies go on")
	}
	return suspecting(verdicts.Sampler).Because("the server passes over the tokens that its own logprobs favour")
}

// isOverruled reports whether an entry ranks its own token behind another. That of a split character says nothing.
func isOverruled(entry wire.TokenLogprob) bool {
	const clearlyBehind = 0.1
	return len(entry.Top) > 1 && replies.NonASCII(string(entry.Bytes)) == "" && entry.Top[0].Logprob-entry.Logprob > clearlyBehind
}

// ofRepeats is the diagnosis if greedy requests get other replies when they are sent again, and not for a near tie.
func ofRepeats(v *view.Case) Diagnosis {
	// Healthy servers move logprobs by up to a fifth of a nat between cold and warm.
	const rounding, nearTie, clearShift, fewestVariants, rarest = 0.25, 0.5, 0.75, 3, 10
	var drawn, moved, movedInBatch, scattered int
	groups := samples.Repeats(v.Answered)
	for _, group := range groups {
		for _, other := range group[1:] {
			switch gap, shift, found := parting(group[0].Reply.Logprobs, other.Reply.Logprobs); {
			// A stream may leave out the entries of markup.
			case !found || other.Asked.Stream != group[0].Asked.Stream:
			case gap > nearTie && shift <= rounding:
				drawn++
			case shift < clearShift:
			case group[0].HadCompany() || other.HadCompany():
				movedInBatch++
			default:
				moved++
			}
		}
		// Rounding knows two ways, cold and warm, and a stream may show a reply differently.
		alone := samples.Filter(group, func(s *history.Sample) bool {
			return !s.HadCompany() && s.Asked.Stream == group[0].Asked.Stream && len(s.Reply.Logprobs) == 0
		})
		if len(samples.Distinct(alone)) >= fewestVariants {
			scattered++
		}
	}
	switch {
	case rarest*(drawn+moved+movedInBatch+scattered) < len(groups):
	case drawn > moved+movedInBatch:
		return suspecting(verdicts.Sampler).Because("a greedy request gets the same logprobs each time, and other tokens")
	case moved > 0:
		return suspecting(verdicts.Cache).Because("the logprobs of a request depend on the requests before it")
	case movedInBatch > 0:
		return suspecting(verdicts.ForwardPass, verdicts.Cache).Because("the logprobs of a request change when it is sent with others")
	case scattered > 0:
		return suspecting(verdicts.Cache, verdicts.Sampler).Because("a greedy request gets another reply each time")
	}
	return Diagnosis{}
}

// parting looks at the first tokens in which two replies differ. gap is how far apart the two are in the reply that
// has them further apart, and shift how much that differs between the replies.
func parting(a, b []wire.TokenLogprob) (gap, shift float64, found bool) {
	for i := range min(len(a), len(b)) {
		if replies.SameToken(a[i].Candidate, b[i].Candidate) {
			continue
		}
		if len(a[i].Top) < 2 || len(b[i].Top) < 2 {
			break
		}
		// A token that is drawn may be in neither list, so what the lists share says whether they moved.
		for _, best := range []wire.Candidate{a[i].Top[0], b[i].Top[0]} {
			shift = max(shift, math.Abs(logprobIn(a[i], best)-logprobIn(b[i], best)))
		}
		gap = max(math.Abs(a[i].Logprob-logprobIn(a[i], b[i].Candidate)), math.Abs(b[i].Logprob-logprobIn(b[i], a[i].Candidate)))
		return gap, shift, !math.IsNaN(gap + shift)
	}
	return 0, 0, false
}

// logprobIn is at most that of the last token listed.
func logprobIn(entry wire.TokenLogprob, token wire.Candidate) float64 {
	i := slices.IndexFunc(entry.Top, func(c wire.Candidate) bool { return replies.SameToken(c, token) })
	return entry.Top[(i+len(entry.Top))%len(entry.Top)].Logprob
}

// RepeatsAgree reports whether greedy requests were sent again, and mostly got the same reply.
func RepeatsAgree(c *history.Case) (agree, known bool) {
	groups, varied := samples.Repeats(view.Of(c).Answered), 0
	for _, group := range groups {
		if len(samples.Distinct(group)) > 1 {
			varied++
		}
	}
	return 2*varied < len(groups), len(groups) > 0
}

var turnMarker = regexp.MustCompile(`<\|\w+\|>|<(start|end)_of_turn>|\[/?INST\]`)

// spellsMarker reports whether a reply writes a marker in several tokens. The model has no token for it then, and has
// seen it in a template that is another model's.
func spellsMarker(s *history.Sample) bool {
	marker := turnMarker.FindString(s.Reply.Content)
	spelled, _ := replies.LogprobText(s.Reply)
	return marker != "" && !strings.Contains(s.Asked.Text(), marker) && strings.Contains(spelled, marker) &&
		!slices.ContainsFunc(s.Reply.Logprobs, func(entry wire.TokenLogprob) bool { return strings.Contains(string(entry.Bytes), marker) })
}

// isWall reports whether a reply is one short piece of text over and over, with no logprobs that show a working model behind it.
func isWall(s *history.Sample) bool {
	const shortest, longestUnit, flat = 8, 4, 0.01
	if slices.ContainsFunc(s.Reply.Logprobs, func(entry wire.TokenLogprob) bool {
		return len(entry.Top) > 1 && entry.Top[0].Logprob-entry.Top[len(entry.Top)-1].Logprob > flat
	}) {
		return false
	}
	text := s.Reply.Reasoning + s.Reply.Content
	// A model that works, but badly, repeats words.
	if strings.Contains(strings.TrimSpace(text), " ") {
		return false
	}
	for size := 1; size <= longestUnit && len(text) >= shortest*size; size++ {
		if strings.Trim(strings.ReplaceAll(text, text[:size], ""), " \n") == "" {
			return true
		}
	}
	return false
}
