package chat

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// Format is how a model's conversations are marked up, as far as its tokenizer and template show.
type Format struct {
	// Markers must never show in a reply. They are sorted, as are the next two.
	Markers []string `json:"markers,omitempty"`
	// EndOfTurn are the markers that end a reply.
	EndOfTurn []string `json:"end_of_turn,omitempty"`
	// Roles are the words that the template writes after a marker, such as "user".
	Roles []string `json:"roles,omitempty"`
	// Tools and System say whether the prompt shows a request's tools, and its system message. They are nil if that is not known.
	Tools  *bool `json:"tools,omitempty"`
	System *bool `json:"system,omitempty"`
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
		return t.findFormat(ctx, specials), nil
	}
	markers := findMarkers(specials, []string{jinjaComment.ReplaceAllString(found.plain+found.withTools, "")})
	if len(markers) == 0 {
		return Format{}, errors.Join(errors.New("the model has no special tokens"), err)
	}
	return Format{Markers: markers, EndOfTurn: sortedSet(specials.Stops), Problem: err.Error()}, nil
}

// The sample conversations, and the words in them to look for.
const (
	probeQuestion = `{"role":"user","content":"probe_question"}`
	probeSystem   = `{"role":"system","content":"probe_system"}`
	probeTools    = `"tools":[{"type":"function","function":{"name":"probe_tool","description":"A probe.","parameters":` +
		`{"type":"object","properties":{"key":{"type":"string","description":"A key."}},"required":["key"]}}}]`
)

func (t *Template) findFormat(ctx context.Context, specials tokenizer.Specials) Format {
	f := Format{Markers: findMarkers(specials, slices.Concat(t.plain.Literals(), t.withTools.Literals())), EndOfTurn: sortedSet(specials.Stops)}
	prompt, err := t.Render(ctx, []byte(`{"messages":[`+probeQuestion+`]}`))
	if err != nil || !strings.Contains(prompt, "probe_question") {
		f.Problem = cmp.Or(err, errors.New("the chat template leaves out a message that is plain text")).Error()
		return f
	}
	f.Roles = t.findRoles(ctx, f.Markers)
	f.Tools = t.shows(ctx, `{`+probeTools+`,"messages":[`+probeQuestion+`]}`, "probe_tool")
	f.System = t.shows(ctx, `{"messages":[`+probeSystem+`,`+probeQuestion+`]}`, "probe_system")
	return f
}

// shows reports whether a request's prompt has a word. It is nil if the template fails otherwise than by refusing the request.
func (t *Template) shows(ctx context.Context, request, word string) *bool {
	prompt, err := t.Render(ctx, []byte(request))
	// The Jinja library passes on only the text of an error.
	if err != nil && !strings.Contains(err.Error(), "the template refuses this conversation") {
		return nil
	}
	return new(strings.Contains(prompt, word))
}
