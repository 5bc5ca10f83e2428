package samples

import (
	"cmp"
	"path"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
)

// GroupBy keeps the order in which keys first appear.
func GroupBy(samples []*history.Sample, key func(*history.Sample) string) [][]*history.Sample {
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

// ByStepAndVariant groups the same request of every round.
func ByStepAndVariant(samples []*history.Sample) [][]*history.Sample {
	return GroupBy(samples, StepAndVariant)
}

// SplitNames returns the keys of the groups in which some sample has a property, and those of the others.
func SplitNames(samples []*history.Sample, key func(*history.Sample) string, has func(*history.Sample) bool) (with, without []string) {
	for _, group := range GroupBy(samples, key) {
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

// ByPrompt groups the samples that have the same messages.
func ByPrompt(samples []*history.Sample) [][]*history.Sample {
	return GroupBy(samples, func(s *history.Sample) string { return s.Asked.Text() })
}

// Trial names, for each prompt, what its replies are one chance for. Prompts that are sampled with one seed share its
// random numbers, so an unlucky seed makes them all slip together.
func Trial(samples []*history.Sample) func(*history.Sample) string {
	seeds := map[string]string{}
	for _, s := range samples {
		if seed := Field(s, "seed"); !s.Asked.Greedy() && seed.Type == gjson.Number && seed.Num >= 0 {
			seeds[s.Asked.Text()] = seed.Raw
		}
	}
	return func(s *history.Sample) string { return cmp.Or(seeds[s.Asked.Text()], s.Asked.Text()) }
}

// Repeats returns the greedy requests that were sent more than once, in either streaming mode.
func Repeats(samples []*history.Sample) [][]*history.Sample {
	groups := GroupBy(Filter(samples, func(s *history.Sample) bool { return s.Asked.Greedy() && !s.Invalid }), RepeatKey)
	return slices.DeleteFunc(groups, func(group []*history.Sample) bool { return len(group) < 2 })
}

// RepeatKey is the same for requests that differ only in how the reply is reported.
func RepeatKey(s *history.Sample) string {
	return string(s.Response.API) + gjson.GetBytes(s.Request, "model").Raw + string(history.Essentials(s.Request))
}

// Distinct returns the first sample with each text.
func Distinct(samples []*history.Sample) []*history.Sample {
	var firsts []*history.Sample
	for _, group := range GroupBy(samples, func(s *history.Sample) string { return replies.Text(s.Reply) }) {
		firsts = append(firsts, group[0])
	}
	return firsts
}

// StepAndVariant names the part of its case that a sample belongs to, which is the same in every round.
func StepAndVariant(s *history.Sample) string { return path.Join(s.Step, s.Variant) }
