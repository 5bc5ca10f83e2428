package scripting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/printable"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/scenarios"
)

// The words of the controls.
const (
	plainThought = "Simple thought."
	plainAnswer  = "Plain words."
	plainValue   = "Oslo"

	plainQuestion = `{"role":"user","content":"Go on."}`
	plainResult   = `{"role":"assistant","content":"","tool_calls":[{"id":"past00001","type":"function","function":{"name":"store","arguments":"{\"value\": \"Lima\"}"}}]},` +
		`{"role":"tool","tool_call_id":"past00001","content":"Done."}`
	plainTools = `[{"type":"function","function":{"name":"store","description":"Stores a value.","parameters":` +
		`{"type":"object","properties":{"value":{"type":"string","description":"The value."}},"required":["value"]}}}]`
)

type asker = func(ctx context.Context, request []byte) (history.Response, error)

// shape is the plainest request whose prompt ends as another's does.
type shape struct {
	request              []byte
	reasons, afterResult bool
	// switched is set if the request has its own say on thinking.
	switched bool
}

func shapeOf(request []byte, say scenarios.Say) shape {
	given, messages := gjson.ParseBytes(request), plainQuestion
	afterResult := given.Get("messages.@reverse.0.role").Str == "tool"
	if afterResult {
		messages += "," + plainResult
	}
	s := shape{request: []byte(`{"messages":[` + messages + `],"temperature":0}`), reasons: say.Reasoning != "", afterResult: afterResult}
	if len(given.Get("tools").Array()) > 0 {
		s.request = withField(s.request, "tools", plainTools)
	}
	for _, key := range []string{"model", "chat_template_kwargs", "reasoning_effort"} {
		if value := given.Get(key); value.Exists() {
			s.request, s.switched = withField(s.request, key, value.Raw), s.switched || key != "model"
		}
	}
	return s
}

// control is a plain reply: text unless it calls, and with reasoning if its shape has some.
type control struct{ calls, stream bool }

func (c control) name(s shape) string {
	name := map[bool]string{true: "a plain call", false: "a plain text"}[c.calls]
	if s.reasons {
		name += " after reasoning"
	}
	if c.stream {
		name += ", streamed,"
	}
	return name
}

func (c control) feature(s shape) history.Feature {
	switch {
	case c.calls:
		return history.FeatureTools
	case c.stream:
		return history.FeatureStreaming
	case s.reasons:
		return history.FeatureReasoning
	}
	return history.FeaturePuppet
}

// outcome is what came of a control.
type outcome struct {
	// trouble is "" if it came back.
	trouble string
	// inline is set if reasoning, or the tags of an empty one, stayed in the content.
	inline, stopsOnCalls bool
}

func (s *Scripter) outcomeOf(ctx context.Context, f *footing, c control, ask asker) (outcome, error) {
	if found, known := f.outcomes[c]; known {
		return found, nil
	}
	found, err := s.try(ctx, f.shape, f.way, c, ask)
	if errors.Is(err, errUnanswered) {
		return outcome{}, nil
	}
	if found.inline && !f.inline {
		found.trouble = "the reasoning stays in the content, which it does not otherwise"
	}
	if err == nil {
		f.outcomes[c] = found
	}
	return found, err
}

// try sends a control.
func (s *Scripter) try(ctx context.Context, sh shape, w way, c control, ask asker) (outcome, error) {
	request, say := sh.request, scenarios.Say{Content: plainAnswer}
	if c.calls {
		request = withField(request, "tools", plainTools)
		say = scenarios.Say{Calls: []scenarios.SaidCall{{Name: "store", Arguments: []byte(`{"value":"` + plainValue + `"}`)}}}
	}
	if c.stream {
		request = withField(request, "stream", "true")
	}
	if sh.reasons {
		say.Reasoning = plainThought
	}
	scripted, script, err := s.write(ctx, request, say, w)
	if _, lacks := errors.AsType[*Lack](err); lacks && sh.reasons { // Some templates write reasoning only before a call.
		say.Reasoning = ""
		scripted, script, err = s.write(ctx, request, say, w)
	}
	if err != nil {
		return outcome{}, err
	}
	reply, status, err := s.send(ctx, scripted, Room(script), ask)
	if reply.Error != nil {
		return outcome{trouble: fmt.Sprintf("HTTP %d: %.200q", status, reply.Error.Message)}, err
	}
	return compare(script, reply), err
}

func (s *Scripter) send(ctx context.Context, request []byte, limit int, ask asker) (_ wire.Reply, status int, _ error) {
	response, err := ask(ctx, withField(request, "max_tokens", fmt.Sprint(limit)))
	if response.Failure != nil {
		err = cmp.Or(err, errUnanswered)
	}
	return s.engine.ChatFormat.Read(response), response.Status, err
}

func compare(script *history.Script, reply wire.Reply) outcome {
	want := script.Turn
	content := strings.TrimSpace(strings.TrimPrefix(reply.Content, reply.InlineReasoning))
	found := outcome{inline: reply.InlineReasoning != "", stopsOnCalls: len(reply.ToolCalls) > 0 && reply.FinishReason == "stop"}
	// A server without a reasoning parser may still hide the tags.
	if _, answer, kept := strings.Cut(content, plainThought); kept && reply.Reasoning == "" && !found.inline {
		content, found.inline = strings.TrimSpace(answer), true
	}
	sameCalls := slices.EqualFunc(reply.ToolCalls, want.Calls, func(got wire.ToolCall, want history.Call) bool {
		return got.Name == want.Name && gjson.Get(got.Arguments, "@ugly").Raw == want.Arguments
	})
	if content == want.Content && sameCalls && (found.inline || strings.TrimSpace(reply.Reasoning) == want.Reasoning) {
		return found
	}
	const longest = 120
	quote := func(text string) string { return fmt.Sprintf("%q", printable.Shorten(text, longest)) }
	found.trouble = fmt.Sprintf("the model was to say %s, and the content is %s", quote(string(script.Text)), quote(reply.Content))
	if reply.Reasoning != "" {
		found.trouble += ", with the reasoning " + quote(reply.Reasoning)
	}
	for _, call := range reply.ToolCalls {
		found.trouble += ", with the call " + quote(call.Name+call.Arguments)
	}
	return found
}
