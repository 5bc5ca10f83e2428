package strictyaml

import (
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The library gives a syntax error no column, and often the line of the enclosing block.
// So we find the place ourselves, as the shortest start of the file that fails in the same way.

// mostBytesSearched bounds that search, which parses the file some twenty times.
const mostBytesSearched = 256 << 10

const unclosedQuote = "found unexpected end of stream"

var (
	libraryPrefix  = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	missingBracket = regexp.MustCompile(`did not find expected ',' or '(.)'$`)
	nestingMessage = fmt.Sprintf("over the nesting limit of %d levels", MaxDepth)
)

// plainer rewords the library's messages for the commonest slips.
var plainer = map[string]string{
	unclosedQuote:                                    "this quote is never closed",
	"did not find expected key":                      "expected a key in line with those above; check the indentation and the quotes",
	"did not find expected '-' indicator":            `expected "-" in line with those above; check the indentation`,
	"could not find expected ':'":                    "expected a key, a colon and a space",
	"mapping values are not allowed in this context": "unexpected colon; check the indentation, or quote text that holds a colon",
	"found unknown escape character":                 "unknown escape; double the backslash, or use single quotes",
	"did not find expected hexdecimal number":        "unknown escape; double the backslash, or use single quotes",
	"found character that cannot start any token":    "YAML cannot start with this character here; remove it, or quote the text",
	"exceeded max depth of 10000":                    nestingMessage,
}

// failure returns the library's complaint about text, or "".
func failure(text string) string {
	// On the first line, the library would name the line where it stopped instead of the block's.
	if _, err := decodeAll("\n" + text); err != nil {
		return err.Error()
	}
	return ""
}

func (f *file) syntaxError(cause error) error {
	problem := libraryPrefix.ReplaceAllString(cause.Error(), "")
	message := problem
	if reworded, known := plainer[problem]; known {
		message = reworded
	}
	if f.private && strings.HasPrefix(problem, "unknown anchor") {
		message = "unknown anchor; quote text that starts with *"
	}
	if len(f.text) > mostBytesSearched {
		line := 1
		if match := libraryPrefix.FindStringSubmatch(cause.Error()); match != nil {
			line, _ = strconv.Atoi(match[1]) // Without a line, the error points at the start.
		}
		return f.errorAt(f.offsetOf(line, 1), message+" (here or further down)")
	}
	if problem == unclosedQuote {
		if quote := f.openQuote(len(f.text)); quote >= 0 {
			return f.errorAt(quote, message)
		}
	}

	at := f.firstFailure()
	start := f.lineStart(at)
	if quote := f.openQuote(start); quote >= 0 && !strings.HasPrefix(message, "unknown escape") {
		return f.errorAt(quote, fmt.Sprintf("this quote runs on to line %d; is its closing quote missing?", f.lineOf(at)))
	}
	// Text pasted from a web page. The parser stumbles on that line or the next.
	above := f.lineStart(max(start-1, 0))
	if colon := strings.Index(f.text[above:], ":\u00a0"); colon >= 0 && f.lineStart(above+colon) <= start {
		return f.errorAt(above+colon+1, "this is a no-break space; use an ordinary one")
	}
	if bracket := missingBracket.FindStringSubmatch(problem); bracket != nil {
		return f.bracketError(at, bracket[1])
	}
	indented := strings.TrimLeft(f.text[start:], " ")
	if strings.HasPrefix(indented, "\t") && (strings.Contains(problem, " tab ") || strings.Contains(problem, "cannot start any token")) {
		return f.errorAt(len(f.text)-len(indented), "YAML is indented with spaces, not tabs")
	}
	return f.errorAt(min(at, max(f.endBefore(len(f.text))-1, 0)), message)
}

// firstFailure returns the offset of the character that breaks the file, or its end.
func (f *file) firstFailure() int {
	whole, ending := failure(f.text), ""
	if missingBracket.MatchString(whole) {
		ending = "\n," // Else every cut inside the brackets would fail in the same way.
	}
	return sort.Search(len(f.text), func(last int) bool {
		for last+1 < len(f.text) && !utf8.RuneStart(f.text[last+1]) {
			last++
		}
		return failure(f.text[:last+1]+ending) == whole
	})
}

// bracketError reports that the character at an offset cannot come next inside brackets.
func (f *file) bracketError(at int, closer string) error {
	if strings.HasPrefix(f.text[at:], "?") {
		return f.errorAt(at, `inside brackets, text that holds "?" must be quoted`)
	}
	if quote := f.openQuote(at); quote >= 0 {
		at = quote
	}
	return f.errorAt(f.endBefore(at), fmt.Sprintf(`expected "," or %q`, closer))
}

// endBefore returns the offset just after the last thing written before offset.
func (f *file) endBefore(offset int) int { return len(strings.TrimRight(f.text[:offset], " \t\n")) }

// openQuote returns the offset of the quote that is open at end, or -1.
func (f *file) openQuote(end int) int {
	const mostTries = 50
	isOpen := func(end int) bool { return strings.HasSuffix(failure(f.text[:end]), unclosedQuote) }
	if !isOpen(end) {
		return -1
	}
	for range mostTries {
		if end = strings.LastIndexAny(f.text[:end], `"'`); end < 0 || !isOpen(end) {
			return end
		}
	}
	return -1
}
