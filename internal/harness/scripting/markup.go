package scripting

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/scenarios"
)

// markup is what a template writes around reasoning, calls and values.
type markup struct {
	format *history.ChatFormat
	// sample is a call as the template writes it, or "".
	sample string
	// tags are the markers, and the beginnings of the other tags in a call.
	tags []string
	// escapes is set if a string is written so that no text can end it, as in JSON.
	escapes bool
	// named has what a scenario can write between double braces.
	named map[string]string
}

var (
	tagStart = regexp.MustCompile(`</?[^\s<>="]+`)
	// A value is closed by a tag or a quote.
	valueEnd = regexp.MustCompile(`^\s*(<[^<>\s]+>|\S)`)
)

func (t *template) markup(ctx context.Context) (*markup, error) {
	const awkward = valueMark + "\"\n" + valueMark
	call := sampleCall
	call.Arguments = jsontree.With(call.Arguments, []string{"zzKeyzz"}, jsontree.Quote(awkward))
	sample, _, err := t.write(ctx, history.Turn{Calls: []history.Call{call}})
	if _, lacks := errors.AsType[*Lack](err); err != nil && !lacks {
		return nil, err
	}
	format := t.engine.ChatFormat
	m := &markup{
		format: format, sample: sample, escapes: !strings.Contains(sample, awkward),
		tags: slices.Concat(format.Markers, tagStart.FindAllString(sample, -1)), named: map[string]string{},
	}
	if len(format.Calls) > 0 {
		m.named["call.open"], m.named["call.close"] = format.Calls[0].Open, format.Calls[0].Close
	}
	if len(format.Reasoning) > 0 {
		m.named["reasoning.open"], m.named["reasoning.close"] = format.Reasoning[0].Open, format.Reasoning[0].Close
	}
	if at := strings.LastIndex(sample, valueMark); at >= 0 {
		m.named["value.close"] = strings.TrimSpace(valueEnd.FindString(sample[at+len(valueMark):]))
	}
	return m, nil
}

var markerName = regexp.MustCompile(`\{\{((?:call|reasoning)\.(?:open|close)|value\.close)\}\}`)

// fillIn puts the model's own markers in place of their names.
func (m *markup) fillIn(say scenarios.Say) (filled scenarios.Say, err error) {
	text := markerName.ReplaceAllStringFunc(encode(say), func(name string) string {
		marker := m.named[strings.Trim(name, "{}")]
		// A model that mentions a control token has left its format, so no reading of the rest is wrong.
		if marker == "" || m.hasControl(marker) && name != say.Without {
			err = unwritable("the format has no %s that a text can mention", name)
		}
		quoted := jsontree.Quote(marker)
		return quoted[1 : len(quoted)-1]
	})
	return filled, cmp.Or(err, json.Unmarshal([]byte(text), &filled))
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return part != "" && strings.Contains(text, part) })
}

func (m *markup) hasControl(text string) bool { return containsAny(text, m.format.Control) }

// textsOf returns the strings in the arguments of calls.
func textsOf(calls []history.Call) (texts []string) {
	for _, call := range calls {
		for _, place := range jsontree.Places(call.Arguments) {
			if place.Value.Type == gjson.String {
				texts = append(texts, place.Value.Str)
			}
		}
	}
	return texts
}

// doubt says why a healthy parser may read a turn's text otherwise, or is "".
func (m *markup) doubt(turn history.Turn) string {
	closesReasoning := func(tags history.Tags) bool { return strings.Contains(turn.Reasoning, tags.Close) }
	values := strings.Join(textsOf(turn.Calls), "\n")
	switch {
	case m.hasControl(turn.Reasoning) || slices.ContainsFunc(m.format.ReasoningTags(), closesReasoning):
		return "the reasoning holds a marker that can end it"
	// Models forget to close their reasoning, so some parsers end it at a call.
	case containsAny(turn.Reasoning, []string{m.named["call.open"]}):
		return "the reasoning holds the opening of a call"
	case containsAny(turn.Content, m.tags):
		return "the content holds the format's markup"
	case strings.HasPrefix(strings.TrimSpace(m.sample), "{") && strings.Contains(turn.Content, "{"):
		return "the content holds JSON, and nothing else marks a call"
	case m.hasControl(values) || !m.escapes && containsAny(values, m.tags):
		return "a value holds the format's markup, which nothing escapes"
	}
	return ""
}

var (
	anyTag = regexp.MustCompile(`<[^<>\s]*>`)
	word   = regexp.MustCompile(`[A-Za-z0-9]{3,}`)
)

// words returns those of some texts that the model says, and that no parser can take for markup.
func (m *markup) words(said string, texts ...string) []string {
	markup := m.sample + strings.Join(m.tags, " ") + encode(m.format.CallTags()) + encode(m.format.ReasoningTags())
	taken := word.FindAllString(markup, -1)
	found := word.FindAllString(anyTag.ReplaceAllString(strings.Join(texts, "\n"), " "), -1)
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(found))), func(w string) bool {
		return slices.Contains(taken, w) || !strings.Contains(said, w)
	})
}
