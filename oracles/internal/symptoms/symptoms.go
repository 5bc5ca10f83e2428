// Package symptoms recognises degenerate text: walls of one token, loops, stray scripts and broken characters.
package symptoms

import "unicode/utf8"

// Kind is a way in which text degenerates.
type Kind string

// The kinds of symptom.
const (
	RepeatedToken Kind = "repeated token"
	Loop          Kind = "loop"
	StrayScript   Kind = "stray script"
	Broken        Kind = "broken characters"
	Blank         Kind = "blank reply"
	Runaway       Kind = "reasoning that does not end"
)

// Symptom is one sign of degeneration.
type Symptom struct {
	Kind   Kind
	Detail string
	// Mild symptoms are those that a weak but healthy model also shows.
	Mild bool
}

// Text is one channel of a reply, with what is needed to tell degeneration from what was asked for.
type Text struct {
	Body string
	// Prompt is everything that the request showed the model, and the right answer if there is one.
	Prompt string
	// Cut is set when the text is known not to have ended by itself. Some servers never say so.
	Cut bool
}

// examined bounds the work on a huge reply. Degeneration seldom recovers, so the end is what counts.
const examined = 128 << 10

// Find returns the gravest symptom in the text, or nil.
func Find(text Text) *Symptom {
	if from := len(text.Body) - examined; from > 0 {
		for last := from + utf8.UTFMax; from < last && !utf8.RuneStart(text.Body[from]); {
			from++
		}
		text.Body = text.Body[from:]
	}
	var mild *Symptom
	for _, detect := range []func(Text) *Symptom{brokenCharacters, repetition, strayScript} {
		symptom := detect(text)
		if symptom != nil && !symptom.Mild {
			return symptom
		}
		if mild == nil {
			mild = symptom
		}
	}
	return mild
}
