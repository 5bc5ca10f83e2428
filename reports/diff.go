package reports

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

// span is a stretch of text that both replies have, or that only one has.
type span struct {
	Changed bool
	Glyphs  []glyphs
}

// glyphs are text as it is, or else signs for characters that cannot be seen.
type glyphs struct {
	Text  string
	Signs bool
}

// A word of a script that has spaces changes as a whole.
var word = regexp.MustCompile(`[\p{Latin}\p{Cyrillic}\p{Greek}\d]+|(?s).`)

// diff marks, word by word, what each of two texts has and the other lacks.
func diff(ours, theirs string) (left, right []span) {
	if ours == theirs {
		same := []span{spanOf(abridged(ours, mostShared), false)}
		return same, same
	}
	a, b := word.FindAllString(ours, -1), word.FindAllString(theirs, -1)
	common := 0
	for common < min(len(a), len(b)) && a[common] == b[common] {
		common++
	}
	left = []span{spanOf(printable.Tail(strings.Join(a[:common], ""), mostShared), false)}
	right = slices.Clone(left)

	// The library compares characters, so each distinct word is given one, from a plane with no meanings.
	const firstCode = 0xF0000
	var words []string
	codes := map[string]rune{}
	encode := func(rest []string) (encoded []rune) {
		for _, w := range word.FindAllString(printable.Shorten(strings.Join(rest, ""), mostText), -1) {
			if codes[w] == 0 {
				codes[w], words = firstCode+rune(len(words)), append(words, w)
			}
			encoded = append(encoded, codes[w])
		}
		return encoded
	}
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 0 // The texts are bounded, and the page must not depend on the machine's speed.
	for _, part := range differ.DiffCleanupSemantic(differ.DiffMainRunes(encode(a[common:]), encode(b[common:]), false)) {
		var text strings.Builder
		for _, code := range part.Text {
			text.WriteString(words[code-firstCode])
		}
		next := spanOf(text.String(), part.Type != diffmatchpatch.DiffEqual)
		if part.Type != diffmatchpatch.DiffInsert {
			left = append(left, next)
		}
		if part.Type != diffmatchpatch.DiffDelete {
			right = append(right, next)
		}
	}
	return left, right
}

var character = regexp.MustCompile(`(?s).`)

func spanOf(text string, changed bool) span {
	s := span{Changed: changed}
	var run strings.Builder
	characters := character.FindAllString(text, -1)
	shown := mapped(characters, func(c string) string { return signFor(c, changed) })
	for i := range characters {
		run.WriteString(shown[i])
		if signs := shown[i] != characters[i]; i+1 == len(characters) || signs != (shown[i+1] != characters[i+1]) {
			s.Glyphs = append(s.Glyphs, glyphs{run.String(), signs})
			run.Reset()
		}
	}
	return s
}

// signFor returns a character as it is, unless it would act on the page, or is a difference that could not be seen.
func signFor(c string, changed bool) string {
	const brailleBlank, firstAccent, lastAccent = 0x2800, 0x300, 0x36f
	r := []rune(c)[0]
	switch sign := map[rune]string{' ': "·", '\t': "→", '\n': "↵\n"}[r]; {
	case sign != "" && changed:
		return sign
	case sign != "":
		return c
	case changed && (unicode.In(r, unicode.Zs, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) || r == brailleBlank || r >= firstAccent && r <= lastAccent):
		return strings.Trim(fmt.Sprintf("%+q", c), `"`)
	}
	return printable.Line(c)
}
