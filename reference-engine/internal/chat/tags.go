package chat

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// Tags are what a format writes around reasoning or tool calls.
type Tags struct {
	// Open is "" for reasoning that only the prompt opens, and Close for calls that only the end of the turn closes.
	Open  string `json:"open,omitempty"`
	Close string `json:"close,omitempty"`
	// Example is the template's own rendering: of THOUGHT and then ANSWER, or of a call of NAME with KEY set to VALUE.
	Example string `json:"example,omitempty"`
}

// turns are what a template writes after the question, for each kind of reply. One that it refuses is "".
type turns struct{ past, plain, reasoned, call string }

var placeholders = strings.NewReplacer("probe_thought", "THOUGHT", "probe_answer", "ANSWER", "probe_tool", "NAME", "probe_key", "KEY", "probe_value", "VALUE")

func (t *Template) renderTurns(ctx context.Context) turns {
	const answer = `{"role":"assistant","content":"probe_answer"}`
	render := func(fields, replies string) string {
		prompt, _ := t.Render(ctx, []byte(`{"add_generation_prompt":false,`+fields+`"messages":[`+probeQuestion+`,`+replies+`]}`))
		_, after, _ := strings.Cut(prompt, "probe_question")
		return after
	}
	return turns{
		past:  render("", answer+`,{"role":"user","content":"§"}`),
		plain: render(probeTools+",", answer),
		reasoned: render(`"chat_template_kwargs":{"enable_thinking":true,"thinking":true},`,
			`{"role":"assistant","reasoning_content":"probe_thought","content":"probe_answer"}`),
		call: render(probeTools+",", probeCall),
	}
}

// oddMarker matches one that is spelled like no tag, such as [e~[.
var oddMarker = regexp.MustCompile(`^[\[\]<]\S{2,40}$`)

// endOfTurn returns the marker that follows an answer, or "".
func (t turns) endOfTurn(markers []string) string {
	_, after, _ := strings.Cut(t.past, "probe_answer")
	pieces := split(strings.TrimSpace(after), markers)
	if len(pieces) == 0 {
		return ""
	}
	if pieces[0].marker {
		return pieces[0].text
	}
	line, _, _ := strings.Cut(pieces[0].text, "\n")
	return oddMarker.FindString(line)
}

// reasoning returns the tags around the sample thought, if the template writes it before the answer.
func (t turns) reasoning(markers []string) []Tags {
	before, rest, _ := strings.Cut(t.reasoned, "probe_thought")
	between, _, found := strings.Cut(rest, "probe_answer")
	tags := Tags{Close: strings.TrimSpace(between)}
	if !found || !strings.ContainsAny(tags.Close, "<[◁") {
		return nil
	}
	// A marker that stands around other things too says nothing without its neighbours.
	unique := func(text string) bool { return strings.Count(t.reasoned, text) == 1 }
	if first := split(tags.Close, markers)[0]; first.marker && unique(first.text) {
		tags.Close = first.text
	}
	opening := ""
	for _, p := range slices.Backward(split(before, markers)) {
		if opening = p.text + opening; p.marker && unique(strings.TrimSpace(opening)) {
			break
		}
	}
	// What a turn without reasoning begins with too is only the head of the turn.
	if tags.Open = strings.TrimSpace(opening); strings.Contains(t.past, tags.Open) && !strings.Contains(t.past, tags.Close) {
		tags.Open, opening = "", ""
	}
	tags.Example = opening + "THOUGHT" + between + "ANSWER"
	return []Tags{tags}
}

// calls returns the tags around the sample call. It opens with the first marker that an answer lacks.
func (t turns) calls(markers []string) []Tags {
	call, plain := split(t.call, markers), split(t.plain, markers)
	for len(call) > 0 && len(plain) > 0 && call[len(call)-1] == plain[len(plain)-1] {
		call, plain = call[:len(call)-1], plain[:len(plain)-1]
	}
	value := slices.IndexFunc(call, func(p piece) bool { return strings.Contains(p.text, "probe_value") })
	name := slices.IndexFunc(call, func(p piece) bool { return strings.Contains(p.text, "probe_tool") })
	open := slices.IndexFunc(call, func(p piece) bool { return p.marker && !strings.Contains(t.plain+t.reasoned, p.text) })
	if name < 0 || open < 0 || open > value {
		return nil
	}
	tags := Tags{Open: call[open].text}
	for _, p := range call[min(name, open):] {
		tags.Example += p.text
	}
	for _, p := range call[value:] {
		if p.marker && p.text != tags.Open && subject(p.text) == subject(tags.Open) {
			tags.Close = p.text
		}
	}
	tags.Example = strings.TrimSpace(placeholders.Replace(tags.Example))
	return []Tags{tags}
}

var notSubject = regexp.MustCompile(`(?i)begin|start|end|prefix|suffix|\PL`)

// subject is what an opening marker and its closing one have in common.
func subject(marker string) string { return notSubject.ReplaceAllString(marker, "") }
