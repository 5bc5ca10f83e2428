// Package scripting has a puppet say what a step wants. What the reply must be read as comes from the model's chat
// template alone, and never from the engine's parsers.
package scripting

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/reference/engineapi"
	"github.com/inferdiff/inferdiff/scenarios"
)

// Lack is the error of a reply that cannot be scripted, or that would show nothing on this server.
type Lack struct {
	Feature history.Feature
	Reason  string
}

func (l *Lack) Error() string { return l.Reason }

func unwritable(format string, args ...any) error {
	return &Lack{history.FeatureTemplate, fmt.Sprintf(format, args...)}
}

// Scripter scripts the requests to one server.
type Scripter struct {
	engine *engineapi.Engine
	// footings has what the controls showed, by shape of request.
	footings map[string]*footing
	// reporters names the case that reports each failed control.
	reporters map[string]string
	// scripts spares the requests that share a reply from working it out again, and markups those that share an ending.
	scripts map[string]history.Script
	markups map[string]*markup
}

// New takes the engine that has the puppet.
func New(engine *engineapi.Engine) *Scripter {
	return &Scripter{
		engine: engine, footings: map[string]*footing{}, reporters: map[string]string{}, scripts: map[string]history.Script{}, markups: map[string]*markup{},
	}
}

// Order is a request to script.
type Order struct {
	Request []byte
	Say     scenarios.Say
	// Case names the request's case, if that judges replies by their scripts. Only such a case can report a failed control.
	Case string
	// Ask sends a control to the server. Its error ends the run.
	Ask func(ctx context.Context, request []byte) (history.Response, error)
	// Show, if set, asks the server what prompt it makes of a request.
	Show func(ctx context.Context, request []byte) (Shown, error)
}

// Script returns the request to send, and what to judge its reply by. It first sends any control that the reply depends on.
func (s *Scripter) Script(ctx context.Context, o Order) ([]byte, *history.Script, error) {
	shape := shapeOf(o.Request, o.Say)
	f, err := s.footingOf(ctx, shape, o.Ask)
	if err != nil {
		return nil, nil, err
	}
	w := s.withOpening(f)
	request, script, err := s.write(ctx, o.Request, o.Say, w)
	if err != nil {
		return nil, nil, err
	}
	if f.inline && o.Say.Reasoning != "" {
		return nil, nil, &Lack{history.FeatureReasoning, "the server leaves reasoning in the content, as one without a reasoning parser does"}
	}
	wanted := control{calls: o.Say.Calls != nil, stream: gjson.GetBytes(o.Request, "stream").Bool()}
	for _, c := range slices.Compact([]control{{}, {stream: wanted.stream}, wanted}) {
		found, err := s.outcomeOf(ctx, f, c, o.Ask)
		if err != nil {
			return nil, nil, err
		}
		if found.trouble == "" {
			script.StopsOnCalls = found.stopsOnCalls && !s.reports(o.Case, "finish")
			continue
		}
		name := c.name(shape)
		failure := "even " + name + " does not come back" + map[bool]string{true: " after a tool's result"}[shape.afterResult]
		if !s.reports(o.Case, name) {
			return nil, nil, &Lack{c.feature(shape), failure + s.reporterOf(name)}
		}
		script.FailedControl = failure + ": " + found.trouble
		break
	}
	script.Say, script.Request, script.Inline = json.RawMessage(encode(o.Say)), o.Request, f.inline
	if o.Show != nil {
		script.Rendering, err = s.rendering(ctx, o, w)
	}
	return request, script, err
}

// reports gives a failed control to the first case that meets it, so that one defect fails one case.
func (s *Scripter) reports(name, control string) bool {
	if s.reporters[control] == "" {
		s.reporters[control] = name
	}
	return name != "" && s.reporters[control] == name
}

func (s *Scripter) reporterOf(control string) string {
	if s.reporters[control] == "" {
		return ""
	}
	return "; see " + s.reporters[control]
}

// way is how a server must be asked, for its prompt to end as the script expects.
type way struct {
	// sent is the chat_template_kwargs to send, and rendered those under which the template ends as the server's prompt does.
	sent, rendered string
	// extra is how many more tokens the server puts after the last message than the template does.
	extra int
	// opening takes the place of rendered for the prompt as a whole, unless it is "".
	opening string
}

func (w way) whole() string { return cmp.Or(w.opening, w.rendered) }

func withSwitches(request []byte, switches string) []byte {
	if switches == "" {
		return request
	}
	return withField(request, "chat_template_kwargs", switches)
}

func (s *Scripter) write(ctx context.Context, request []byte, say scenarios.Say, w way) ([]byte, *history.Script, error) {
	rendered := withSwitches(request, w.rendered)
	key := gjson.GetBytes(rendered, "[messages,tools,chat_template_kwargs,reasoning_effort]").Raw + encode(say)
	script, known := s.scripts[key]
	if !known {
		var err error
		if script, err = s.speak(ctx, rendered, say); err != nil {
			return nil, nil, err
		}
		const mostKept = 64
		if len(s.scripts) == mostKept {
			clear(s.scripts)
			clear(s.markups)
		}
		s.scripts[key] = script
	}
	script.Suffix = max(0, script.OwnSuffix+w.extra)
	written, err := s.engine.Script(ctx, slices.Concat(script.IDs, script.ThenIDs), script.Suffix)
	if err == nil && w.sent != w.whole() {
		var prompt engineapi.Prompt
		prompt, err = s.engine.Render(ctx, appendToLast(withSwitches(request, w.whole()), written.Text))
		script.OwnPrompt = len(prompt.Tokens)
	}
	return appendToLast(withSwitches(bytes.Clone(request), w.sent), written.Text), &script, unsayable(err)
}

func (s *Scripter) speak(ctx context.Context, request []byte, say scenarios.Say) (script history.Script, _ error) {
	t, err := newTemplate(ctx, s.engine, request)
	if err != nil {
		return script, err
	}
	if s.markups[t.prompt] == nil {
		if s.markups[t.prompt], err = t.markup(ctx); err != nil {
			return script, err
		}
	}
	if script, err = t.speak(ctx, s.markups[t.prompt], say); err != nil {
		return script, err
	}
	script.OwnSuffix, err = s.engine.Suffix(ctx, request)
	return script, unsayable(err)
}

// Room is a limit on tokens that a scripted reply does not reach, even if the server misses the end of its turn.
func Room(script *history.Script) int {
	const spare = 16
	return len(script.IDs) + len(script.ThenIDs) + spare
}

// StopAt returns a stop string that begins with a token of a reply, counted from 1, and reaches into a later one. It is
// found nowhere else in the reply, since servers differ on where they look. It is "" if there is no such text.
func StopAt(script *history.Script, token int) string {
	whole, start := script.Spelled(len(script.IDs)-1), len(script.Spelled(token-1))
	for end := len(script.Spelled(token)) + 1; token > 0 && end <= len(whole); end++ {
		if stop := whole[start:end]; utf8.ValidString(stop) && strings.Index(whole, stop) == strings.LastIndex(whole, stop) {
			return stop
		}
	}
	return ""
}
