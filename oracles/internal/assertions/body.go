package assertions

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/oracles/internal/replies"
)

type object = map[string]any

// Body returns a reply's JSON. A chat stream is put together as an unstreamed reply, and a raw one is the list of its events' data.
func Body(s *history.Sample) string {
	body := strings.TrimPrefix(string(s.Response.Body), "\uFEFF")
	events := eventsOf(body)
	switch {
	case s.Response.API != wire.Chat && s.Reply.Error == nil:
		return string(encode(inChatWords(s, body, events)))
	case events == nil:
		return body
	case s.Route != nil:
		return string(encode(events))
	}
	whole := object{}
	for _, event := range events {
		for key, value := range gjson.ParseBytes(event).Map() {
			if value.Type != gjson.Null {
				whole[key] = json.RawMessage(value.Raw)
			}
		}
	}
	var choices []object
	for i, choice := range replies.Choices(s) {
		choices = append(choices, object{"index": i, "message": messageOf(choice, reasoningKey(events)), "finish_reason": choice.FinishReason, "logprobs": logprobsOf(events, i)})
	}
	whole["choices"] = choices
	return string(encode(whole))
}

// inChatWords adds to another API's reply what a chat reply has, so that a scenario's paths hold whichever API it goes through.
func inChatWords(s *history.Sample, body string, events []json.RawMessage) object {
	own := gjson.Parse(body)
	if events != nil {
		own = gjson.Parse(cmp.Or(gjson.GetBytes(events[len(events)-1], "response").Raw, gjson.GetBytes(events[0], "message").Raw))
	}
	whole, usage := membersOf(own), membersOf(own.Get("usage"))
	if s.Response.API == wire.Messages && events != nil && gjson.Valid(s.Reply.Output) {
		whole["content"], whole["stop_reason"] = json.RawMessage(s.Reply.Output), s.Reply.StopReason
	}
	if counts := s.Reply.Usage; counts != nil {
		usage["prompt_tokens"], usage["total_tokens"] = counts.PromptTokens, counts.PromptTokens+counts.CompletionTokens+counts.Unaccounted
		usage["completion_tokens"], usage["output_tokens"], whole["usage"] = counts.CompletionTokens, counts.CompletionTokens, usage
	}
	whole["choices"] = []object{{"index": 0, "message": messageOf(s.Reply, "reasoning_content"), "finish_reason": s.Reply.FinishReason}}
	return whole
}

// membersOf leaves out any that is not JSON, as a bare NaN is.
func membersOf(value gjson.Result) object {
	members := object{}
	for key, member := range value.Map() {
		if json.Valid([]byte(member.Raw)) {
			members[key] = json.RawMessage(member.Raw)
		}
	}
	return members
}

// Message returns the assistant's message as a client would send it back.
func Message(s *history.Sample) string { return gjson.Get(Body(s), "choices.0.message").Raw }

func eventsOf(body string) (events []json.RawMessage) {
	for line := range strings.Lines(body) {
		if data, isData := strings.CutPrefix(strings.TrimSpace(line), "data:"); isData && json.Valid([]byte(data)) {
			events = append(events, json.RawMessage(data))
		}
	}
	return events
}

// reasoningKey is the server's own name for the field, which is the one that it reads back.
func reasoningKey(events []json.RawMessage) string {
	for _, event := range events {
		if delta := gjson.GetBytes(event, "choices.0.delta"); delta.Get("reasoning").Str != "" && delta.Get("reasoning_content").Str == "" {
			return "reasoning"
		}
	}
	return "reasoning_content"
}

func messageOf(choice wire.Reply, reasoningKey string) object {
	message := object{"role": "assistant", "content": choice.Content}
	if choice.Reasoning != "" {
		message[reasoningKey] = choice.Reasoning
	}
	var calls []object
	for _, call := range choice.ToolCalls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
	}
	if calls != nil {
		message["tool_calls"] = calls
	}
	return message
}

func logprobsOf(events []json.RawMessage, index int) object {
	var entries []json.RawMessage
	for _, event := range events {
		for _, choice := range gjson.GetBytes(event, "choices").Array() {
			for _, entry := range choice.Get("logprobs.content").Array() {
				if int(choice.Get("index").Int()) == index {
					entries = append(entries, json.RawMessage(entry.Raw))
				}
			}
		}
	}
	if entries == nil {
		return nil
	}
	return object{"content": entries}
}
