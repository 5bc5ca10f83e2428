package symptoms

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	longestUnit  = 400 // bytes
	longestToken = 20  // characters

	// A wall is this many repeats at the end of the text, where a cap of 16 tokens leaves room for few,
	wallAtEnd = 8
	// or this many that make up half of the text, or this many anywhere.
	wallOfHalf, wallAnywhere = 16, 48
	// Layout and numbers repeat for longer.
	fillerAtEnd, fillerAnywhere = 160, 400
)

// run is a stretch of text that repeats one unit.
type run struct {
	unit       string
	start, end int
}

func (r run) repeats() int { return (r.end - r.start) / len(r.unit) }

func repetition(text Text) *Symptom {
	text.Body = withoutSplitCharacter(text.Body)
	lastInk := len(strings.TrimRightFunc(text.Body, unicode.IsSpace))
	asked := newRequest(text.Prompt)
	var mild *Symptom
	for size := 1; size <= min(longestUnit, len(text.Body)/3); size++ {
		for _, r := range runsOf(text.Body, size) {
			symptom := asked.excuse(r, r.symptom(text, r.end >= lastInk))
			if symptom != nil && !symptom.Mild {
				return symptom
			}
			if mild == nil {
				mild = symptom
			}
		}
	}
	return mild
}

// runsOf returns the stretches that repeat a unit of the given size, and no shorter one, at least three times.
func runsOf(text string, size int) []run {
	var runs []run
	for start := 0; start+size < len(text); {
		end := start + size
		for end < len(text) && text[end] == text[end-size] {
			end++
		}
		if first := start; end-start >= 3*size {
			for first < start+size-1 && !utf8.RuneStart(text[first]) {
				first++
			}
			if unit := text[first : first+size]; !strings.Contains((unit + unit)[1:2*size-1], unit) {
				runs = append(runs, run{unit, first, end})
			}
		}
		start = end - size + 1
	}
	return runs
}

// turned returns the unit from a space on, because a run can start in the middle of a word.
func (r run) turned() string {
	at := max(0, strings.IndexFunc(r.unit, unicode.IsSpace))
	return r.unit[at:] + r.unit[:at]
}

// symptom tells degenerate repetition, which runs until something stops it, from a rule, a row of
// dots or a round number, which end by themselves.
func (r run) symptom(text Text, atEnd bool) *Symptom {
	repeats, length := r.repeats(), r.end-r.start
	if repeats < 5 && !atEnd {
		return nil
	}
	before, word := text.Body[:r.start], strings.TrimSpace(r.turned())
	share := float64(length) / float64(len(text.Body))
	oneToken := !strings.ContainsFunc(word, unicode.IsSpace) && utf8.RuneCountInString(word) <= longestToken
	wall := oneToken && (atEnd && repeats >= wallAtEnd || share >= 0.5 && repeats >= wallOfHalf || repeats >= wallAnywhere)
	// Scripts without spaces fit a phrase into what could be one token.
	phrase := !oneToken || len(word) >= 12
	takesOver := phrase && repeats >= 5 && share >= 0.6
	// A text that stops in the middle of a repeat was cut, whatever the server says.
	cut := text.Cut || len(strings.TrimSpace(r.unit[:length%len(r.unit)])) > 1 && !strings.ContainsAny(text.Body[r.end-1:r.end], ".!?\n")
	stuck := phrase && (repeats >= 12 || atEnd && (repeats >= 5 || cut && length >= 48))
	if !wall && !takesOver && !stuck {
		return nil
	}

	// A healthy model that loops after a sound start goes on until max_tokens, so the loop's share then says nothing.
	const soundStart = 200
	grave := wall || takesOver && r.start < soundStart
	symptom := &Symptom{Kind: Loop, Detail: fmt.Sprintf("%.60q %d times in a row", r.turned(), repeats), Mild: !grave}
	if wall {
		symptom.Kind = RepeatedToken
	}
	if r.isFiller(before, atEnd) {
		if repeats < fillerAnywhere && (!atEnd || repeats < fillerAtEnd) {
			return nil
		}
		// A weak model gets lost in a long number or a table of zeros.
		symptom.Mild = symptom.Mild || strings.ContainsFunc(word, unicode.IsDigit)
	}
	if !wall && !atEnd && inCodeBlock(before) {
		return nil
	}
	return symptom
}
