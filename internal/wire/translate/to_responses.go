package translate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

const includeLogprobs = `"message.output_text.logprobs"`

// ToResponses writes a chat request for /v1/responses. That API's own fields are passed on. With previous_response_id,
// only what follows the last assistant message is sent.
func ToResponses(chat []byte) (body []byte, unsaid []string) {
	t := translate(chat, func(t *translation, key string, value gjson.Result) bool {
		if t.asksNothing(key, value) {
			return true
		}
		switch key {
		case "messages":
			t.writeInput(value.Array())
		case "max_tokens", "max_completion_tokens":
			t.out.set("max_output_tokens", value.Raw)
		case "tools":
			var tools []string
			t.eachFunction(value, func(_, function gjson.Result) {
				tool := newObject("type", `"function"`).take(function, "name", "description", "parameters", "strict")
				// Here a tool is strict unless it says otherwise.
				tools = append(tools, tool.set("parameters", cmp.Or(tool.get("parameters"), noParameters)).set("strict", cmp.Or(tool.get("strict"), "false")).String())
			})
			t.out.set(key, list(tools...))
		case "tool_choice":
			if name := value.Get("function.name"); name.Exists() {
				t.out.set(key, encode("type", `"function"`, "name", name.Raw))
			} else if t.out.set(key, value.Raw); value.Type != gjson.String {
				return false
			}
		case "response_format":
			t.out.setIn("text", "format", newObject().take(value, "type").take(value.Get("json_schema"), "name", "description", "schema", "strict").String())
		case "verbosity":
			t.out.setIn("text", key, value.Raw)
		case "reasoning_effort":
			t.out.setIn("reasoning", "effort", value.Raw)
		case "reasoning":
			value.ForEach(func(name, setting gjson.Result) bool {
				t.out.setIn(key, name.Str, setting.Raw)
				return true
			})
		case "logprobs":
			t.out.set("include", list(append(raws(gjson.Parse(t.out.get("include"))), includeLogprobs)...))
		case "include":
			t.out.set(key, list(append(raws(gjson.Parse(t.out.get(key))), raws(value)...)...))
		case "parallel_tool_calls", "top_logprobs", "store", "user", "metadata", "service_tier", "prompt_cache_key", "safety_identifier",
			"previous_response_id", "truncation", "max_tool_calls":
			t.out.set(key, value.Raw)
		default:
			return false
		}
		return true
	})
	// A chat request is not kept unless it asks to be.
	t.out.set("store", cmp.Or(t.out.get("store"), "false"))
	return t.result()
}

func (t *translation) writeInput(messages []gjson.Result) {
	if len(messages) > 1 && messages[0].Get("role").Str == "system" && messages[0].Get("content").Type == gjson.String {
		t.checkMessage(messages[0])
		t.out.set("instructions", messages[0].Get("content").Raw)
		messages = messages[1:]
	}
	var items []string
	for i, message := range messages {
		t.checkMessage(message)
		switch role, content := message.Get("role"), message.Get("content"); role.Str {
		case "system", "developer", "user":
			items = append(items, encode("type", `"message"`, "role", role.Raw, "content", t.retype(content, "input_text")))
		case "tool":
			items = append(items, encode("type", `"function_call_output"`, "call_id", message.Get("tool_call_id").Raw, "output", t.retype(content, "input_text")))
		case "assistant":
			if items = append(items, t.outputItems(message, i)...); t.source.Get("previous_response_id").Str != "" {
				items = nil
			}
		default:
			t.lose("the role " + quote(role.Str))
		}
	}
	t.out.set("input", list(items...))
}

func (t *translation) outputItems(message gjson.Result, position int) (items []string) {
	if received := message.Get(AsReceived); received.IsArray() {
		return raws(received)
	}
	if thought := reasoningOf(message); thought != "" {
		items = append(items, encode("type", `"reasoning"`, "id", fmt.Sprintf(`"rs_%d"`, position), "summary", "[]",
			"content", list(encode("type", `"reasoning_text"`, "text", thought))))
	}
	if content := message.Get("content"); !isEmpty(content) || isEmpty(message.Get("tool_calls")) {
		members := []string{"type", `"message"`, "role", `"assistant"`, "content", t.retype(content, "output_text", "annotations", "[]")}
		if content.IsArray() {
			members = slices.Concat(members, []string{"id", fmt.Sprintf(`"msg_%d"`, position), "status", `"completed"`})
		}
		items = append(items, encode(members...))
	}
	t.eachFunction(message.Get("tool_calls"), func(call, function gjson.Result) {
		if function.Get("arguments").Type != gjson.String {
			t.lose("arguments that are not a string")
		}
		items = append(items, newObject("type", `"function_call"`, "call_id", call.Get("id").Raw).take(function, "name", "arguments").String())
	})
	return items
}
