package translate

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// FromMessages turns a request for /v1/messages into a chat request. What does not reach the model, such as
// cache_control, metadata and signatures, is dropped without a word. Thinking becomes an effort, medium if none is given.
func FromMessages(body []byte) (chat []byte, lost []string) {
	return translate(body, func(t *translation, key string, value gjson.Result) bool {
		switch key {
		case "messages":
			t.readTurns(value.Array())
		case "max_tokens", "top_k":
			t.out.set(key, value.Raw)
		case "stop_sequences":
			t.out.set("stop", value.Raw)
		case "tools":
			t.readTools(value, func(tool gjson.Result) *object {
				if !tool.Get("input_schema").Exists() {
					return nil
				}
				return newObject().take(tool, "name", "description").set("parameters", tool.Get("input_schema").Raw).take(tool, "strict")
			})
		case "tool_choice":
			choice := map[string]string{"auto": `"auto"`, "none": `"none"`, "any": `"required"`, "tool": namedTool(value)}[value.Get("type").Str]
			if t.out.set(key, choice); value.Get("disable_parallel_tool_use").Bool() {
				t.out.set("parallel_tool_calls", "false")
			}
			return choice != ""
		case "thinking", "output_config":
			effort := cmp.Or(t.source.Get("output_config.effort").Str, map[bool]string{true: "medium"}[t.source.Get("thinking").IsObject()])
			if t.source.Get("thinking.type").Str == "disabled" {
				effort = "none"
			}
			if t.readFormat(value.Get("format")); effort != "" {
				t.out.set("reasoning_effort", quote(effort))
			}
		case "system", "metadata", "service_tier", "cache_control", "context_management", "betas":
		default:
			return false
		}
		return true
	}).needing("messages")
}

func (t *translation) readTurns(turns []gjson.Result) {
	var c conversation
	if system := t.source.Get("system"); !isEmpty(system) {
		c.add("role", `"system"`, "content", t.retype(system, "text"))
	}
	for _, turn := range turns {
		c.endTurn()
		role, content := turn.Get("role"), turn.Get("content")
		if !content.IsArray() {
			c.add("role", role.Raw, "content", t.retype(content, "text"))
			continue
		}
		var rest []string
		for _, block := range content.Array() {
			switch block.Get("type").Str {
			case "thinking":
				c.thought.WriteString(block.Get("thinking").Str)
			case "tool_use":
				c.call(block.Get("id"), block.Get("name"), quote(cmp.Or(block.Get("input").Raw, "{}")))
			case "tool_result":
				c.add("role", `"tool"`, "tool_call_id", block.Get("tool_use_id").Raw, "content", t.retype(block.Get("content"), "text"))
			default:
				rest = append(rest, block.Raw)
			}
		}
		switch text := t.retype(gjson.Parse(list(rest...)), "text"); {
		case role.Str == "assistant":
			c.say(text)
		case rest != nil:
			c.add("role", role.Raw, "content", text)
		}
	}
	if len(turns) > 0 && turns[len(turns)-1].Get("role").Str == "assistant" {
		t.lose("an assistant message to go on with")
	}
	t.out.set("messages", c.String())
}
