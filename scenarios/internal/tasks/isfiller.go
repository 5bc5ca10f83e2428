package tasks

import (
	"slices"
	"strings"
)

// IsFiller reports whether a sentence is one that FillerSentence makes.
func IsFiller(sentence string) bool {
	sentence = strings.ToLower(sentence)
	hasOneOf := func(phrases []string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(sentence, phrase) })
	}
	return hasOneOf(fillerPeople) && hasOneOf(fillerActions) && hasOneOf(fillerThings)
}
