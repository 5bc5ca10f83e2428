package markers

import "regexp"

var (
	// anyFamily matches the spelling that families reserve for control tokens, so that it also
	// catches those of families that are not listed.
	anyFamily = regexp.MustCompile(`^<[|｜][A-Za-z][\w▁:]{2,39}[|｜]>$`)
	// toolMarkup matches the tags that tool calls are written in, where they are plain text and not tokens.
	toolMarkup = regexp.MustCompile(`^</(tool|function|parameter|param|invoke|arg|arguments)(_\w+)?>$|^<(function|parameter)=[\w.-]+>$`)
	// asksAboutFormat matches a prompt whose right answer may show any marker.
	asksAboutFormat = regexp.MustCompile(`(?i)\b(chatml|(chat|prompt) (template|format)|(special|control|stop|eos|end.of.(turn|text|sequence)) (token|marker))s?\b`)
	// Each match has one of formatWords, which are far quicker to rule out in a long prompt.
	formatWords = []string{"chatml", " template", " format", " token", " marker"}
)
