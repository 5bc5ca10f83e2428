package grammar

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// The rules in this file are for values that are written otherwise than as JSON.

// Lazy matches a rule that is made when it is first needed, which allows recursion.
func Lazy(build func() Rule) Rule { return lazy(sync.OnceValue(build)) }

type lazy func() Rule

func (l lazy) step(b byte, rest *stack, out *State) { l().step(b, rest, out) }

func (l lazy) optional() bool { return l().optional() }

// Raw matches Min to Max characters of valid UTF-8, with no escapes, in which a tag does not appear.
type Raw struct {
	Min, Max int
	Without  string

	partial string // the end of the text, if it may grow into the tag
	pending State  // of a character that has begun
}

func (r Raw) step(b byte, rest *stack, out *State) {
	switch {
	case r.pending.Alive():
		if r.pending = r.pending.Step(b); !r.pending.Alive() {
			return
		}
		if r.pending.Complete() {
			r.pending = State{}
		}
	case r.Max == 0, b >= utf8.RuneSelf && continuation(b) == nil:
		return
	default:
		if r.Min = max(0, r.Min-1); r.Max != Unlimited {
			r.Max--
		}
		if b >= utf8.RuneSelf {
			r.pending = Start(continuation(b))
		}
	}
	for r.partial += string([]byte{b}); !strings.HasPrefix(r.Without, r.partial); {
		r.partial = r.partial[1:]
	}
	if r.partial != r.Without {
		out.add(rest.push(r))
	}
}

func (r Raw) optional() bool { return r.Min == 0 && !r.pending.Alive() }

// Items matches Min to Max items, none of which may be empty.
type Items struct {
	Item      func(index int) Rule
	Separator Rule
	Min, Max  int

	count int
}

func (i Items) step(b byte, rest *stack, out *State) {
	if i.count == i.Max {
		return
	}
	item := i.Item(i.count)
	if i.count > 0 {
		item = Sequence{i.Separator, item}
	}
	i.count++
	item.step(b, rest.push(i), out)
}

func (i Items) optional() bool { return i.count >= i.Min }

// Members matches what an Object has between its braces, with keys that have no quotes. No property's name may be
// empty. A key of the writer's own choosing is a word.
type Members struct {
	Properties []Property
	Others     Rule // the value under any other key; nil if there are none
	Separator  Rule
	BeforeKey  Rule
	// AfterKey gives the rest of a member, which must not begin as a word would go on.
	AfterKey func(key string, value Rule) Rule

	used []string
}

func (m Members) step(b byte, rest *stack, out *State) {
	var known []Case
	for _, property := range m.Properties {
		if property.Value != nil && !slices.Contains(m.used, property.Name) {
			known = append(known, Case{property.Name, afterBareKey{&m, property.Name, property.Value}})
		}
	}
	var keys Choice
	if len(known) > 0 {
		keys = append(keys, Lazy(func() Rule { return Switch(known) }))
	}
	if m.Others != nil && m.optional() {
		keys = append(keys, bareKey{members: &m})
	}
	switch {
	case keys == nil:
	case m.used == nil:
		Sequence{m.BeforeKey, keys}.step(b, rest, out)
	default:
		Sequence{m.Separator, m.BeforeKey, keys}.step(b, rest, out)
	}
}

func (m Members) optional() bool {
	return !slices.ContainsFunc(m.Properties, func(p Property) bool { return p.Required && !slices.Contains(m.used, p.Name) })
}

// afterBareKey is the rest of a member, and the members that follow.
type afterBareKey struct {
	members *Members
	key     string
	value   Rule
}

func (a afterBareKey) step(b byte, rest *stack, out *State) {
	next := *a.members
	next.used = append(slices.Clip(next.used), a.key)
	next.AfterKey(a.key, a.value).step(b, rest.push(next), out)
}

func (afterBareKey) optional() bool { return false }

// bareKey is a key of the writer's own choosing.
type bareKey struct {
	members *Members
	text    string
}

func (k bareKey) step(b byte, rest *stack, out *State) {
	known := func(p Property) bool { return p.Name == k.text }
	switch {
	case b == '_' || b == '-' || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z':
		out.add(rest.push(bareKey{k.members, k.text + string(rune(b))}))
	case k.text != "" && !slices.Contains(k.members.used, k.text) && !slices.ContainsFunc(k.members.Properties, known):
		afterBareKey{k.members, k.text, k.members.Others}.step(b, rest, out)
	}
}

func (bareKey) optional() bool { return false }
