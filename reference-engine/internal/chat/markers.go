package chat

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

var (
	// markupPattern matches <think>, </tool_call>, <|im_end|>, <turn|>, <｜User｜>, [INST] and [/TOOL_RESULTS].
	markupPattern = regexp.MustCompile(`<[^<>\s]*([|｜]|｜ )[^<>\s]*>|</?[A-Za-z][\w:.▁-]*>|\[/?[A-Z][A-Z_]{2,}\]`)
	// bracketedPattern is looser, for added tokens, which are seldom in brackets by chance.
	bracketedPattern = regexp.MustCompile(`^(<\S*\pL\S*>|\[\S*\pL\S*\]|◁\S+▷)$`)
	rolePattern      = regexp.MustCompile(`^[A-Za-z_]+`)
)

// htmlElements are fair in a reply, though some vocabularies and templates have them.
var htmlElements = strings.Fields(`a b blockquote body br code div em h1 h2 h3 h4 h5 h6 head hr html i img li ol p pre
	span strong sub sup table tbody td th thead title tr u ul`)

func isHTML(tag string) bool {
	return strings.HasPrefix(tag, "<") && slices.Contains(htmlElements, strings.Trim(tag, "</>"))
}

// probes are conversations that draw out every role, with text that cannot pass for a role word. A
// template may refuse some of them.
func probes() []string {
	const (
		system    = `{"role":"system","content":"§"},`
		user      = `{"role":"user","content":"§"}`
		assistant = `,{"role":"assistant","content":"§"},`
		call      = `,{"role":"assistant","tool_calls":[{"id":"123456789","type":"function","function":{"name":"§","arguments":"{}"}}]},`
		result    = `{"role":"tool","tool_call_id":"123456789","name":"§","content":"§"}`
		tools     = `"tools":[{"type":"function","function":{"name":"§","description":"§","parameters":{"type":"object","properties":{}}}}],`
	)
	return []string{
		`{"messages":[` + user + assistant + user + `]}`,
		`{"messages":[` + system + user + `]}`,
		`{` + tools + `"messages":[` + user + call + result + `]}`,
	}
}

// sortedSet trims the texts, and leaves out those that are blank.
func sortedSet(texts []string) []string {
	var set []string
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			set = append(set, text)
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// templateTags returns the markup in a template's literals. A plain <tag> counts only with its
// closing tag, which tells it from a placeholder in prose, such as <function-name>.
func templateTags(literals []string) []string {
	found := map[string]bool{}
	for _, literal := range literals {
		for _, tag := range markupPattern.FindAllString(literal, -1) {
			found[tag] = true
		}
	}
	var tags []string
	for tag := range found {
		needsCloser := tag[0] == '<' && rolePattern.MatchString(tag[1:]) && !strings.ContainsAny(tag, "|｜")
		if !isHTML(tag) && (!needsCloser || found["</"+tag[1:]]) {
			tags = append(tags, tag)
		}
	}
	return tags
}

// findRoles returns the words that stand alone between a marker and the end of the line or the next marker.
func (t *Template) findRoles(ctx context.Context, markers []string) []string {
	var words []string
	for _, probe := range probes() {
		prompt, _ := t.Render(ctx, []byte(probe))
		pieces := split(prompt, markers)
		for i := 1; i < len(pieces); i++ {
			if line, _, _ := strings.Cut(pieces[i].text, "\n"); !pieces[i].marker && rolePattern.FindString(line) == line {
				words = append(words, line)
			}
		}
	}
	return sortedSet(words)
}

// piece is a marker, or all the text between two.
type piece struct {
	text   string
	marker bool
}

func split(text string, markers []string) []piece {
	var pieces []piece
	markers = slices.DeleteFunc(slices.Clone(markers), func(marker string) bool { return !strings.Contains(text, marker) })
	for text != "" {
		at, found := len(text), ""
		for _, marker := range markers {
			if i := strings.Index(text[:min(len(text), at+len(marker))], marker); i >= 0 && (i < at || len(marker) > len(found)) {
				at, found = i, marker
			}
		}
		if at > 0 {
			pieces = append(pieces, piece{text: text[:at]})
		}
		if found != "" {
			pieces = append(pieces, piece{found, true})
		}
		text = text[at+len(found):]
	}
	return pieces
}
