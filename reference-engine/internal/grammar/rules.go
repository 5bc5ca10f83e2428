package grammar

import (
	"slices"
	"sort"
	"strings"
)

// Sequence matches its rules one after another. The empty one matches the empty text.
type Sequence []Rule

func (s Sequence) step(b byte, rest *stack, out *State) {
	for i, rule := range s {
		after := rest
		if i+1 < len(s) {
			after = rest.push(s[i+1:])
		}
		if rule.step(b, after, out); !rule.optional() {
			return
		}
	}
}

func (s Sequence) optional() bool {
	return !slices.ContainsFunc(s, func(rule Rule) bool { return !rule.optional() })
}

// Choice matches any one of its rules. A pointer to one can be filled in later, which allows recursion.
type Choice []Rule

func (c Choice) step(b byte, rest *stack, out *State) {
	for _, rule := range c {
		rule.step(b, rest, out)
	}
}

func (c Choice) optional() bool { return slices.ContainsFunc(c, Rule.optional) }

// Optional matches its rule or the empty text.
func Optional(rule Rule) Rule { return Choice{rule, Sequence{}} }

// Repeated matches its rule, which must not match the empty text, any number of times.
type Repeated struct{ Rule }

func (r Repeated) step(b byte, rest *stack, out *State) { r.Rule.step(b, rest.push(r), out) }

func (Repeated) optional() bool { return true }

// Literal matches itself, and must not be empty.
type Literal string

func (l Literal) step(b byte, rest *stack, out *State) {
	switch {
	case l[0] != b:
	case len(l) == 1:
		out.add(rest)
	default:
		out.add(rest.push(l[1:]))
	}
}

func (Literal) optional() bool { return false }

// span matches one byte of a range.
type span struct{ first, last byte }

func (s span) step(b byte, rest *stack, out *State) {
	if s.first <= b && b <= s.last {
		out.add(rest)
	}
}

func (span) optional() bool { return false }

// Case is a text, which must not be empty, and what follows it.
type Case struct {
	Text string
	Then Rule // may be nil
}

// Switch matches one of the cases. Unlike a Choice, it is a single reading however many there are.
func Switch(cases []Case) Rule {
	byText := func(a, b Case) int { return strings.Compare(a.Text, b.Text) }
	return switched{cases: slices.SortedStableFunc(slices.Values(cases), byText)}
}

// switched has the sorted cases that begin with the bytes read, and are longer.
type switched struct {
	cases []Case
	read  int
}

func (s switched) step(b byte, rest *stack, out *State) {
	cases := s.cases[sort.Search(len(s.cases), func(i int) bool { return s.cases[i].Text[s.read] >= b }):]
	cases = cases[:sort.Search(len(cases), func(i int) bool { return cases[i].Text[s.read] > b })]
	for ; len(cases) > 0 && len(cases[0].Text) == s.read+1; cases = cases[1:] {
		if then := cases[0].Then; then != nil {
			out.add(rest.push(then))
		} else {
			out.add(rest)
		}
	}
	if len(cases) > 0 {
		out.add(rest.push(switched{cases, s.read + 1}))
	}
}

func (switched) optional() bool { return false }

// maxIndent bounds Space, because a model that is denied its choice often writes whitespace for ever.
const maxIndent = 20

// Space matches nothing, one space, or one or two newlines and an indent.
var Space Rule = Choice{Literal(" "), Sequence{Literal("\n"), Optional(Literal("\n")), indent(maxIndent)}, Sequence{}}

// indent matches up to so many spaces and tabs.
type indent int

func (i indent) step(b byte, rest *stack, out *State) {
	if i > 0 && (b == ' ' || b == '\t') {
		out.add(rest.push(i - 1))
	}
}

func (indent) optional() bool { return true }
