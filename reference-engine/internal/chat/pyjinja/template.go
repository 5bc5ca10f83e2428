// Package pyjinja renders Jinja templates exactly as transformers does in Python, or fails.
//
// Compile parses a template into a tree of functions, and Render runs them under limits on time, depth and output.
package pyjinja

import (
	"context"
	"fmt"
	"slices"
	"time"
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

// Template is a compiled template. It is safe for concurrent use.
type Template struct {
	body     statement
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
	p := parser{tokens: tokens}
	body, _ := p.body()
	if p.err != nil {
		return nil, p.err
	}
	template := &Template{body: body}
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

	r := &runtime{ctx: ctx, now: now}
	r.scope = &scope{variables, &scope{variables: r.globals()}}
	if text := r.capture(t.body); r.err == nil {
		return text, nil
	}
	return "", r.err
}
