// Package markdown keeps text from servers and users as text in Markdown.
package markdown

import (
	"regexp"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

// A zero-width space keeps GitHub from making a mention, an issue link or a web link, which no backslash does.
var escaper = func() *strings.Replacer {
	pairs := []string{"@", "@&#8203;", "#", "\\#&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.", "<", "&lt;", ">", "&gt;", "&", "&amp;"}
	for _, special := range "\\`*_[]|~$!" {
		pairs = append(pairs, string(special), `\`+string(special))
	}
	return strings.NewReplacer(pairs...)
}()

// Text returns one line that shows as the text, in a heading, a paragraph's middle or a table's cell.
func Text(text string) string { return escaper.Replace(printable.Line(text)) }

var backticks = regexp.MustCompile("```+")

// Block returns a code block that nothing in the text can close.
func Block(language, text string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return fence + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence + "\n"
}
