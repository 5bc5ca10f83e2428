package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Redacted stands for a secret that has no variable's name to go by.
const Redacted = "[redacted]"

// Shorter values, such as "1", are all over any log. Those below distinctive are hidden only as whole words.
const shortest, distinctive = 4, 8

// Hider replaces the secrets that it knows, and those that it recognises. The zero value knows none.
type Hider struct {
	replacements map[string]string
}

// NewHider knows the secrets in a command's words and in its environment, and the values of the variables that are named.
func NewHider(words, environment, variables []string) Hider {
	h := Hider{map[string]string{}}
	h.learnFrom(strings.Join(words, " "))
	// A word of a list may have spaces and quotes of its own.
	for i, word := range words {
		if flag, value, joined := strings.Cut(word, "="); !strings.HasPrefix(flag, "--") || !IsName(flag) {
			continue
		} else if joined {
			h.learn(value, Redacted)
		} else if i+1 < len(words) {
			h.learn(words[i+1], Redacted)
		}
	}
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		h.learnFrom(value)
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); IsName(name) || slices.Contains(variables, name) && len(line) >= distinctive {
				h.learn(line, "${"+name+"}")
			}
		}
	}
	return h
}

// Learn adds secrets to a Hider that NewHider made.
func (h Hider) Learn(values []string) {
	for _, value := range values {
		h.learn(value, Redacted)
	}
}

func (h Hider) learnFrom(text string) {
	for _, found := range recognise(text) {
		value := text[found.start:found.end]
		h.learn(value, Redacted)
		// llama-server takes a list of keys.
		for part := range strings.SplitSeq(value, ",") {
			h.learn(part, Redacted)
		}
		if decoded, err := url.PathUnescape(value); err == nil {
			h.learn(decoded, Redacted)
		}
	}
}

func (h Hider) learn(value, replacement string) {
	// A real secret may begin as a flag or a variable does.
	if len(value) < shortest || noValue.MatchString(value) && (replacement == Redacted || !strings.ContainsAny(value[:1], "-$*")) {
		return
	}
	for _, spelling := range Spellings(value) {
		if h.replacements[spelling] == "" || replacement != Redacted {
			h.replacements[spelling] = replacement
		}
	}
}

// Spellings gives a value as it is, and as it looks in JSON and in a URL.
func Spellings(value string) []string {
	forms := []string{value, url.QueryEscape(value), strings.ReplaceAll(value, "/", `\/`)}
	if quoted, err := json.Marshal(value); err == nil {
		forms = append(forms, string(quoted[1:len(quoted)-1]))
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

func (h Hider) find(text string) []span {
	var found []span
	for value, replacement := range h.replacements {
		for from := 0; ; {
			offset := strings.Index(text[from:], value)
			if offset < 0 {
				break
			}
			start := from + offset
			if from = start + len(value); len(value) >= distinctive || !isAlphanumeric(text, start-1) && !isAlphanumeric(text, from) {
				found = append(found, span{start, start, from, replacement})
			}
		}
	}
	return append(found, recognise(text)...)
}

func isAlphanumeric(text string, at int) bool {
	return at >= 0 && at < len(text) && ('0' <= text[at] && text[at] <= '9' || 'a' <= text[at]|0x20 && text[at]|0x20 <= 'z')
}

// Hide returns the text without its secrets.
func (h Hider) Hide(text string) string { return replace(text, h.find(text)) }

// HideStart is Hide for a text that goes on. It returns the end as it is, to be given again with what follows.
func (h Hider) HideStart(text string) (hidden, rest string) {
	const longestSecret = 16 << 10
	cut, found := max(len(text)-longestSecret, 0), h.find(text)
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(b.clue, a.clue) })
	for _, s := range found {
		if s.clue < cut && cut < s.end {
			cut = s.clue
		}
	}
	if len(text)-cut > 2*longestSecret {
		cut = len(text) // Or the rest could grow for ever.
	}
	return replace(text[:cut], slices.DeleteFunc(found, func(s span) bool { return s.end > cut })), text[cut:]
}

// HideInURLs hides only the passwords and keys in URLs. JSON stays valid.
func HideInURLs(text string) string { return replace(text, inURLs(text)) }

// replace takes secrets that overlap as one.
func replace(text string, found []span) string {
	slices.SortStableFunc(found, func(a, b span) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	var out strings.Builder
	done := 0
	for _, s := range found {
		if s.start >= done {
			out.WriteString(text[done:s.start] + s.replacement)
		}
		done = max(done, s.end)
	}
	return out.String() + text[done:]
}
