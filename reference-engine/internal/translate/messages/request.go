// Package messages is Anthropic's Messages API.
package messages

import (
	"cmp"
	"encoding/json"

	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/translate"
)

// Translate returns the chat request, which is all that count_tokens needs. Any problem is left in request.
func Translate(request translate.Field) *translate.Chat {
	chat := translate.NewChat(request)
	chat.Names = []string{
		"tool_choice.function.name", "tool_choice.name", "function.parameters", "input_schema",
		"response_format.json_schema.schema", "output_config.format.schema",
	}
	request.Get("container").Unsupported()
	request.Get("mcp_servers").Unsupported("[]")
	for _, edit := range request.Get("context_management").Get("edits").List() {
		if edit.Get("keep").Value.Str != "all" {
			edit.Unsupported()
		}
	}
	chat.Carry("stop", request.Get("stop_sequences"))
	readConversation(request, chat)
	readTools(request, chat)
	readThinking(request, chat)
	// The second is the name that it had as a beta.
	for _, format := range []translate.Field{request.Get("output_config").Get("format"), request.Get("output_format")} {
		if format.Present() {
			format.Get("type").OneOf("json_schema")
			chat.Constrain(format.Get("schema"))
		}
	}
	return chat
}

func readConversation(request translate.Field, chat *translate.Chat) {
	if system := request.Get("system"); system.Present() {
		if texts := system.Texts("text"); len(texts) > 0 {
			chat.Say("system", texts...)
		}
	}
	messages := request.Get("messages").List()
	if len(messages) == 0 {
		request.Get("messages").Reject("a list of at least one message")
		return
	}
	for _, message := range messages {
		role, content := message.Get("role").OneOf("user", "assistant", "system"), message.Get("content")
		switch {
		case role == "system" || !content.Value.IsArray():
			chat.Say(role, content.Texts("text")...)
		case role == "user":
			readUser(content.List(), chat)
		default:
			readAssistant(content.List(), chat)
		}
	}
	if last := chat.Messages[len(chat.Messages)-1]; last.Role == "assistant" && last.Calls == nil {
		chat.Fields["continue_final_message"] = true
	}
}

// readUser makes a message of each result, and of each run of text.
func readUser(blocks []translate.Field, chat *translate.Chat) {
	if len(blocks) == 0 || blocks[0].Get("type").Value.Str == "text" {
		chat.Say("user")
	}
	for _, block := range blocks {
		if block.Get("type").OneOf("text", "tool_result") == "text" {
			message := chat.Last("user")
			message.Content = append(message.Content, block.Get("text").Text())
			continue
		}
		var texts []string
		if content := block.Get("content"); content.Present() {
			texts = content.Texts("text")
		}
		chat.Answer(block.Get("tool_use_id").Text(), texts)
	}
}

func readAssistant(blocks []translate.Field, chat *translate.Chat) {
	chat.Say("assistant")
	message := chat.Last("assistant")
	for _, block := range blocks {
		switch block.Get("type").OneOf("text", "thinking", "redacted_thinking", "tool_use") {
		case "text":
			message.Content = append(message.Content, block.Get("text").Text())
		case "thinking":
			message.Reasoning += cmp.Or(block.Get("thinking").Text(), translate.Unseal(block.Get("signature").TextOr("")))
		case "tool_use":
			input := block.Get("input")
			message.AddCall(block.Get("id").Text(), block.Get("name").Text(), cmp.Or(input.Value.Raw, "null"), input)
		}
	}
}

func readTools(request translate.Field, chat *translate.Chat) {
	for _, tool := range request.Get("tools").List() {
		if kind := tool.Get("type"); kind.Present() {
			kind.OneOf("custom")
		}
		chat.Offer(translate.ReadFunction(tool, "input_schema"))
	}
	choice := request.Get("tool_choice")
	if !choice.Present() {
		return
	}
	switch kind := choice.Get("type").OneOf("auto", "any", "tool", "none"); kind {
	case "any":
		chat.Fields["tool_choice"] = "required"
	case "tool":
		chat.Force(choice.Get("name").Text())
	default:
		chat.Fields["tool_choice"] = kind
	}
	chat.Fields["parallel_tool_calls"] = !choice.Get("disable_parallel_tool_use").FlagOr(false)
}

// readThinking leaves a request that says nothing to the template's default, as chat does.
func readThinking(request translate.Field, chat *translate.Chat) {
	chat.Carry("reasoning_effort", request.Get("output_config").Get("effort"))
	thinking := request.Get("thinking")
	if !thinking.Present() {
		return
	}
	if thinking.Get("type").OneOf("enabled", "adaptive", "disabled") == "disabled" {
		chat.Fields["reasoning_effort"] = "none"
	} else if variables := request.Get("chat_template_kwargs"); !variables.Get("enable_thinking").Present() && request.Err() == nil {
		with, _ := sjson.SetBytes(variables.JSON(), "enable_thinking", true) // It is an object, or absent.
		chat.Fields["chat_template_kwargs"] = json.RawMessage(with)
	}
}
