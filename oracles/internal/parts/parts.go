// Package parts takes a chat request apart into the texts that its prompt is made of, and tells what one request has over another.
package parts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Duty says when a part must reach the prompt.
type Duty int

// Every template has a place for what is due Always, and only some for what is due IfRendered.
// Of what is due Never, healthy servers keep more or less whatever the template does.
const (
	Always Duty = iota
	IfRendered
	Never
)

// Part is one text of a request.
type Part struct {
	// What says in words what kind of text it is, and is the same for all of its spellings.
	What, Path, Text string
	Duty             Duty
}

func (p Part) String() string { return fmt.Sprintf("%s (%s)", p.What, p.Path) }

func (p Part) says(other Part) bool { return p.What == other.What && p.Text == other.Text }

// Of returns a request's parts, those that are null or absent as empty ones.
func Of(body []byte) (all []Part) {
	request := gjson.ParseBytes(body)
	messages := request.Get("messages").Array()
	lastQuestion, lastInstruction := -1, -1
	for i, message := range messages {
		if message.Get("role").Str == "user" {
			lastQuestion = i
		} else if instructs(message) {
			lastInstruction = i
		}
	}
	for i, message := range messages {
		// One template in ten keeps a single system message, and only if that opens the conversation.
		duty := dueIf(!instructs(message) || lastInstruction == 0)
		all = append(all, ofMessage(message, fmt.Sprintf("messages[%d]", i), duty, i < lastQuestion)...)
	}
	for i, tool := range request.Get("tools").Array() {
		tool.Get("function").ForEach(func(key, value gjson.Result) bool {
			path := fmt.Sprintf("tools[%d].function.%s", i, key.Str)
			switch key.Str {
			case "name", "description":
				all = append(all, Part{"a tool's " + key.Str, path, value.String(), Always})
			case "parameters":
				all = append(all, ofSchema(value, path, 0)...)
			default:
				all = append(all, Part{"a tool's setting", path, value.Raw, Never})
			}
			return true
		})
	}
	return all
}

func instructs(message gjson.Result) bool {
	return slices.Contains([]string{"system", "developer"}, message.Get("role").Str)
}

func dueIf(always bool) Duty { return map[bool]Duty{true: Always, false: IfRendered}[always] }

func ofMessage(message gjson.Result, path string, duty Duty, old bool) []Part {
	role, calls := message.Get("role").Str, message.Get("tool_calls").Array()
	all := []Part{
		{"a role", path + ".role", role, Never},
		{"a message's name", path + ".name", message.Get("name").Str, IfRendered},
		{"a call's id", path + ".tool_call_id", message.Get("tool_call_id").Str, Never},
	}
	reasoning := Part{"earlier reasoning", path + ".reasoning_content", message.Get("reasoning_content").Str, IfRendered}
	if other := message.Get("reasoning").Str; other != "" && reasoning.Text == "" {
		reasoning.Path, reasoning.Text = path+".reasoning", other
	}
	if old {
		reasoning.Duty = Never
	}
	all = append(all, reasoning)

	what := "the text of the " + role + " message"
	switch {
	case role == "tool":
		what = "a tool's result"
	case len(calls) > 0:
		what, duty = "the text beside a call", IfRendered
	}
	if content := message.Get("content"); content.IsArray() {
		for i, part := range content.Array() {
			all = append(all, Part{what, fmt.Sprintf("%s.content[%d]", path, i), part.Get("text").Str + part.Get("refusal").Str, duty})
		}
	} else {
		all = append(all, Part{what, path + ".content", content.Str, duty})
	}
	for i, call := range calls {
		at := fmt.Sprintf("%s.tool_calls[%d]", path, i)
		all = append(all,
			Part{"a call's id", at + ".id", call.Get("id").Str, Never},
			Part{"an earlier call's name", at + ".function.name", call.Get("function.name").Str, IfRendered},
			Part{"the text of an earlier call's arguments", at + ".function.arguments", call.Get("function.arguments").String(), IfRendered})
	}
	return all
}

// ofSchema takes the number of objects that a schema is a property within, which is negative below any other keyword.
// Templates that write tools in a notation of their own keep little more than names, and the parameters' descriptions and enums.
func ofSchema(schema gjson.Result, path string, depth int) (all []Part) {
	schema.ForEach(func(key, value gjson.Result) bool {
		at := path + "." + key.Str
		switch {
		case key.Str == "properties" && value.IsObject():
			value.ForEach(func(name, property gjson.Result) bool {
				what, inner := "a nested property", -1
				if depth >= 0 {
					inner = depth + 1
				}
				if depth == 0 {
					what = "a parameter"
				}
				all = append(all, Part{what, at, name.Str, dueIf(depth == 0 || depth == 1)})
				all = append(all, ofSchema(property, at+"."+name.Str, inner)...)
				return true
			})
		case value.IsObject():
			all = append(all, ofSchema(value, at, -1)...)
		case value.IsArray() && slices.ContainsFunc(value.Array(), gjson.Result.IsObject):
			for i, item := range value.Array() {
				all = append(all, ofSchema(item, fmt.Sprintf("%s[%d]", at, i), -1)...)
			}
		default:
			what := "a schema's " + key.Str
			if key.Str == "description" {
				what = "the description" + under(path)
			}
			all = append(all, Part{what, at, value.String(), dueIf(depth == 1 && (key.Str == "description" || key.Str == "enum"))})
		}
		return true
	})
	return all
}

// under names the keyword that leads to a schema, since that is what a server drops.
func under(path string) string {
	for _, keyword := range []string{"$defs", "definitions", "anyOf", "oneOf", "allOf", "prefixItems", "items", "additionalProperties"} {
		if strings.Contains(path, "."+keyword) {
			return " under " + keyword
		}
	}
	return " of a property"
}
