package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

const (
	maxPatternBytes = 4 << 10
	maxSplitTime    = 10 * time.Second // for one text
	maxBacktracking = 1 << 22          // entries on the stack
)

// errSlowPattern stands for the library's own errors, which quote the whole text.
var errSlowPattern = errors.New("the tokenizer's Split pattern is over its limit of time or memory on this text")

// onigurumaOnly matches what the tokenizers library reads in one way and regexp2, without an error, in another:
// intersections, classes within classes, a repeated count, and the flag m.
var onigurumaOnly = regexp.MustCompile(`&&|(^|[^\\])\[(\\.|[^\\\]])*\[|\{[\d,]+\}\+|\{,\d+\}|\(\?[a-z-]*m`)

// splitOnPattern serves any regular expression that has no scanner. It drops the text between matches unless keepGaps.
func splitOnPattern(pattern string, keepGaps bool) (splitter, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("a Split pattern of %d bytes is over the limit of %d", len(pattern), maxPatternBytes)
	}
	if syntax := onigurumaOnly.FindString(pattern); syntax != "" {
		return nil, fmt.Errorf("unsupported syntax %.80q in Split pattern %.300q", syntax, pattern)
	}
	compiled, err := regexp2.Compile(pattern, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(maxBacktracking))
	if err != nil {
		return nil, fmt.Errorf("unsupported Split pattern %.300q: %.200q", pattern, err.Error())
	}
	compiled.MatchTimeout = maxSplitTime

	return func(e *encoding, text string, onPiece func(string)) {
		characters := []rune(text)
		for i, r := range characters {
			characters[i] = standIn(r)
		}
		done := 0 // characters
		upTo := func(end int) (piece string) {
			length := 0
			for ; done < end; done++ {
				_, size := utf8.DecodeRuneInString(text[length:])
				length += size
			}
			piece, text = text[:length], text[length:]
			return piece
		}
		err := compiled.FindRunesMatches(characters, 0, func(match regexp2.MatchView) bool {
			start, length, _ := match.GroupRange(0)
			if gap := upTo(start); keepGaps {
				onPiece(gap)
			}
			onPiece(upTo(start + length))
			return e.err == nil && time.Now().Before(e.deadline)
		})
		if err != nil || !time.Now().Before(e.deadline) {
			e.err = errSlowPattern
		} else if keepGaps {
			onPiece(text)
		}
	}, nil
}

// standIn replaces a character that is newer than Unicode 15 with an old one of its category in Unicode 16.
func standIn(r rune) rune {
	switch {
	case inUnicode15(r):
		return r
	case upperSince15.contain(r):
		return '\U0001D400'
	case lowerSince15.contain(r):
		return '\U0001D41A'
	case '\U0002EBF0' <= r && r <= '\U0002EE5D': // Han, which Kimi keeps apart from other letters
		return '\U00020000'
	case lettersSince15.contain(r):
		return '\U00010000'
	case marksSince15.contain(r):
		return '\U000101FD'
	case numbersSince15.contain(r):
		return '\U0001D7CE'
	case symbolsSince15.contain(r):
		return '\U0001F600'
	case punctuationSince15.contain(r):
		return '\U00010100'
	}
	return unicode.MaxRune
}
