package strictyaml

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	libraryPrefix = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// The library counts lines from 0 in these errors of its parser, and from 1 in those of its scanner.
	fromParser      = regexp.MustCompile(`^did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
	nestingMessage  = fmt.Sprintf("over the nesting limit of %d levels", MaxDepth)
	noBreakInMarkup = regexp.MustCompile(`(?m)^[ -]*(?:[\w-]+:)?` + noBreakSpace)
)

// plainer rewords the library's messages for the commonest slips.
var plainer = map[string]string{
	"found unexpected end of stream":                  "a quote is never closed",
	"did not find expected key":                       "expected a key in line with those above; check the indentation and the quotes",
	"did not find expected '-' indicator":             `expected "-" in line with those above; check the indentation`,
	"could not find expected ':'":                     "expected a key, a colon and a space",
	"mapping values are not allowed in this context":  "unexpected colon; check the indentation, or quote text that holds a colon",
	"found unknown escape character":                  "unknown escape; double the backslash, or use single quotes",
	"did not find expected hexdecimal number":         "unknown escape; double the backslash, or use single quotes",
	"found character that cannot start any token":     "text starts with a tab or a character that YAML reserves; remove it, or quote the text",
	"found a tab character that violates indentation": "YAML is indented with spaces, not tabs",
	"did not find expected ',' or ']'":                `expected "," or "]"; inside brackets, quote text that holds "?"`,
	"did not find expected ',' or '}'":                `expected "," or "}"; inside braces, quote text that holds "?" or "["`,
	"exceeded max depth of 10000":                     nestingMessage,
}

// syntaxError points at the library's line, which is often that of the enclosing block. It gives no column.
func (f *file) syntaxError(cause error) error {
	// The library takes line 0 for no line at all.
	_, shifted := decodeAll("\n" + f.text)
	text := cmp.Or(shifted, cause).Error()
	problem, line := libraryPrefix.ReplaceAllString(text, ""), 0
	if match := libraryPrefix.FindStringSubmatch(text); match != nil {
		line, _ = strconv.Atoi(match[1]) // Without a line, the error points at the start.
	}
	if !fromParser.MatchString(problem) {
		line--
	}
	message := cmp.Or(plainer[problem], problem)
	if f.private && strings.HasPrefix(problem, "unknown anchor") {
		message = "unknown anchor; quote text that starts with *"
	}
	message += " (here or further down)"
	if found := noBreakInMarkup.FindStringIndex(f.text); found != nil {
		message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", f.lineOf(found[0]))
	}
	return f.errorAt(f.offsetOf(line, 1), message)
}
