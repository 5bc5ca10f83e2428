package grammar

import (
	"slices"
	"strings"
)

// Text matches any bytes in which none of some tags appears. No Plain token may hold a whole tag.
type Text struct {
	Without []string
	Until   string // if set, the text must end with the first of this tag

	partial string // the end of the text, if it may grow into a tag
}

func (t Text) step(b byte, rest *stack, out *State) {
	t.partial += string([]byte{b})
	begins := func(tag string) bool { return strings.HasPrefix(tag, t.partial) }
	for t.partial != "" && !begins(t.Until) && !slices.ContainsFunc(t.Without, begins) {
		t.partial = t.partial[1:]
	}
	switch {
	case t.partial != "" && t.partial == t.Until:
		out.add(rest)
	case !slices.ContainsFunc(t.Without, func(tag string) bool { return strings.HasSuffix(t.partial, tag) }):
		out.add(rest.push(t))
	}
}

func (t Text) optional() bool { return t.Until == "" }

// NotOpening matches any bytes that do not begin with one of the openings, once whitespace is left out.
type NotOpening []string

func (n NotOpening) step(b byte, rest *stack, out *State) {
	if strings.IndexByte(" \t\r\n", b) >= 0 {
		out.add(rest.push(n))
		return
	}
	var left NotOpening
	for _, opening := range n {
		switch {
		case opening[0] != b:
		case len(opening) == 1:
			return
		default:
			left = append(left, opening[1:])
		}
	}
	if len(left) == 0 {
		out.add(rest.push(Text{}))
		return
	}
	out.add(rest.push(left))
}

func (NotOpening) optional() bool { return true }
