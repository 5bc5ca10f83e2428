package grammar

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// Plain reports whether text is whole characters that mean nothing special in a String or a Text. Most tokens are.
func Plain(text []byte) bool {
	return utf8.Valid(text) && !bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == '<' || r == '[' })
}

// Room returns how many Plain characters may follow, if it is known that it does not matter which they are.
func (s State) Room() (characters int, known bool) {
	known = true
	for _, reading := range s.readings {
		if reading == nil {
			continue
		}
		room, free := roomOf(reading.rule)
		characters, known = max(characters, room), known && free
	}
	return characters, known || characters == Unlimited
}

func roomOf(rule Rule) (characters int, known bool) {
	switch rule := rule.(type) {
	case stringBody:
		return rule.Max, true
	case freeKey:
		return rule.state.Room()
	case Text:
		if rule.partial == "" {
			return Unlimited, true
		}
	case Raw:
		if rule.Max == Unlimited && rule.partial == "" && !rule.pending.Alive() {
			return Unlimited, true
		}
	}
	return 0, false
}

// InText reports whether some reading is in free text, as opposed to JSON or markup.
func (s State) InText() bool {
	return s.at(func(rule Rule) bool {
		switch rule.(type) {
		case Text, NotOpening:
			return true
		}
		return false
	})
}

// InString reports whether some reading is between two characters of a string of the writer's own choosing.
func (s State) InString() bool {
	return s.at(func(rule Rule) bool {
		if key, ok := rule.(freeKey); ok {
			return key.state.InString()
		}
		_, ok := rule.(stringBody)
		return ok
	})
}

func (s State) at(matches func(Rule) bool) bool {
	return slices.ContainsFunc(s.readings, func(reading *stack) bool { return reading != nil && matches(reading.rule) })
}
