package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// Format is how a model's conversations are marked up, as far as its tokenizer and template show.
type Format struct {
	// Markers must never show in a reply. They are sorted, as are the next three.
	Markers []string `json:"markers,omitempty"`
	// Control are the markers that the tokenizer calls special, and EndOfTurn those that end a reply.
	Control   []string `json:"control,omitempty"`
	EndOfTurn []string `json:"end_of_turn,omitempty"`
	// Roles are the words that the template writes after a marker, such as "user".
	Roles     []string `json:"roles,omitempty"`
	Reasoning []Tags   `json:"reasoning,omitempty"`
	Calls     []Tags   `json:"calls,omitempty"`
	// Tools and System say whether the prompt shows a request's tools, and its system message. They are nil if that is not known.
	Tools  *bool `json:"tools,omitempty"`
	System *bool `json:"system,omitempty"`
	// ReasoningAsPart is set if the template reads a message's reasoning only as a part of its content.
	ReasoningAsPart bool `json:"reasoning_as_part,omitempty"`
	// Problem says why the template could not be rendered.
	Problem string `json:"problem,omitempty"`
}

var jinjaComment = regexp.MustCompile(`(?s)\{#.*?#\}`)

// ReadFormat needs no tokenizer that the engine can run. Of a template that it cannot run, it still reads the markers.
func ReadFormat(ctx context.Context, source *checkpoint.Checkpoint) (Format, error) {
	specials, err := tokenizer.ReadSpecials(source)
	if err != nil {
		return Format{}, err
	}
	found, err := findSources(source)
	var t *Template
	if err == nil {
		t, err = compile(found, specials)
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		t.habits = t.findHabits(ctx)
		return t.findFormat(ctx, specials), nil
	}
	f := newFormat(specials, []string{jinjaComment.ReplaceAllString(found.plain+found.withTools, "")})
	if len(f.Markers) == 0 {
		return Format{}, fmt.Errorf("no special tokens, and %w", err)
	}
	f.Problem = err.Error()
	return f, nil
}

// newFormat holds what takes no rendering. The texts are the template's.
func newFormat(specials tokenizer.Specials, texts []string) Format {
	control := slices.DeleteFunc(sortedSet(specials.Control), isHTML)
	markers := slices.Concat(control, templateTags(texts))
	for _, text := range sortedSet(specials.Added) {
		if bracketedPattern.MatchString(text) && !isHTML(text) {
			markers = append(markers, text)
		}
	}
	stops := sortedSet(specials.Stops)
	return Format{Markers: sortedSet(append(markers, stops...)), Control: control, EndOfTurn: stops}
}

// The sample conversations, and the words in them to look for.
const (
	probeQuestion = `{"role":"user","content":"probe_question"}`
	probeSystem   = `{"role":"system","content":"probe_system"}`
	probeTools    = `"tools":[{"type":"function","function":{"name":"probe_tool","description":"A probe.","parameters":` +
		`{"type":"object","properties":{"probe_key":{"type":"string","description":"A key."}},"required":["probe_key"]}}}]`
	probeCalls = `"tool_calls":[{"id":"123456789","type":"function",` +
		`"function":{"name":"probe_tool","arguments":"{\"probe_key\":\"probe_value\"}"}}]`
	probeCall   = `{"role":"assistant",` + probeCalls + `}`
	probeResult = `{"role":"tool","tool_call_id":"123456789","name":"probe_tool","content":"§"}`
)

func (t *Template) findFormat(ctx context.Context, specials tokenizer.Specials) Format {
	// Some templates put their tags together from parts.
	turns := t.renderTurns(ctx)
	f := newFormat(specials, slices.Concat(t.plain.Literals(), t.withTools.Literals(), []string{turns.reasoned, turns.call}))
	end := turns.endOfTurn(f.Markers)
	f.Markers, f.EndOfTurn = sortedSet(append(f.Markers, end)), sortedSet(append(f.EndOfTurn, end))
	f.Reasoning, f.Calls = turns.reasoning(f.Markers), turns.calls(f.Markers)

	prompt, err := t.Render(ctx, []byte(`{"messages":[`+probeQuestion+`]}`))
	if err != nil || !strings.Contains(prompt, "probe_question") {
		f.Problem = cmp.Or(err, errors.New("the chat template leaves out a message that is plain text")).Error()
		return f
	}
	f.Roles = t.findRoles(ctx, f.Markers)
	f.Tools = t.shows(ctx, `{`+probeTools+`,"messages":[`+probeQuestion+`]}`, "probe_tool")
	f.ReasoningAsPart = t.habits.reasoningAsPart
	f.System = t.shows(ctx, `{"messages":[`+probeSystem+`,`+probeQuestion+`]}`, "probe_system")
	return f
}

// shows reports whether a request's prompt has a word. It is nil if the template fails otherwise than by refusing the request.
func (t *Template) shows(ctx context.Context, request, word string) *bool {
	prompt, err := t.Render(ctx, []byte(request))
	if err != nil && !errors.Is(err, pyjinja.ErrRefused) {
		return nil
	}
	return new(strings.Contains(prompt, word))
}
