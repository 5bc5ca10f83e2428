package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// mayJoin reports whether a request can be in flight together with those before it, none of whose replies it may need.
func (next planned) mayJoin(batch []planned) bool {
	return next.waiting == nil || !slices.ContainsFunc(batch, func(other planned) bool {
		for _, capture := range next.waiting.Captures {
			if capture.Step == other.Step {
				return true
			}
		}
		return next.waiting.After != nil && next.waiting.After.Step == other.Step
	})
}

// complete makes the requests that waited for earlier replies. One that cannot be made is left out: where a reply is to blame, that reply fails its assertions.
func (c *caseRun) complete(ctx context.Context, batch []planned) (ready []planned, _ error) {
	for _, next := range batch {
		if next.waiting == nil {
			ready = append(ready, next)
			continue
		}
		values, found, err := c.captured(ctx, *next.waiting, next.Round)
		if err != nil {
			return nil, err
		}
		if !found {
			c.leaveOut(history.End{Reason: next.Step + " takes a value that no earlier reply has"})
			continue
		}
		request, problem := next.waiting.Filled(values)
		if problem != "" {
			c.stopped = history.End{Reason: fmt.Sprintf("%s cannot be sent with the values from earlier replies: %s", next.Step, problem)}
			continue
		}
		var follows int
		if request.After != nil {
			if request.Body, follows = c.continued(request, next.Round); follows == 0 {
				c.leaveOut(history.End{Reason: fmt.Sprintf("%s has no reply of %s that it can go on from", next.Step, request.After.Step)})
				continue
			}
		}
		made, end, err := c.planRequest(ctx, next.Round, next.index, request)
		if err != nil {
			return nil, err
		}
		if end.Reason != "" {
			c.stopped = end
		}
		if made != nil {
			made.Follows = follows
			ready = append(ready, *made)
		}
	}
	return ready, nil
}

// captured returns the JSON of each value that a request takes from the replies of its round.
func (c *caseRun) captured(ctx context.Context, request scenarios.Request, round int) (values map[string]string, found bool, err error) {
	values = map[string]string{}
	for name, where := range request.Captures {
		if s := c.latest(round, where.Step, request.Variant); s != nil && where.From == "prompt" {
			values[name], err = c.renderedPrompt(ctx, s, where.Query)
		} else if s != nil {
			values[name] = oracles.Capture(s, where)
		}
		if values[name] == "" {
			return nil, false, err
		}
	}
	return values, true, nil
}

// continued returns a request's body with its messages, and the number of the exchange that those go on from, or 0.
func (c *caseRun) continued(request scenarios.Request, round int) (body []byte, follows int) {
	s := c.latest(round, request.After.Step, request.After.Variant)
	if s == nil || s.Variant != request.After.Variant || !s.Reply.Answered || s.Reply.Error != nil {
		return nil, 0
	}
	turns, answered := nextTurns(s, request.After)
	if !answered {
		return nil, 0
	}
	earlier := s.Request
	if s.Script != nil {
		earlier = s.Script.Request
	}
	var messages []string
	for _, message := range gjson.GetBytes(earlier, "messages").Array() {
		messages = append(messages, message.Raw)
	}
	body, _ = sjson.SetRawBytes(request.Body, "messages", []byte("["+strings.Join(append(messages, turns...), ",")+"]")) // The paths are valid.
	if tools := gjson.GetBytes(earlier, "tools"); tools.Exists() && !gjson.GetBytes(body, "tools").Exists() {
		body, _ = sjson.SetRawBytes(body, "tools", []byte(tools.Raw))
	}
	return body, s.Number
}

// latest returns a step's last whole reply in a round. Of a step with `each`, it prefers one whose values the variant shares.
func (c *caseRun) latest(round int, step, variant string) (found *history.Sample) {
	for _, s := range slices.Backward(c.history().Samples) {
		switch {
		case s.Round != round || s.Step != step || s.Resizes != 0:
		case strings.HasPrefix(variant+"/", s.Variant+"/"):
			return whole(s)
		case found == nil:
			found = s
		}
	}
	return whole(found)
}

func whole(s *history.Sample) *history.Sample {
	if s == nil || s.Response.Failure != nil {
		return nil
	}
	return s
}

// nextTurns returns the JSON of the reply's own message and of those that answer it, unless its calls and the results do not pair up.
func nextTurns(s *history.Sample, after *scenarios.Continuation) (turns []string, answered bool) {
	turns = []string{oracles.AssistantMessage(s)}
	for _, call := range s.Reply.ToolCalls {
		i := slices.IndexFunc(after.Results, func(result scenarios.ToolResult) bool { return oracles.IsResultOf(result, call) })
		if i < 0 {
			return nil, false
		}
		turns = append(turns, fmt.Sprintf(`{"role":"tool","tool_call_id":%s,"content":%s}`, strictyaml.QuoteJSON(call.ID), asString(after.Results[i].Content)))
	}
	if after.User != nil {
		content := after.User
		if content[0] != '[' {
			content = asString(content)
		}
		turns = append(turns, fmt.Sprintf(`{"role":"user","content":%s}`, content))
	}
	return turns, json.Valid([]byte(turns[0])) && (after.Results == nil || len(s.Reply.ToolCalls) > 0)
}

func asString(value []byte) []byte {
	if value[0] == '"' {
		return value
	}
	return strictyaml.QuoteJSON(string(value))
}
