package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// conversation gathers chat messages. The other APIs write one assistant turn as several items or blocks.
type conversation struct {
	messages       []string
	thought        strings.Builder
	content, calls []string
	// plain is the turn's text, if that came as one string.
	plain string
}

func (c *conversation) add(members ...string) {
	c.endTurn()
	c.messages = append(c.messages, encode(members...))
}

// say takes a string, or a list of text parts.
func (c *conversation) say(content string) {
	text := gjson.Parse(content)
	if text.IsArray() {
		c.content = append(c.content, raws(text)...)
	} else {
		c.plain, c.content = content, append(c.content, encode("type", `"text"`, "text", content))
	}
}

func (c *conversation) call(id, name gjson.Result, arguments string) {
	c.calls = append(c.calls, encode("id", id.Raw, "type", `"function"`, "function", encode("name", name.Raw, "arguments", arguments)))
}

func (c *conversation) endTurn() {
	if c.thought.Len()+len(c.content)+len(c.calls) == 0 {
		return
	}
	turn := newObject("role", `"assistant"`, "content", list(c.content...))
	if len(c.content) == 0 {
		turn.set("content", `""`)
	} else if len(c.content) == 1 {
		turn.set("content", c.plain)
	}
	if c.thought.Len() > 0 {
		turn.set("reasoning_content", quote(c.thought.String()))
	}
	if c.calls != nil {
		turn.set("tool_calls", list(c.calls...))
	}
	*c = conversation{messages: append(c.messages, turn.String())}
}

func (c *conversation) String() string {
	c.endTurn()
	return list(c.messages...)
}

func chatTool(function *object) string {
	return encode("type", `"function"`, "function", function.String())
}

func namedTool(choice gjson.Result) string { return chatTool(newObject().take(choice, "name")) }

// FromResponses turns a request for /v1/responses into a chat request. What cannot change the reply, such as
// store, metadata and the ids of items, is dropped without a word.
func FromResponses(body []byte) (chat []byte, lost []string) {
	return translate(body, func(t *translation, key string, value gjson.Result) bool {
		switch key {
		case "input":
			t.readInput(value)
		case "max_output_tokens":
			t.out.set("max_tokens", value.Raw)
		case "tools":
			t.readTools(value, func(tool gjson.Result) *object {
				if tool.Get("type").Str != "function" {
					return nil
				}
				return newObject().take(tool, "name", "description", "parameters").set("strict", map[bool]string{true: "true"}[tool.Get("strict").Bool()])
			})
		case "tool_choice":
			switch {
			case value.Type == gjson.String:
				t.out.set(key, value.Raw)
			case value.Get("type").Str == "function":
				t.out.set(key, namedTool(value))
			default:
				return false
			}
		case "text":
			t.out.take(value, "verbosity")
			t.readFormat(value.Get("format"))
		case "reasoning":
			t.out.set("reasoning_effort", newObject().take(value, "effort").get("effort"))
		case "include":
			if slices.Contains(raws(value), includeLogprobs) {
				t.out.set("logprobs", "true")
			}
		case "parallel_tool_calls", "top_logprobs", "user":
			t.out.set(key, value.Raw)
		case "truncation":
			return value.Str == "disabled"
		case "background":
			return !value.Bool()
		case "instructions", "store", "metadata", "client_metadata", "service_tier", "stream_options", "prompt_cache_key", "prompt_cache_retention", "safety_identifier":
		default:
			return false
		}
		return true
	}).needing("input")
}

func (t *translation) needing(key string) ([]byte, []string) {
	if t.source.IsObject() && t.out.get("messages") == "" {
		t.lose("a request without " + key)
	}
	return t.result()
}

// readTools takes a function that returns nil for a tool which the server would have to run.
func (t *translation) readTools(tools gjson.Result, functionOf func(tool gjson.Result) *object) {
	var kept []string
	for _, tool := range tools.Array() {
		if function := functionOf(tool); function != nil {
			kept = append(kept, chatTool(function))
		} else {
			t.lose("a tool of type " + quote(tool.Get("type").Str))
		}
	}
	if kept != nil {
		t.out.set("tools", list(kept...))
	}
}

func (t *translation) readFormat(format gjson.Result) {
	switch kind := format.Get("type"); kind.Str {
	case "", "text":
	case "json_schema":
		t.out.set("response_format", encode("type", kind.Raw, "json_schema", newObject("name", `"reply"`).take(format, "name", "description", "schema", "strict").String()))
	default:
		t.out.set("response_format", encode("type", kind.Raw))
	}
}

func (t *translation) readInput(input gjson.Result) {
	var c conversation
	if instructions := t.source.Get("instructions"); instructions.Str != "" {
		c.add("role", `"system"`, "content", instructions.Raw)
	}
	for _, item := range input.Array() {
		switch kind, role := cmp.Or(item.Get("type").Str, "message"), item.Get("role"); {
		case item.Type == gjson.String:
			c.add("role", `"user"`, "content", item.Raw)
		case kind == "message" && role.Str == "assistant":
			if len(c.content)+len(c.calls) > 0 {
				c.endTurn()
			}
			c.say(t.retype(item.Get("content"), "text"))
		case kind == "message" && role.Str != "":
			c.add("role", role.Raw, "content", t.retype(item.Get("content"), "text"))
		case kind == "reasoning":
			if len(c.content)+len(c.calls) > 0 {
				c.endTurn()
			}
			texts := item.Get("content.#.text").Array()
			if len(texts) == 0 {
				texts = item.Get("summary.#.text").Array()
			}
			if len(texts) == 0 && item.Get("encrypted_content").Str != "" {
				t.lose("encrypted reasoning")
			}
			for _, text := range texts {
				c.thought.WriteString(text.Str)
			}
		case kind == "function_call":
			c.call(item.Get("call_id"), item.Get("name"), item.Get("arguments").Raw)
		case kind == "function_call_output":
			c.add("role", `"tool"`, "tool_call_id", item.Get("call_id").Raw, "content", t.retype(item.Get("output"), "text"))
		default:
			t.lose("an item of type " + quote(item.Get("type").Str))
		}
	}
	t.out.set("messages", c.String())
}
