package oracles

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// deterministic compares each repeat of a greedy request with the first reply to it.
// Healthy servers flip near ties between cold and warm, so a difference is weighed before it counts.
type deterministic struct{}

func (*deterministic) judge(q *inquiry) Result {
	groups := groupRepeats(q.answered)
	if len(groups) == 0 {
		return verdictf(Inconclusive, "no request with temperature 0 was sent twice; use repeat or again")
	}
	if groups = slices.DeleteFunc(groups, func(group []*history.Sample) bool { return !slices.ContainsFunc(group, saysSomething) }); len(groups) == 0 {
		return verdictf(Inconclusive, "every repeated request got a blank reply, so there is nothing to compare")
	}
	result := compareRepeats(q, groups)
	if result.Verdict != Fail {
		if stale, found := findStaleReplies(q); found {
			return stale
		}
	}
	return notingFlush(result, groups)
}

func compareRepeats(q *inquiry, groups [][]*history.Sample) Result {
	if q.Target.Declared.BitDeterministic {
		if changes := exactChanges(q, groups); len(changes) > 0 {
			return verdictf(Fail, "%s changed on a repeat, although the server is declared bit-deterministic", replies(len(changes))).showing(changes...)
		}
	}
	found := map[Verdict][]Evidence{}
	var lostAnswers, gainedAnswers stats.Tally
	repeats := 0
	for _, group := range groups {
		repeats += len(group) - 1
		first, variants := group[0], distinctReplies(group)
		for _, other := range variants[1:] {
			d := weighDifference(q, first, other, group)
			facts := append([]Fact{firstReply(first)}, d.facts...)
			found[d.verdict] = append(found[d.verdict], exhibit(other, facts...))
		}
		if first.Checkable() {
			last := variants[len(variants)-1]
			lostAnswers.Add(isRight(first, first.Reply) && !isRight(last, last.Reply))
			gainedAnswers.Add(!isRight(first, first.Reply) && isRight(last, last.Reply))
		}
	}
	requests := plural(len(groups), "greedy request", "greedy requests")
	repeatsThat := func(one, many string) string {
		return plural(repeats, "repeat of "+requests+" "+one, "repeats of "+requests+" "+many)
	}
	switch {
	case len(found[Fail]) > 0:
		return verdictf(Fail, "%s to %s changed on a repeat, by more than a near tie", replies(len(found[Fail])), requests).showing(found[Fail]...)
	case len(found[Inconclusive]) > 0 && stats.Fisher(lostAnswers, gainedAnswers) < clearGap:
		return verdictf(Fail, "%d of %s lost the right answer on a repeat", lostAnswers.Bad, requests).showing(found[Inconclusive]...)
	case len(found[Inconclusive]) > 0:
		q.needs.Round = lostAnswers.Bad > 0
		return verdictf(Inconclusive, "%s changed on a repeat, and the text cannot tell a near tie from damage; --weights or logprobs would",
			replies(len(found[Inconclusive]))).showing(found[Inconclusive]...)
	case len(found[Pass]) > 0:
		return verdictf(Pass, "%s, but for %s", repeatsThat("agrees", "agree"), plural(len(found[Pass]), "harmless flip", "harmless flips")).
			noting(true, "healthy servers flip near ties between cold and warm")
	}
	return verdictf(Pass, "%s identical", repeatsThat("is", "are"))
}

func firstReply(s *history.Sample) Fact {
	return factf("first reply", "%s (step %s)", describeReply(s.Reply), s.Step)
}

// groupRepeats returns the greedy requests that were sent more than once, in either streaming mode.
func groupRepeats(samples []*history.Sample) [][]*history.Sample {
	groups := groupBy(slices.DeleteFunc(slices.Clone(samples), func(s *history.Sample) bool { return !s.Asked.Greedy() || s.Invalid }), repeatKey)
	return slices.DeleteFunc(groups, func(group []*history.Sample) bool { return len(group) < 2 })
}

// repeatKey is the same for requests that differ only in how the reply is reported.
func repeatKey(s *history.Sample) string {
	return gjson.GetBytes(s.Request, "model").Raw + string(history.Essentials(s.Request))
}

// wording is a reply's text, less what the two streaming modes may trim or encode differently.
func wording(reply wire.Reply) string {
	var parts []string
	for _, c := range channels(wire.Reply{Reasoning: reply.Reasoning, Content: reply.Content}) {
		parts = append(parts, trimmed(c.text))
	}
	for _, call := range reply.ToolCalls {
		parts = append(parts, call.Name+" "+canonical(call.Arguments))
	}
	return strings.Join(parts, "\n")
}

func trimmed(text string) string {
	return strings.TrimSpace(strings.TrimRight(text, string(utf8.RuneError)))
}

func distinctReplies(samples []*history.Sample) []*history.Sample {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(samples), func(s *history.Sample) bool {
		text := wording(s.Reply)
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}
