package scenarios

import (
	"cmp"
	"math"
	"slices"
)

// longPrompt is the padding, in tokens, above which a case may leave a faulty server damaged.
const longPrompt = 1000

// InRunOrder returns the cases in the order to run them: one of each built-in scenario, for an early verdict, and then the rest.
// A user's case may set the server up for those after it.
func InRunOrder(cases []Case) []Case {
	return inTurns(cases, 1, func(c Case) bool { return c.source == BuiltIn })
}

// InTurns gives each scenario so many turns, of one short case each, before the rest of the cases run side by side with
// those whose prompts they share. Long prompts come after short ones, so that a server which they damage fails as few
// other cases as may be. At each length a case with sentinels on both sides of the long prompt is first: only one that
// has seen the server sound can tell what the prompt did to it.
func InTurns(cases []Case, turns int) []Case {
	return inTurns(cases, turns, func(Case) bool { return true })
}

func inTurns(cases []Case, turns int, takesTurn func(Case) bool) []Case {
	turn, taken := map[string]int{}, map[string]int{}
	for _, c := range cases {
		switch {
		case c.MayPoison:
		case !takesTurn(c):
			turn[c.Name] = turns
		default:
			turn[c.Name] = min(taken[c.Scenario], turns)
			taken[c.Scenario]++
		}
	}
	return slices.SortedStableFunc(slices.Values(cases), func(a, b Case) int {
		return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.stress(), b.stress()), cmp.Compare(b.watches(), a.watches()), cmp.Compare(turn[a.Name], turn[b.Name]))
	})
}

// Size returns the number of requests in a round, and the tokens of the longest padding.
func (c Case) Size() (requests, padding int) {
	for _, s := range c.steps {
		requests, padding = requests+s.repeat, max(padding, s.pad.Tokens)
	}
	return requests, padding
}

// stress returns the case's longest padding, or 0 if that is short.
func (c Case) stress() int {
	longest := 0
	for _, s := range c.steps {
		if s.pad.Tokens > longPrompt {
			longest = max(longest, s.pad.Tokens)
		}
		if s.pad.Context > 0 {
			return math.MaxInt
		}
	}
	return longest
}

// watches counts the ends of a long case at which it has a sentinel.
func (c Case) watches() (ends int) {
	if c.stress() == 0 {
		return 0
	}
	for _, s := range []step{c.steps[0], c.steps[len(c.steps)-1]} {
		if s.sentinel {
			ends++
		}
	}
	return ends
}
