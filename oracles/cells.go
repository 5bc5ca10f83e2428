package oracles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/stats"
)

// groupBy keeps the order in which keys first appear.
func groupBy(samples []*history.Sample, key func(*history.Sample) string) [][]*history.Sample {
	var groups [][]*history.Sample
	index := map[string]int{}
	for _, s := range samples {
		k := key(s)
		if _, known := index[k]; !known {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], s)
	}
	return groups
}

func byCell(samples []*history.Sample) [][]*history.Sample { return groupBy(samples, cellOf) }

// tallyPrompts counts each distinct prompt once, as bad if any reply to it is: a server repeats its slips.
func tallyPrompts(samples []*history.Sample, bad func(*history.Sample) bool) stats.Tally {
	var tally stats.Tally
	for _, group := range groupBy(samples, func(s *history.Sample) string { return s.Asked.Text() }) {
		// Every sample is looked at, so that all the evidence that bad needs is asked for at once.
		tally.Add(len(slices.DeleteFunc(group, func(s *history.Sample) bool { return !bad(s) })) > 0)
	}
	return tally
}

// modesDiffer reports whether one streaming mode does clearly worse than the other on the same requests.
func modesDiffer(samples []*history.Sample, bad func(*history.Sample) bool) bool {
	var paired []*history.Sample
	streams := func(s *history.Sample) bool { return s.Asked.Stream }
	plain := func(s *history.Sample) bool { return !s.Asked.Stream }
	for _, group := range groupBy(samples, repeatKey) {
		if slices.ContainsFunc(group, streams) && slices.ContainsFunc(group, plain) {
			paired = append(paired, group...)
		}
	}
	byVariant := groupBy(paired, func(s *history.Sample) string { return s.Variant })
	return slices.ContainsFunc(append(byVariant, paired), func(group []*history.Sample) bool {
		a, b := tallyPrompts(slices.DeleteFunc(slices.Clone(group), streams), bad), tallyPrompts(slices.DeleteFunc(slices.Clone(group), plain), bad)
		return min(stats.Fisher(a, b), stats.Fisher(b, a)) < clearGap
	})
}

// whereItFails names the steps with a bad reply and those with none, or the variants if only those set them apart.
func whereItFails(samples []*history.Sample, bad func(*history.Sample) bool) string {
	step := func(s *history.Sample) string { return s.Step }
	variant := func(s *history.Sample) string { return s.Variant }
	where := ""
	for _, key := range []func(*history.Sample) string{step, variant} {
		failing, sound := splitNames(samples, key, bad)
		// The values of a span such as question=1..3 are only further draws, and set nothing apart.
		if len(failing) > 0 && len(sound) > 0 && !strings.ContainsAny(failing[0], "=") {
			where += fmt.Sprintf(", in %s but not in %s", inWords(failing, "and"), inWords(sound, "or"))
		}
	}
	return where
}

// splitNames returns the keys of the groups in which some sample has a property, and those of the others.
func splitNames(samples []*history.Sample, key func(*history.Sample) string, has func(*history.Sample) bool) (with, without []string) {
	for _, group := range groupBy(samples, key) {
		switch name := key(group[0]); {
		case name == "":
		case slices.ContainsFunc(group, has):
			with = append(with, name)
		default:
			without = append(without, name)
		}
	}
	return with, without
}

func inWords(names []string, conjunction string) string {
	const most = 5
	if len(names) > most {
		names = append(names[:most-1:most-1], fmt.Sprintf("%d more", len(names)-most+1))
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
	}
	return names[0]
}

// unevenSpeculation says if only some kinds of request are drafted for. A fault of speculation then shows only in those.
func unevenSpeculation(target history.Target, samples []*history.Sample) string {
	mode := func(s *history.Sample) string {
		return map[bool]string{true: "greedy", false: "sampled"}[s.Asked.Greedy()] + map[bool]string{true: " streamed", false: " unstreamed"}[s.Asked.Stream]
	}
	// A reply says nothing of its drafts without whatever carries this server's counts of them.
	counted := those(samples, func(s *history.Sample) bool {
		unread := target.MetaInfo && !s.Reply.MetaInfo || target.DraftCounters && s.Drafts == nil
		return s.Reply.Speculated || s.Reply.Usage != nil && !unread
	})
	with, without := splitNames(counted, mode, func(s *history.Sample) bool { return s.Reply.Speculated })
	if len(with) == 0 || len(without) == 0 {
		return ""
	}
	return fmt.Sprintf("the server reports speculation for %s requests, and none for %s ones", inWords(with, "and"), inWords(without, "or"))
}
