package replies

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Trimmed drops the white space around a text, and a character that its end cut in two.
func Trimmed(text string) string {
	return strings.TrimSpace(strings.TrimRight(text, string(utf8.RuneError)))
}

// Normalized evens out case and spacing.
func Normalized(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

// Keep drops the other characters.
func Keep(text string, keep func(rune) bool) string {
	return strings.Map(func(r rune) rune {
		if keep(r) {
			return r
		}
		return -1
	}, text)
}

// WithoutSpace drops all white space.
func WithoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

// ASCII keeps the ASCII characters, less white space.
func ASCII(text string) string {
	return Keep(WithoutSpace(text), func(r rune) bool { return r <= unicode.MaxASCII })
}

// NonASCII keeps the characters of several bytes.
func NonASCII(text string) string {
	return Keep(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// IsSubsequence reports whether whole has the bytes of part in order.
func IsSubsequence(part, whole string) bool {
	for i := 0; i < len(whole) && part != ""; i++ {
		if whole[i] == part[0] {
			part = part[1:]
		}
	}
	return part == ""
}
