package messages

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	"github.com/inferdiff/inferdiff/reference-engine/internal/translate"
)

type object = translate.Object

type reply struct {
	send          func(object)
	message       object
	blocks        []object // those that are finished
	open          string   // the type of the block that is being written, or ""
	text          strings.Builder
	maxTokens     int
	hidesThinking bool
}

// NewReply returns the writer of a request's reply. Any problem is left in request.
func NewReply(request translate.Field, model string) translate.Reply {
	if !request.Get("max_tokens").Present() {
		request.Get("max_tokens").Reject("an integer of at least 1")
	}
	return &reply{
		message: object{
			"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": model,
			"content": []object{}, "stop_reason": nil, "stop_sequence": nil,
		},
		maxTokens:     int(request.Get("max_tokens").Value.Int()),
		hidesThinking: request.Get("thinking").Get("display").TextOr("") == "omitted",
		blocks:        []object{},
	}
}

func (r *reply) Begin(send func(object), usage translate.Usage) {
	r.send, r.message["usage"] = send, spellUsage(usage)
	send(object{"type": "message_start", "message": r.message})
}

func (r *reply) Reasoning(text string) {
	if r.open != "thinking" {
		r.start(object{"type": "thinking", "thinking": "", "signature": ""})
	}
	if r.text.WriteString(text); !r.hidesThinking {
		r.delta("thinking_delta", "thinking", text)
	}
}

func (r *reply) Text(text string) {
	if r.open != "text" {
		r.start(object{"type": "text", "text": ""})
	}
	r.text.WriteString(text)
	r.delta("text_delta", "text", text)
}

func (r *reply) Call(call translate.Call) {
	block := object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}
	r.start(block)
	for _, fragment := range call.Arguments {
		r.delta("input_json_delta", "partial_json", fragment)
	}
	block["input"] = json.RawMessage(strings.Join(call.Arguments, ""))
	r.stop(block)
}

func (r *reply) End(ending translate.Ending) object {
	r.finishText()
	why := object{"stop_reason": "end_turn", "stop_sequence": nil}
	switch {
	case ending.Cut && ending.Usage.Output < r.maxTokens:
		why["stop_reason"] = "model_context_window_exceeded"
	case ending.Cut:
		why["stop_reason"] = "max_tokens"
	case ending.Calls:
		why["stop_reason"] = "tool_use"
	case ending.StopString != "":
		why["stop_reason"], why["stop_sequence"] = "stop_sequence", ending.StopString
	}
	maps.Copy(r.message, why)
	r.message["content"], r.message["usage"] = r.blocks, spellUsage(ending.Usage)
	r.send(object{"type": "message_delta", "delta": why, "usage": r.message["usage"]})
	r.send(object{"type": "message_stop"})
	return r.message
}

func (r *reply) Fail(status int, message string) { r.send(Error(status, message)) }

func (r *reply) start(block object) {
	r.finishText()
	r.open = block["type"].(string)
	r.send(object{"type": "content_block_start", "index": len(r.blocks), "content_block": block})
}

func (r *reply) delta(kind, key, text string) {
	r.send(object{"type": "content_block_delta", "index": len(r.blocks), "delta": object{"type": kind, key: text}})
}

func (r *reply) stop(block object) {
	r.send(object{"type": "content_block_stop", "index": len(r.blocks)})
	r.blocks, r.open = append(r.blocks, block), ""
	r.text.Reset()
}

// finishText ends any block of text or thinking.
func (r *reply) finishText() {
	switch text := r.text.String(); r.open {
	case "text":
		r.stop(object{"type": "text", "text": text})
	case "thinking":
		signature := translate.Seal(text)
		if r.delta("signature_delta", "signature", signature); r.hidesThinking {
			text = ""
		}
		r.stop(object{"type": "thinking", "thinking": text, "signature": signature})
	}
}

// spellUsage leaves the cached tokens out of input_tokens, as this API does.
func spellUsage(u translate.Usage) object {
	return object{
		"input_tokens": u.Prompt - u.Cached, "cache_read_input_tokens": u.Cached, "cache_creation_input_tokens": 0,
		"output_tokens": u.Output, "output_tokens_details": object{"thinking_tokens": u.Reasoning},
	}
}

// Error is the body of a failure, or its event.
func Error(status int, message string) translate.Object {
	kind := "invalid_request_error"
	switch {
	case status == http.StatusNotFound:
		kind = "not_found_error"
	case status == http.StatusRequestEntityTooLarge:
		kind = "request_too_large"
	case status >= http.StatusInternalServerError:
		kind = "api_error"
	}
	return object{"type": "error", "error": object{"type": kind, "message": message}, "request_id": nil}
}
