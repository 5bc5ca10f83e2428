package runner

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/internal/wire/translate"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// continued returns the body of a request that says "after", and the number of the exchange that it goes on from, or 0.
func (c *caseRun) continued(request scenarios.Request, round int) (body []byte, follows int) {
	s := c.latest(round, request.After.Step, request.After.Variant)
	if s == nil || s.Variant != request.After.Variant || !s.Reply.Answered || s.Reply.Error != nil {
		return nil, 0
	}
	earlier := s.Request
	if s.Script != nil {
		earlier = s.Script.Request
	}
	body, _ = sjson.SetRawBytes(request.Body, "messages", []byte(gjson.GetBytes(earlier, "messages").Raw)) // The paths are valid.
	if tools := gjson.GetBytes(earlier, "tools"); tools.Exists() && !gjson.GetBytes(body, "tools").Exists() {
		body, _ = sjson.SetRawBytes(body, "tools", []byte(tools.Raw))
	}
	return withNextTurns(body, s, *request.After)
}

// addition is what follows any reply. It is long enough for its loss to show in a count of tokens.
const addition = `"It is a warm and quiet day in the old town. The sun is out, the wind is low, and the river is slow. ` +
	`There is no rain to come this week, so the farmers will cut the grass and bring it in before the night."`

// goOn is continued for "from_reply": it takes whatever reply the request got before, and adds a result for each call or else a message.
func (c *caseRun) goOn(next planned) (body []byte, follows int) {
	asked := history.ReadRequest(next.Request)
	for _, s := range slices.Backward(c.history().Samples) {
		if s.Response.API != next.Response.API || s.Asked.Stream != asked.Stream || s.Asked.Effort != asked.Effort || s.Asked.Text() != asked.Text() {
			continue
		}
		reply, after := s.Reply, scenarios.Continuation{ByID: next.fromReply == scenarios.PreviousID}
		switch unreadable := func(call wire.ToolCall) bool { return !gjson.Valid(call.Arguments) }; {
		case reply.Error != nil || len(reply.Defects) > 0 || slices.ContainsFunc(reply.ToolCalls, unreadable):
			return nil, 0
		case len(reply.ToolCalls) > 0 && !s.Asked.HitCap(reply):
			after.Results = []scenarios.ToolResult{{Call: []byte("true"), Content: []byte(addition)}}
		case len(reply.ToolCalls) == 0 && reply.Content != "":
			after.User = []byte(addition)
		default:
			return nil, 0
		}
		return withNextTurns(next.Request, s, after)
	}
	return nil, 0
}

// withNextTurns adds to a request's messages a reply's own and those that answer it. It returns nil and 0 if the calls and the results do not pair up.
func withNextTurns(request []byte, s *history.Sample, after scenarios.Continuation) (body []byte, follows int) {
	own := oracles.AssistantMessage(s)
	if !json.Valid([]byte(own)) || after.Results != nil && len(s.Reply.ToolCalls) == 0 {
		return nil, 0
	}
	var messages []string
	for _, message := range gjson.GetBytes(request, "messages").Array() {
		messages = append(messages, message.Raw)
	}
	messages = append(messages, own)
	for _, call := range s.Reply.ToolCalls {
		i := slices.IndexFunc(after.Results, func(result scenarios.ToolResult) bool { return oracles.IsResultOf(result, call) })
		if i < 0 {
			return nil, 0
		}
		messages = append(messages, fmt.Sprintf(`{"role":"tool","tool_call_id":%s,"content":%s}`, strictyaml.QuoteJSON(call.ID), asString(after.Results[i].Content)))
	}
	if content := after.User; content != nil {
		if content[0] != '[' {
			content = asString(content)
		}
		messages = append(messages, fmt.Sprintf(`{"role":"user","content":%s}`, content))
	}
	body, _ = sjson.SetRawBytes(request, "messages", []byte("["+strings.Join(messages, ",")+"]")) // The paths are valid.
	if after.ByID {
		body, _ = sjson.SetBytes(body, "previous_response_id", s.Reply.ID)
	}
	return body, s.Number
}

func asString(value []byte) []byte {
	if value[0] == '"' {
		return value
	}
	return strictyaml.QuoteJSON(string(value))
}

// withTurnsAsReceived puts the server's own items or blocks into each assistant message that is one of its replies.
func (c *caseRun) withTurnsAsReceived(next planned) []byte {
	request := next.Request
	for number := next.Follows; number > 0 && next.Response.API != wire.Chat; {
		s := c.history().Sample(number)
		place := fmt.Sprintf("messages.%d.", len(s.Asked.Messages))
		if s.Response.API == next.Response.API && gjson.Valid(s.Reply.Output) && gjson.GetBytes(request, place+"role").Str == "assistant" {
			request, _ = sjson.SetRawBytes(slices.Clone(request), place+translate.AsReceived, []byte(s.Reply.Output)) // The path is valid.
		}
		number = s.Follows
	}
	return request
}
