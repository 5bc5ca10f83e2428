package responses

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/translate"
)

// The types of the parts that hold text, after which their events are named.
const (
	outputText    = "output_text"
	reasoningText = "reasoning_text"
)

type reply struct {
	response object
	tools    map[string]tool
	seals    bool     // reasoning has encrypted_content
	store    *Store   // nil unless the response is to be kept
	input    []string // its items, and those that it inherits

	send   func(object)
	sent   int
	output []object // the items that are done
	item   object   // the one that is being written
	part   string   // the type of its part, or "" if no text is being written
	text   strings.Builder
}

func (r *reply) Begin(send func(object), _ translate.Usage) {
	r.send = send
	r.event("created", object{"response": r.response})
	r.event("in_progress", object{"response": r.response})
}

func (r *reply) Reasoning(text string) {
	if r.part != reasoningText {
		r.addItem("rs_", object{"type": "reasoning", "summary": []object{}, "content": []object{}})
		r.addPart(reasoningText)
	}
	r.write(text)
}

func (r *reply) Text(text string) {
	if r.part != outputText {
		r.addItem("msg_", object{"type": "message", "role": "assistant", "content": []object{}})
		r.addPart(outputText)
	}
	r.write(text)
}

func (r *reply) Call(call translate.Call) {
	called := r.tools[call.Name]
	item := object{"type": "function_call", "call_id": call.ID, "name": cmp.Or(called.name, call.Name)}
	if called.namespace != "" {
		item["namespace"] = called.namespace
	}
	idPrefix, key, whole := "fc_", "arguments", strings.Join(call.Arguments, "")
	if called.custom {
		// A model that ignores the one parameter still has all that it wrote passed on.
		if input := gjson.Get(whole, customParameter); input.Type == gjson.String {
			whole = input.Str
		}
		item["type"], idPrefix, key, call.Arguments = "custom_tool_call", "ctc_", "input", []string{whole}
	}
	item[key] = ""
	r.addItem(idPrefix, item)
	events := item["type"].(string) + "_" + key
	for _, fragment := range call.Arguments {
		r.itemEvent(events+".delta", object{"delta": fragment})
	}
	item[key] = whole
	r.itemEvent(events+".done", object{key: whole, "name": item["name"]})
	r.finishItem("completed")
}

func (r *reply) End(ending translate.Ending) object {
	status, u := "completed", ending.Usage
	if ending.Cut {
		status, r.response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	} else {
		r.response["completed_at"] = time.Now().Unix()
	}
	r.finishText(status)
	r.response["status"], r.response["output"], r.response["usage"] = status, r.output, object{
		"input_tokens": u.Prompt, "input_tokens_details": object{"cached_tokens": u.Cached, "cache_write_tokens": 0},
		"output_tokens": u.Output, "output_tokens_details": object{"reasoning_tokens": u.Reasoning},
		"total_tokens": u.Prompt + u.Output,
	}
	// A client may refer to the response as soon as it has the last event.
	if r.store != nil {
		r.store.add(r.response, r.input)
	}
	r.event(status, object{"response": r.response})
	return r.response
}

func (r *reply) Fail(_ int, message string) {
	r.finishText("incomplete")
	r.response["status"], r.response["output"], r.response["error"] = "failed", r.output, object{"code": "server_error", "message": message}
	r.event("failed", object{"response": r.response})
}

func (r *reply) addItem(idPrefix string, item object) {
	r.finishText("completed")
	r.item, item["id"], item["status"] = item, idPrefix+rand.Text(), "in_progress"
	r.event("output_item.added", object{"output_index": len(r.output), "item": item})
}

func (r *reply) finishItem(status string) {
	r.item["status"] = status
	r.event("output_item.done", object{"output_index": len(r.output), "item": r.item})
	r.output = append(r.output, r.item)
}

func (r *reply) addPart(kind string) {
	r.part = kind
	r.text.Reset()
	r.itemEvent("content_part.added", object{"content_index": 0, "part": r.spellPart()})
}

func (r *reply) spellPart() object {
	part := object{"type": r.part, "text": r.text.String()}
	if r.part == outputText {
		part["annotations"], part["logprobs"] = []object{}, []object{}
	}
	return part
}

func (r *reply) write(text string) {
	r.text.WriteString(text)
	r.textEvent(".delta", object{"delta": text})
}

// finishText ends any message or reasoning.
func (r *reply) finishText(status string) {
	if r.part == "" {
		return
	}
	r.textEvent(".done", object{"text": r.text.String()})
	r.itemEvent("content_part.done", object{"content_index": 0, "part": r.spellPart()})
	if r.part == reasoningText && r.seals {
		r.item["encrypted_content"] = translate.Seal(r.text.String())
	}
	r.item["content"] = []object{r.spellPart()}
	r.part = ""
	r.finishItem(status)
}

func (r *reply) textEvent(suffix string, event object) {
	if event["content_index"] = 0; r.part == outputText {
		event["logprobs"] = []object{}
	}
	r.itemEvent(r.part+suffix, event)
}

func (r *reply) itemEvent(name string, event object) {
	event["item_id"], event["output_index"] = r.item["id"], len(r.output)
	r.event(name, event)
}

func (r *reply) event(name string, event object) {
	event["type"], event["sequence_number"] = "response."+name, r.sent
	r.sent++
	r.send(event)
}
