// Package chat turns a chat request into a prompt with the model's own Jinja template, and finds the
// control strings of that format.
package chat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/internal/chat/pyjinja"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
)

// ErrNoTemplate is what Load returns for a base model.
var ErrNoTemplate = errors.New("the model has no chat template")

// probeTimeout bounds the sample conversations with which Load learns what a template does.
const probeTimeout = 10 * time.Second

// Template is a model's chat format. It is safe for concurrent use.
type Template struct {
	plain       *pyjinja.Template
	withTools   *pyjinja.Template // the same, unless the model has a template named tool_use
	namedTokens map[string]pyjinja.Value
	habits      habits
	format      Format
	abilities   Abilities
	dated       bool
	gguf        *ggufConventions        // nil for a folder
	ranAway     context.CancelCauseFunc // set only while Load tries its samples
}

// Load compiles the chat template that comes with a checkpoint.
func Load(source *checkpoint.Checkpoint, tokens *tokenizer.Tokenizer) (*Template, error) {
	found, err := findSources(source)
	if err != nil {
		return nil, err
	}
	specials := tokens.Specials()
	t, err := compile(found, specials)
	if err != nil {
		return nil, err
	}
	if source.Format() == checkpoint.GGUF {
		t.gguf = newGGUFConventions(tokens)
	}
	// A template that runs away on a short sample would take as long to fail each request like it.
	ctx, cancel := context.WithTimeoutCause(context.Background(), probeTimeout, fmt.Errorf("chat template: a few short conversations take it over %v", probeTimeout))
	defer cancel()
	ctx, t.ranAway = context.WithCancelCause(ctx)
	t.habits = t.findHabits(ctx)
	t.format, t.abilities = t.findFormat(ctx, specials), t.findAbilities(ctx)
	if t.ranAway = nil; ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return t, nil
}

func compile(found sources, specials tokenizer.Specials) (_ *Template, err error) {
	t := &Template{namedTokens: map[string]pyjinja.Value{}, dated: readsClock.MatchString(found.plain + found.withTools)}
	if t.plain, err = pyjinja.Compile(found.plain); err != nil {
		return nil, fmt.Errorf("chat template: %w", err)
	}
	t.withTools = t.plain
	if found.withTools != "" {
		if t.withTools, err = pyjinja.Compile(found.withTools); err != nil {
			return nil, fmt.Errorf("chat template tool_use: %w", err)
		}
	}
	for name, text := range specials.Named {
		t.namedTokens[name] = text
	}
	return t, nil
}

// Render returns the prompt for a chat request, given whole as JSON. The prompt already has any BOS
// token that the format wants, so it is encoded without AddSpecial. Unless ctx has ended, an error
// means that the request is malformed or that the template cannot render it.
func (t *Template) Render(ctx context.Context, body []byte) (string, error) {
	request, err := parseRequest(body, t.habits)
	if err != nil {
		return "", err
	}
	now, dates, err := readClock(body, t.gguf != nil)
	if err != nil {
		return "", err
	}
	request.addDefaults(t.namedTokens)
	request.addDefaults(dates)
	template := t.plain
	if pyjinja.Truthy(request.variables["tools"]) {
		template = t.withTools
	}
	prompt, err := template.Render(ctx, request.variables, now)
	if err != nil {
		if err = fmt.Errorf("chat template: %w", err); t.ranAway != nil && errors.Is(err, pyjinja.ErrOverLimit) {
			t.ranAway(err)
		}
		return "", err
	}
	if t.gguf != nil {
		prompt = t.gguf.begin(prompt)
	}
	return request.cut(prompt)
}

// Abilities returns what the template does with tools and reasoning.
func (t *Template) Abilities() Abilities { return t.abilities }

// Format describes how the model's conversations are marked up.
func (t *Template) Format() Format { return t.format }
