// Package translate rewrites a chat completion request for OpenAI's Responses API or Anthropic's Messages API, and back.
//
// Each function also names what it had to leave out, and a request with any such loss is no longer the one that was
// given. Values are copied byte for byte, since a prompt may depend on the order of keys and the spelling of numbers.
package translate

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// AsReceived is a member of an assistant message: the items or blocks in which a server wrote that turn. They are sent
// in its place, as clients do, with the ids and signatures that a chat message has no room for.
const AsReceived = "as_received"

// extensions are servers' own fields, which are spelled the same on every API that has them.
var extensions = []string{"chat_template_kwargs", "cache_prompt", "cache_salt"}

// translation is a request being written.
type translation struct {
	source gjson.Result
	out    object
	lost   []string
}

// translate shows each member of a request that is not null to a function, which reports whether it knows it.
func translate(body []byte, member func(t *translation, key string, value gjson.Result) (known bool)) *translation {
	t := &translation{source: gjson.ParseBytes(body)}
	if !json.Valid(body) || !t.source.IsObject() {
		t.lose("a body that is not a JSON object")
		return t
	}
	t.source.ForEach(func(key, value gjson.Result) bool {
		switch {
		case value.Type == gjson.Null || member(t, key.Str, value):
		case slices.Contains(extensions, key.Str) || slices.Contains([]string{"model", "stream", "temperature", "top_p"}, key.Str):
			t.out.set(key.Str, value.Raw)
		default:
			t.lose(key.Str)
		}
		return true
	})
	return t
}

func (t *translation) lose(what string) {
	if !slices.Contains(t.lost, what) {
		t.lost = append(t.lost, what)
	}
}

func (t *translation) result() ([]byte, []string) { return []byte(t.out.String()), t.lost }

// only names the members of an object, besides the given ones, that hold anything.
func (t *translation) only(holder gjson.Result, what string, keys ...string) {
	holder.ForEach(func(key, value gjson.Result) bool {
		if !slices.Contains(keys, key.Str) && !isEmpty(value) {
			t.lose(strings.TrimSpace(what + " " + key.Str))
		}
		return true
	})
}

// asksNothing reports whether a chat request means the same without a field. A value that turns a sampler's setting off
// is passed on all the same, as some servers read those on every API, and would otherwise use the model's defaults.
func (t *translation) asksNothing(key string, value gjson.Result) bool {
	off, ofSampler := map[string]float64{"repetition_penalty": 1, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0, "min_p": 0, "top_k": 0}[key]
	if ofSampler && (value.Float() == off || key == "top_k" && value.Float() < 0) {
		t.out.set(key, value.Raw)
		return true
	}
	switch key {
	case "stream_options": // The other APIs always send usage.
		return true
	case "n":
		return value.Float() == 1
	case "top_logprobs":
		return value.Float() == 0
	case "seed":
		temperature := t.source.Get("temperature")
		return temperature.Type == gjson.Number && temperature.Num == 0
	case "logprobs":
		return !value.Bool()
	}
	return slices.Contains([]string{"stop", "logit_bias", "tools"}, key) && isEmpty(value)
}

func isEmpty(value gjson.Result) bool {
	return value.Type == gjson.Null || value.Raw == `""` || value.Type == gjson.JSON && strings.TrimSpace(value.Raw[1:len(value.Raw)-1]) == ""
}

// object is a JSON object that keeps its members in order. Its values are JSON.
type object struct{ keys, values []string }

// newObject takes keys and values in turn.
func newObject(members ...string) *object {
	o := new(object)
	for member := range slices.Chunk(members, 2) {
		o.set(member[0], member[1])
	}
	return o
}

// set does nothing with a value of "", which is what gjson gives for an absent member.
func (o *object) set(key, value string) *object {
	switch i := slices.Index(o.keys, key); {
	case value == "":
	case i >= 0:
		o.values[i] = value
	default:
		o.keys, o.values = append(o.keys, key), append(o.values, value)
	}
	return o
}

func (o *object) get(key string) string {
	if i := slices.Index(o.keys, key); i >= 0 {
		return o.values[i]
	}
	return ""
}

// take copies members that are not null, in the holder's order.
func (o *object) take(holder gjson.Result, keys ...string) *object {
	holder.ForEach(func(key, value gjson.Result) bool {
		if slices.Contains(keys, key.Str) && value.Type != gjson.Null {
			o.set(key.Str, value.Raw)
		}
		return true
	})
	return o
}

// setIn sets a member of a member.
func (o *object) setIn(outer, key, value string) {
	inner := new(object)
	gjson.Parse(o.get(outer)).ForEach(func(key, value gjson.Result) bool {
		inner.set(key.Str, value.Raw)
		return true
	})
	o.set(outer, inner.set(key, value).String())
}

func (o *object) String() string {
	members := make([]string, len(o.keys))
	for i, key := range o.keys {
		members[i] = quote(key) + ":" + o.values[i]
	}
	return "{" + strings.Join(members, ",") + "}"
}

func encode(members ...string) string { return newObject(members...).String() }

func list(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func raws(array gjson.Result) (items []string) {
	for _, item := range array.Array() {
		items = append(items, item.Raw)
	}
	return items
}

func quote(text string) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Strings always encode.
	return strings.TrimSuffix(out.String(), "\n")
}

// retype gives text parts another type, and names the parts that are not text. A string stays one.
func (t *translation) retype(content gjson.Result, kind string, more ...string) string {
	if !content.IsArray() {
		return map[bool]string{true: content.Raw, false: `""`}[content.Type == gjson.String]
	}
	var parts []string
	for _, part := range content.Array() {
		if was := part.Get("type").Str; slices.Contains([]string{"text", "input_text", "output_text"}, was) {
			parts = append(parts, encode(slices.Concat([]string{"type", quote(kind), "text", part.Get("text").Raw}, more)...))
		} else {
			t.lose("content of type " + quote(was))
		}
	}
	return list(parts...)
}

// eachFunction visits the functions of a chat request's tools or a message's calls.
func (t *translation) eachFunction(holders gjson.Result, visit func(holder, function gjson.Result)) {
	for _, holder := range holders.Array() {
		if function := holder.Get("function"); function.IsObject() {
			visit(holder, function)
		} else {
			t.lose("a tool of type " + quote(holder.Get("type").Str))
		}
	}
}

// reasoningOf returns the JSON of a chat message's reasoning in either spelling, or "".
func reasoningOf(message gjson.Result) string {
	for _, key := range []string{"reasoning_content", "reasoning"} {
		if thought := message.Get(key); thought.Str != "" {
			return thought.Raw
		}
	}
	return ""
}

// checkMessage names what no other API has a place for. A tool's name is implied by the id of its call.
func (t *translation) checkMessage(message gjson.Result) {
	known := []string{"role", "content", "tool_calls", "tool_call_id", "reasoning", "reasoning_content", AsReceived}
	if message.Get("role").Str == "tool" {
		known = append(known, "name")
	}
	t.only(message, "a message's", known...)
}

const noParameters = `{"type":"object","properties":{}}`
