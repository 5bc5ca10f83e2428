package tokenizer

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// The tokenizers library follows three editions of Unicode: 16.0 in regular expressions, 17.0 in
// the Digits pre-tokenizer and 9.0 in NFC. Go's tables are cut back to 15.0 and extended from there,
// so that token ids do not depend on the Go release.
var (
	unicode9  = rangetable.Assigned("9.0.0")
	unicode15 = rangetable.Assigned("15.0.0")

	lettersSince15 = spans{
		{0x1C89, 0x1C8A}, {0xA7CB, 0xA7CD}, {0xA7DA, 0xA7DC}, {0x105C0, 0x105F3}, {0x10D4A, 0x10D65},
		{0x10D6F, 0x10D85}, {0x10EC2, 0x10EC4}, {0x11380, 0x11389}, {0x1138B, 0x1138B}, {0x1138E, 0x1138E},
		{0x11390, 0x113B5}, {0x113B7, 0x113B7}, {0x113D1, 0x113D1}, {0x113D3, 0x113D3}, {0x11BC0, 0x11BE0},
		{0x13460, 0x143FA}, {0x16100, 0x1611D}, {0x16D40, 0x16D6C}, {0x18CFF, 0x18CFF}, {0x1E5D0, 0x1E5ED},
		{0x1E5F0, 0x1E5F0}, {0x2EBF0, 0x2EE5D},
	}
	upperSince15 = spans{{0x1C89, 0x1C89}, {0xA7CB, 0xA7CC}, {0xA7DA, 0xA7DA}, {0xA7DC, 0xA7DC}, {0x10D50, 0x10D65}}
	lowerSince15 = spans{{0x1C8A, 0x1C8A}, {0xA7CD, 0xA7CD}, {0xA7DB, 0xA7DB}, {0x10D70, 0x10D85}}
	marksSince15 = spans{
		{0x897, 0x897}, {0x10D69, 0x10D6D}, {0x10EFC, 0x10EFC}, {0x113B8, 0x113C0}, {0x113C2, 0x113C2}, {0x113C5, 0x113C5},
		{0x113C7, 0x113CA}, {0x113CC, 0x113D0}, {0x113D2, 0x113D2}, {0x113E1, 0x113E2}, {0x11F5A, 0x11F5A},
		{0x1611E, 0x1612F}, {0x1E5EE, 0x1E5EF},
	}
	numbersSince15 = spans{
		{0x10D40, 0x10D49}, {0x116D0, 0x116E3}, {0x11BF0, 0x11BF9}, {0x16130, 0x16139}, {0x16D70, 0x16D79},
		{0x1CCF0, 0x1CCF9}, {0x1E5F1, 0x1E5FA},
	}
	symbolsSince15 = spans{
		{0x2427, 0x2429}, {0x2FFC, 0x2FFF}, {0x31E4, 0x31E5}, {0x31EF, 0x31EF}, {0x10D8E, 0x10D8F}, {0x1CC00, 0x1CCEF},
		{0x1CD00, 0x1CEB3}, {0x1F8B2, 0x1F8BB}, {0x1F8C0, 0x1F8C1}, {0x1FA89, 0x1FA89}, {0x1FA8F, 0x1FA8F}, {0x1FABE, 0x1FABE},
		{0x1FAC6, 0x1FAC6}, {0x1FADC, 0x1FADC}, {0x1FADF, 0x1FADF}, {0x1FAE9, 0x1FAE9}, {0x1FBCB, 0x1FBEF},
	}
	punctuationSince15 = spans{
		{0x1B4E, 0x1B4F}, {0x1B7F, 0x1B7F}, {0x10D6E, 0x10D6E}, {0x113D4, 0x113D5}, {0x113D7, 0x113D8}, {0x11BE1, 0x11BE1},
		{0x16D6D, 0x16D6F}, {0x1E5FF, 0x1E5FF},
	}
	numbersSince16 = spans{{0x11DE0, 0x11DE9}, {0x16FF4, 0x16FF6}}
)

// spans are ranges of code points that include both ends.
type spans [][2]rune

func (s spans) contain(r rune) bool {
	for _, span := range s {
		if r >= span[0] && r <= span[1] {
			return true
		}
	}
	return false
}

func inUnicode15(r rune) bool { return r <= unicode.MaxLatin1 || unicode.Is(unicode15, r) }

// isLetter is \p{L}.
func isLetter(r rune) bool {
	if inUnicode15(r) {
		return unicode.IsLetter(r)
	}
	return lettersSince15.contain(r)
}

// isNumber is \p{N}.
func isNumber(r rune) bool {
	if inUnicode15(r) {
		return unicode.IsNumber(r)
	}
	return numbersSince15.contain(r)
}

// isDigit is what the Digits pre-tokenizer splits off.
func isDigit(r rune) bool { return isNumber(r) || numbersSince16.contain(r) }

// isSymbol is [^\s\p{L}\p{N}].
func isSymbol(r rune) bool { return !unicode.IsSpace(r) && !isLetter(r) && !isNumber(r) }

func isNewline(r rune) bool { return r == '\r' || r == '\n' }

// isWordCharacter is \w.
func isWordCharacter(r rune) bool {
	return isLetter(r) || numbersSince15.contain(r) ||
		unicode.In(r, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}

// run returns the length in bytes of the leading characters of text that are in class.
func run(text string, class func(rune) bool) int {
	for i, r := range text {
		if !class(r) {
			return i
		}
	}
	return len(text)
}

// shortRun is run, for at most limit characters.
func shortRun(text string, class func(rune) bool, limit int) int {
	length := 0
	for ; limit > 0 && length < len(text); limit-- {
		r, size := utf8.DecodeRuneInString(text[length:])
		if !class(r) {
			break
		}
		length += size
	}
	return length
}
