// Package responses is OpenAI's Responses API.
package responses

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/internal/text/jsontree"
	"github.com/inferdiff/inferdiff/reference-engine/internal/translate"
)

type object = translate.Object

// Translate returns the chat request, and the writer of its reply. Any problem is left in request.
func Translate(request translate.Field, model string, store *Store) (*translate.Chat, translate.Reply) {
	chat := translate.NewChat(request)
	chat.Names = []string{
		"messages", "input", "tool_choice.function.name", "tool_choice.name", "function.parameters", "parameters",
		"response_format.json_schema.schema", "text.format.schema",
	}
	request.Get("background").Unsupported("false")
	request.Get("truncation").Unsupported(`"disabled"`)
	request.Get("context_management").Unsupported("[]")
	request.Get("conversation").Unsupported()
	request.Get("prompt").Unsupported()
	chat.Carry("max_tokens", request.Get("max_output_tokens"))
	chat.Carry("reasoning_effort", request.Get("reasoning").Get("effort"))
	readFormat(request.Get("text").Get("format"), chat)

	r := &reply{response: describe(request, model), tools: readTools(request, chat), output: []object{}}
	r.input = readConversation(request, chat, store)
	if request.Get("store").FlagOr(true) {
		r.store = store
	}
	for _, extra := range request.Get("include").List() {
		switch extra.Text() {
		case "reasoning.encrypted_content":
			r.seals = true
		case "message.output_text.logprobs":
			extra.Fail("unsupported_parameter", "the engine does not support %s in include: use /v1/chat/completions", extra.Text())
		}
	}
	return chat, r
}

// describe returns a response that has not begun. It repeats the request's settings.
func describe(request translate.Field, model string) object {
	response := object{
		"instructions": nil, "max_output_tokens": nil, "previous_response_id": nil, "prompt_cache_key": nil,
		"metadata": object{}, "parallel_tool_calls": true, "store": true, "temperature": 1, "top_p": 1,
		"reasoning": object{"effort": nil, "summary": nil}, "text": object{"format": object{"type": "text"}},
		"tool_choice": "auto", "tools": []object{}, "truncation": "disabled", "background": false,
	}
	for name := range response {
		if given := request.Get(name); given.Present() {
			response[name] = given.JSON()
		}
	}
	response["id"], response["object"], response["model"] = "resp_"+rand.Text(), "response", model
	response["created_at"], response["status"], response["output"] = time.Now().Unix(), "in_progress", []object{}
	response["error"], response["incomplete_details"], response["usage"] = nil, nil, nil
	return response
}

func readFormat(format translate.Field, chat *translate.Chat) {
	if !format.Present() {
		return
	}
	if kind := format.Get("type").OneOf("text", "json_object", "json_schema"); kind == "json_schema" {
		chat.Constrain(format.Get("schema"))
	} else {
		chat.Fields["response_format"] = object{"type": kind}
	}
}

// readConversation returns the items that a later request inherits. Instructions are not among them.
func readConversation(request translate.Field, chat *translate.Chat, store *Store) (items []string) {
	if instructions := request.Get("instructions"); instructions.TextOr("") != "" {
		chat.Say("system", instructions.Text())
	}
	add := func(item translate.Field) {
		// A copy does not keep the whole request in memory.
		items = append(items, strings.Clone(item.Value.Raw))
		readItem(item, chat)
	}
	chat.Inherited[0] = len(chat.Messages)
	if previous := request.Get("previous_response_id"); previous.Present() {
		earlier, found := store.conversation(previous.Text())
		if !found {
			previous.Fail("previous_response_not_found", "previous_response_id: no response %.100q is stored", previous.Text())
		}
		for _, item := range earlier {
			add(previous.With(item))
		}
	}
	chat.Inherited[1] = len(chat.Messages)

	input := request.Get("input")
	if input.IsText() {
		add(input.With(`{"role":"user","content":` + input.Value.Raw + `}`))
		return items
	}
	for _, item := range input.List() {
		if kind := item.Get("type").TextOr(""); kind == "item_reference" || kind == "" && !item.Get("role").Present() && item.Get("id").Present() {
			id := item.Get("id")
			stored, found := store.item(id.Text())
			if !found {
				id.Reject("the id of an item of a stored response")
			}
			item = item.With(stored)
		}
		add(item)
	}
	if len(items) == 0 {
		input.Reject("a string or a list of at least one item")
	}
	return items
}

// readItem makes one message of the reasoning, the text and the calls of an assistant's turn.
func readItem(item translate.Field, chat *translate.Chat) {
	kind := "message"
	if item.Get("type").Present() {
		kind = item.Get("type").OneOf("message", "reasoning", "function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output")
	}
	switch kind {
	case "message":
		role, texts := item.Get("role").OneOf("user", "assistant", "system", "developer"), item.Get("content").Texts("input_text", "output_text", "text")
		if role != "assistant" {
			chat.Say(role, texts...)
			return
		}
		turn := assistantTurn(chat)
		turn.Content = append(turn.Content, texts...)
	case "reasoning":
		assistantTurn(chat).Reasoning += cmp.Or(
			joined(item.Get("content")), translate.Unseal(item.Get("encrypted_content").TextOr("")), joined(item.Get("summary")))
	case "function_call":
		chat.Last("assistant").AddCall(item.Get("call_id").Text(), calledName(item), item.Get("arguments").Text(), item.Get("arguments"))
	case "custom_tool_call":
		arguments := `{"` + customParameter + `": ` + jsontree.Quote(item.Get("input").Text()) + `}`
		chat.Last("assistant").AddCall(item.Get("call_id").Text(), calledName(item), arguments, item.Get("input"))
	default:
		chat.Answer(item.Get("call_id").Text(), item.Get("output").Texts("input_text", "output_text", "text"))
	}
}

// assistantTurn returns the turn that is under way. One that has text and no calls is over.
func assistantTurn(chat *translate.Chat) *translate.Message {
	if turn := chat.Last("assistant"); turn.Content != nil && turn.Calls == nil {
		chat.Say("assistant")
	}
	return chat.Last("assistant")
}

func joined(parts translate.Field) string {
	if !parts.Present() {
		return ""
	}
	return strings.Join(parts.Texts("reasoning_text", "summary_text", "text"), "\n")
}
