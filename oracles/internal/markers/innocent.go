package markers

import (
	"regexp"
	"strings"
)

// nearby is how far, in bytes, the context of a marker reaches.
const nearby = 2000

var (
	// beforePlaceholder matches the end of a command, a path or a quotation that awaits its argument.
	beforePlaceholder = regexp.MustCompile("([\\w>\\]:,]|\\s-+|[|&<=]) +$|[-/=:@\\[(`'\"]$")
	// beforeTypeArgument matches the start of a type such as std::vector<tool_call>.
	beforeTypeArgument = regexp.MustCompile(`(::\w+|\b(vector|Vec|List|Array|Option|Optional))$`)
	// plainElement matches a tag that any XML or HTML may have, and plainField a word in brackets such as [ARGS].
	plainElement = regexp.MustCompile(`^</?[A-Za-z]+>$`)
	plainField   = regexp.MustCompile(`^\[[A-Z_]+\]$`)
	// commandLine matches the start of a line that gives a command's syntax, or is indented as code.
	commandLine = regexp.MustCompile("(?i)^\\s|usage|[\\[<`$/]| -")
	afterIndex  = regexp.MustCompile(`^( ?[-+*/]?=|[;,.:)\[\]])`)
)

// isInnocent reports whether a marker that is spelled like an ordinary tag stands where ordinary text has one.
func (m marker) isInnocent(before, after string) bool {
	const quotes = "\"'`"
	justBefore := before[max(0, len(before)-24):]
	switch {
	case hasBar(m.text):
		return false
	case !m.delimits && plainElement.MatchString(m.text) && m.isElement(before, after):
		return true
	case !m.delimits && !m.paired && plainField.MatchString(m.text) && isField(before, after):
		return true
	case strings.HasSuffix(m.text, "name>"):
		return beforePlaceholder.MatchString(justBefore) || after != "" && strings.ContainsAny(after[:1], "./")
	case isCompound(m.text):
		return beforeTypeArgument.MatchString(justBefore)
	}
	// Code about tokenizers quotes "<pad>" and "</s>".
	return before != "" && after != "" && before[len(before)-1] == after[0] && strings.ContainsAny(after[:1], quotes)
}

// isElement reports whether the tag is part of sound XML. Templates that list tools in XML have <name> and <type>.
func (m marker) isElement(before, after string) bool {
	name, closes := strings.CutPrefix(strings.Trim(m.text, "<>"), "/")
	if closes {
		return strings.Count(before, "<"+name+">")+strings.Count(before, "<"+name+" ") > strings.Count(before, m.text) ||
			name != "s" && (strings.HasSuffix(before, "  ") || strings.HasSuffix(before, "\t"))
	}
	// It may be a placeholder, or max_tokens may have cut the element short. A lone <s> is the start of a sequence.
	return m.paired && name != "s" || strings.Contains(after, "</"+name+">")
}

// isField reports whether a word in brackets is an index in code, or an optional part of a command.
func isField(before, after string) bool {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	switch {
	case strings.HasPrefix(strings.TrimLeft(after, " "), "{"):
		return false
	case strings.Count(before, "```")%2 == 1, afterIndex.MatchString(after), line == "" && strings.HasPrefix(after, " "):
		return true
	case strings.HasSuffix(line, " "):
		return commandLine.MatchString(line) || beforePlaceholder.MatchString(line) && after != ""
	}
	return strings.Contains(line, "=") || strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") || line == "" && strings.HasPrefix(after, "\n")
}
