package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The commonest regular expressions, as tokenizer.json spells them. Each has a scanner below, which is faster than
// splitOnPattern and takes linear time.
const (
	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwen2Pattern  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// A splitter is one stage of pre-tokenization. It reports the pieces of a non-empty text in order.
type splitter func(e *encoding, text string, onPiece func(string))

// split passes text through each stage in turn and reports the words that come out of the last.
func (e *encoding) split(text string, stages []splitter, onWord func(string)) {
	switch {
	case text == "" || e.err != nil:
	case len(stages) == 0:
		onWord(text)
	default:
		stages[0](e, text, func(piece string) { e.split(piece, stages[1:], onWord) })
	}
}

// isolate makes a piece of each match, and of the text between two. match returns the length of the
// match with which its text begins, or 0.
func isolate(match func(string) int) splitter {
	return func(_ *encoding, text string, onPiece func(string)) {
		done := 0
		for position := 0; position < len(text); {
			length := match(text[position:])
			if length == 0 {
				_, size := utf8.DecodeRuneInString(text[position:])
				position += size
				continue
			}
			onPiece(text[done:position])
			done = position + length
			onPiece(text[position:done])
			position = done
		}
		onPiece(text[done:])
	}
}

// splitAfter ends a piece with each separator.
func splitAfter(separator string) splitter {
	return func(_ *encoding, text string, onPiece func(string)) {
		for piece := range strings.SplitAfterSeq(text, separator) {
			onPiece(piece)
		}
	}
}

// addPrefixSpace is the ByteLevel option of that name.
func addPrefixSpace(e *encoding, text string, onPiece func(string)) {
	if text[0] != ' ' && !e.Continues {
		text = " " + text
	}
	onPiece(text)
}

func matchDigit(text string) int { return shortRun(text, isDigit, 1) }

func matchDigits(text string) int { return run(text, isDigit) }

func matchGPT2(text string) int {
	if length := matchContraction(text, false); length > 0 {
		return length
	}
	for _, class := range [...]func(rune) bool{isLetter, isNumber, isSymbol} {
		if length := matchSpacedRun(text, class); length > 0 {
			return length
		}
	}
	return matchWhitespace(text)
}

func matchLlama3(text string) int { return matchWithNumbersOf(text, 3) }

func matchQwen2(text string) int { return matchWithNumbersOf(text, 1) }

// matchWithNumbersOf follows Llama 3's and Qwen2's pattern, which differ in the length of a number.
func matchWithNumbersOf(text string, digits int) int {
	if length := matchContraction(text, true); length > 0 {
		return length
	}
	lead := shortRun(text, func(r rune) bool { return !isNewline(r) && !isLetter(r) && !isNumber(r) }, 1)
	if length := run(text[lead:], isLetter); length > 0 {
		return lead + length
	}
	if length := shortRun(text, isNumber, digits); length > 0 {
		return length
	}
	if length := matchSpacedRun(text, isSymbol); length > 0 {
		return length + run(text[length:], isNewline)
	}
	if last := strings.LastIndexAny(text[:run(text, unicode.IsSpace)], "\r\n"); last >= 0 {
		return last + 1
	}
	return matchWhitespace(text)
}

// matchContraction is 's|'t|'re|'ve|'m|'ll|'d.
func matchContraction(text string, anyCase bool) int {
	if text[0] != '\'' {
		return 0
	}
	for _, ending := range [...]string{"s", "t", "re", "ve", "m", "ll", "d"} {
		// Counting letters, not bytes, lets the long s (U+017F) fold to "s".
		found := text[1 : 1+shortRun(text[1:], isLetter, len(ending))]
		if found == ending || anyCase && strings.EqualFold(found, ending) {
			return 1 + len(found)
		}
	}
	return 0
}

// matchSpacedRun is " ?class+".
func matchSpacedRun(text string, class func(rune) bool) int {
	rest := strings.TrimPrefix(text, " ")
	if length := run(rest, class); length > 0 {
		return len(text) - len(rest) + length
	}
	return 0
}

// matchWhitespace is \s+(?!\S)|\s+, which leaves the last of several spaces to the next word.
func matchWhitespace(text string) int {
	length := run(text, unicode.IsSpace)
	if _, last := utf8.DecodeLastRuneInString(text[:length]); length < len(text) && length > last {
		return length - last
	}
	return length
}

// llamaCppDefault returns the stages that llama.cpp runs for the pre-tokenizer name "default".
func llamaCppDefault() []splitter {
	isPunctuation := func(r rune) bool {
		return unicode.IsPunct(r) && inUnicode15(r) || strings.ContainsRune("$+<=>^~|", r)
	}
	return []splitter{
		isolate(func(text string) int { return run(text, isPunctuation) }),
		isolate(matchGPT2),
		isolate(func(text string) int { return run(text, isNumber) }),
		isolate(func(text string) int {
			if shortRun(text, func(r rune) bool { return r >= '0' && r <= '9' }, 3) == 3 {
				return 3
			}
			return 0
		}),
	}
}
