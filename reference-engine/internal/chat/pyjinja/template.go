// Package pyjinja renders Jinja templates exactly as transformers does in Python, or fails.
//
// It runs on ardanlabs/jinja, which by itself departs from Python without a word: it prints None as
// nothing, trims whitespace across tags, keeps variables from one loop iteration to the next, ignores
// arguments that it does not know, and cannot be interrupted. So Compile translates a template into
// a subset on which the two agree (control flow, scopes, macros and literals), where every operator,
// filter and lookup is a call to this package. Those calls also enforce the limits.
package pyjinja

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ardanlabs/jinja"
)

// Limits on a template.
const (
	maxSourceBytes = 256 << 10
	maxTagTokens   = 2048
	maxBlockDepth  = 64
)

// Limits on one rendering.
const (
	maxTextBytes      = 32 << 20 // the output, and any one string
	maxListItems      = 1 << 20
	maxAllocatedBytes = 1 << 30 // all strings and lists together, including those no longer in use
	maxSteps          = 5_000_000
	maxCallDepth      = 64
	maxValueDepth     = 128
	maxRunTime        = 10 * time.Second
)

// Value is anything that a template can see.
type Value = jinja.Value

// Template is a compiled template. It is safe for concurrent use.
type Template struct {
	program  *jinja.Template
	literals []string
}

// Compile parses a template with trim_blocks, lstrip_blocks and loop controls turned on.
func Compile(source string) (*Template, error) {
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("%d bytes exceed the template size limit of %d", len(source), maxSourceBytes)
	}
	tokens, err := lex(source)
	if err != nil {
		return nil, err
	}
	t := translator{tokens: tokens}
	code := t.template()
	if t.err != nil {
		return nil, t.err
	}
	program, err := jinja.Compile(code)
	if err != nil {
		return nil, fmt.Errorf("compiling the translated template: %w", err)
	}

	template := &Template{program: program}
	for _, token := range tokens {
		if token.kind == textToken || token.kind == stringToken {
			template.literals = append(template.literals, token.text)
		}
	}
	return template, nil
}

// Literals returns the template's text and string constants, in order, without its comments.
func (t *Template) Literals() []string { return slices.Clone(t.literals) }

// Render runs the template. now is the time that strftime_now formats, and the zero time leaves that undefined.
func (t *Template) Render(ctx context.Context, variables map[string]Value, now time.Time) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxRunTime, fmt.Errorf("over the template time limit of %v", maxRunTime))
	defer cancel()

	r := &runtime{ctx: ctx, now: now, labels: map[any]string{}}
	scope := r.primitives()
	for name, function := range r.globals() {
		scope[variablePrefix+name] = r.function(name, function)
	}
	if now.IsZero() {
		delete(scope, variablePrefix+"strftime_now")
	}
	for name, value := range variables {
		scope[variablePrefix+name] = value
	}
	return t.program.RenderValues(scope)
}
