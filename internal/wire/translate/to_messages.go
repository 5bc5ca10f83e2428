package translate

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// ToMessages writes a chat request for /v1/messages. That API's own "thinking" is passed on.
func ToMessages(chat []byte) (body []byte, unsaid []string) {
	t := translate(chat, func(t *translation, key string, value gjson.Result) bool {
		if t.asksNothing(key, value) {
			return true
		}
		switch key {
		case "messages":
			t.writeTurns(value.Array())
		case "max_tokens", "max_completion_tokens":
			t.out.set("max_tokens", value.Raw)
		case "stop":
			t.out.set("stop_sequences", list(raws(value)...))
		case "tools":
			var tools []string
			t.eachFunction(value, func(_, function gjson.Result) {
				tools = append(tools, newObject().take(function, "name", "description").
					set("input_schema", cmp.Or(function.Get("parameters").Raw, noParameters)).take(function, "strict").String())
			})
			t.out.set(key, list(tools...))
		case "tool_choice", "parallel_tool_calls":
			t.writeToolChoice()
		case "response_format":
			if schema := value.Get("json_schema.schema"); schema.Exists() {
				t.out.setIn("output_config", "format", encode("type", `"json_schema"`, "schema", schema.Raw))
			} else if value.Get("type").Str != "text" {
				t.lose("a response_format without a schema")
			}
		case "reasoning_effort":
			t.writeEffort(value)
		case "user":
			t.out.setIn("metadata", "user_id", value.Raw)
		case "top_k", "thinking":
			t.out.set(key, value.Raw)
		case "store":
			return !value.Bool()
		default:
			return false
		}
		return true
	})
	if t.source.Get("temperature").Float() > 1 {
		t.lose("a temperature above 1")
	}
	if t.source.IsObject() && t.out.get("max_tokens") == "" {
		t.lose("a request without max_tokens")
	}
	return t.result()
}

func (t *translation) writeEffort(effort gjson.Result) {
	switch effort.Str {
	case "none":
		t.out.set("thinking", `{"type":"disabled"}`)
	case "low", "medium", "high", "xhigh", "max":
		t.out.set("thinking", cmp.Or(t.out.get("thinking"), `{"type":"adaptive"}`)).setIn("output_config", "effort", effort.Raw)
	default:
		t.lose("a reasoning_effort of " + effort.Raw)
	}
}

func (t *translation) writeToolChoice() {
	given, single := t.source.Get("tool_choice"), t.source.Get("parallel_tool_calls").Type == gjson.False
	choice := newObject("type", map[string]string{"": `"auto"`, "auto": `"auto"`, "none": `"none"`, "required": `"any"`}[given.String()])
	if name := given.Get("function.name"); name.Exists() {
		choice = newObject("type", `"tool"`, "name", name.Raw)
	}
	if single && given.Str != "none" {
		choice.set("disable_parallel_tool_use", "true")
	}
	if choice.get("type") == "" {
		t.lose("tool_choice")
	} else if given.Type != gjson.Null || single {
		t.out.set("tool_choice", choice.String())
	}
}

func (t *translation) writeTurns(messages []gjson.Result) {
	var turns, results []string
	addTurn := func(role, content string) { turns = append(turns, encode("role", quote(role), "content", content)) }
	for i, message := range messages {
		t.checkMessage(message)
		role, content := message.Get("role").Str, message.Get("content")
		// The results of one turn's calls, and what the user adds to them, are one message.
		switch {
		case role == "tool":
			results = append(results, encode("type", `"tool_result"`, "tool_use_id", message.Get("tool_call_id").Raw, "content", t.retype(content, "text")))
			continue
		case role == "user" && results != nil:
			addTurn(role, list(slices.Concat(results, t.textBlocks(content))...))
			results = nil
			continue
		case results != nil:
			addTurn("user", list(results...))
			results = nil
		}
		switch {
		case role == "system" && i == 0:
			t.out.set("system", t.retype(content, "text"))
		case role == "system":
			t.lose("a system message after the first message")
		case role == "user":
			addTurn(role, t.retype(content, "text"))
		case role == "assistant":
			// This API would go on with such a turn, where chat begins another.
			if i == len(messages)-1 {
				t.lose("an assistant message at the end")
			}
			addTurn(role, t.assistantContent(message))
		default:
			t.lose("the role " + quote(role))
		}
	}
	if results != nil {
		addTurn("user", list(results...))
	}
	if slices.ContainsFunc(turns, func(turn string) bool { return isEmpty(gjson.Get(turn, "content")) }) {
		t.lose("an empty message")
	}
	t.out.set("messages", list(turns...))
}

func (t *translation) textBlocks(content gjson.Result) []string {
	switch {
	case content.IsArray():
		return raws(gjson.Parse(t.retype(content, "text")))
	case content.Str == "":
		return nil
	}
	return []string{encode("type", `"text"`, "text", content.Raw)}
}

func (t *translation) assistantContent(message gjson.Result) string {
	thought, calls := reasoningOf(message), message.Get("tool_calls")
	switch received := message.Get(AsReceived); {
	case received.IsArray():
		return received.Raw
	case thought == "" && isEmpty(calls):
		return t.retype(message.Get("content"), "text")
	}
	var blocks []string
	if thought != "" {
		blocks = append(blocks, encode("type", `"thinking"`, "thinking", thought, "signature", `""`))
	}
	blocks = append(blocks, t.textBlocks(message.Get("content"))...)
	t.eachFunction(calls, func(call, function gjson.Result) {
		input := cmp.Or(function.Get("arguments").String(), "{}")
		if !json.Valid([]byte(input)) || !gjson.Parse(input).IsObject() {
			t.lose("arguments that are not a JSON object")
			input = "{}"
		}
		blocks = append(blocks, encode("type", `"tool_use"`, "id", call.Get("id").Raw, "name", function.Get("name").Raw, "input", input))
	})
	return list(blocks...)
}
