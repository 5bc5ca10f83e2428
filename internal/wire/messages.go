package wire

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// messagesReader reads Anthropic's Messages API: a message, or the events that add up to one.
type messagesReader struct {
	*assembler
	blocks  []*block
	byIndex map[int32]*block
	// counts has the latest of each count of tokens, since those of a stream are running totals.
	counts           map[string]int
	started, stopped bool
}

// block is a content block. Text holds what has arrived of its text, its thinking or the JSON of its input.
type block struct {
	start           gjson.Result
	kind            string
	text, signature strings.Builder
	stopped         bool
}

// deltas has, for each type of delta, the type of block that takes it and the member with its text.
var deltas = map[string]struct{ block, member string }{
	"text_delta":       {"text", "text"},
	"thinking_delta":   {"thinking", "thinking"},
	"signature_delta":  {"thinking", "signature"},
	"input_json_delta": {"tool_use", "partial_json"},
}

var finishReasons = map[string]string{
	"end_turn": "stop", "stop_sequence": "stop", "pause_turn": "stop", "tool_use": "tool_calls",
	"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "content_filter",
}

func (m *messagesReader) document(message gjson.Result) {
	if m.fail(shapedError(message)); !message.Get("content").Exists() {
		if m.unreadable = true; m.reply.Error == nil {
			m.defect("the reply is not a message with content")
		}
		return
	}
	m.open(message)
	m.readStop(message)
	for _, b := range m.blocks {
		if b.kind == "tool_use" && !b.start.Get("input").IsObject() {
			m.framing.breach("the input of a tool_use block is not an object")
		}
	}
	m.gather()
	m.reply.Output = message.Get("content").Raw
}

// open reads a whole message, or the empty one that a stream begins with.
func (m *messagesReader) open(message gjson.Result) {
	m.reply.Answered, m.reply.ID = true, message.Get("id").Str
	switch {
	case !message.Get("content").IsArray():
		m.framing.breach("the message's content is not a list")
	case message.Get("role").Str != "assistant":
		m.framing.breach("the message's role is not assistant")
	case !message.Get("usage").IsObject():
		m.framing.breach("the message has no usage")
	case m.reply.ID == "" || message.Get("type").Str != "message":
		m.framing.note("messages lack an id, or the type message")
	}
	m.readCounts(message.Get("usage"))
	eachElement(message.Get("content"), func(start gjson.Result) { m.addBlock(int32(len(m.blocks)), start).stopped = true })
}

func (m *messagesReader) addBlock(index int32, start gjson.Result) *block {
	b := &block{start: start, kind: start.Get("type").Str}
	switch b.kind {
	case "text", "thinking":
		if b.text.WriteString(start.Get(b.kind).Str); start.Get(b.kind).Type != gjson.String {
			m.framing.breach("a %s block has no string of that name", b.kind)
		}
	case "":
		m.framing.breach("a block has no type")
	}
	b.signature.WriteString(start.Get("signature").Str)
	m.blocks, m.byIndex[index] = append(m.blocks, b), b
	return b
}

func (m *messagesReader) readCounts(usage gjson.Result) {
	for _, key := range []string{"input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"} {
		if count, given := integerOf(usage.Get(key)); given {
			m.counts[key] = int(count)
		}
	}
}

func (m *messagesReader) readStop(holder gjson.Result) {
	reason := holder.Get("stop_reason").Str
	if reason == "" {
		return
	}
	m.reply.StopReason, m.reply.StopSequence = reason, holder.Get("stop_sequence").Str
	if m.reply.FinishReason = cmp.Or(finishReasons[reason], reason); finishReasons[reason] == "" {
		m.framing.breach("%.30q is no stop_reason of this API", reason)
	}
}

func (m *messagesReader) event(name string, event gjson.Result) {
	kind := event.Get("type").Str
	switch m.fail(shapedError(event)); {
	case m.reply.Error != nil || kind == "ping":
		return
	case m.stopped:
		m.framing.breach("an event follows message_stop")
		return
	case name != kind:
		m.framing.breach("an event is not named after its type, and Anthropic's SDKs go by the name")
	case m.started == (kind == "message_start"):
		m.framing.breach("the stream does not open with one message_start")
	}
	m.started, m.reply.Answered = true, true
	index, indexed := integerOf(event.Get("index"))
	if !indexed && strings.HasPrefix(kind, "content_block_") {
		m.framing.breach("an event of a block has no index")
	}
	switch kind {
	case "message_start":
		m.open(event.Get("message"))
	case "content_block_start":
		if int(index) != len(m.blocks) {
			m.framing.breach("the indexes of the blocks do not count from 0")
		}
		m.addBlock(index, event.Get("content_block"))
	case "content_block_delta":
		m.addDelta(index, event.Get("delta"))
	case "content_block_stop":
		if b := m.byIndex[index]; b == nil || b.stopped {
			m.framing.breach("content_block_stop arrives for a block that is not open")
		} else {
			b.stopped = true
		}
	case "message_delta":
		m.readStop(event.Get("delta"))
		if m.readCounts(event.Get("usage")); event.Get("usage.output_tokens").Type != gjson.Number {
			m.framing.breach("message_delta has no usage with output_tokens")
		}
	case "message_stop":
		m.stopped = true
	}
}

func (m *messagesReader) addDelta(index int32, delta gjson.Result) {
	kind, b := delta.Get("type").Str, m.byIndex[index]
	takes, known := deltas[kind]
	switch {
	case !known:
		return
	case b == nil:
		m.framing.breach("a %s arrives for a block that was not started", kind)
	// A server's own tools have blocks of their own, such as server_tool_use.
	case !strings.HasSuffix(b.kind, takes.block):
		m.framing.breach("a %s arrives in a block that was opened as %.30q", kind, b.kind)
		b = nil
	case b.stopped:
		m.framing.breach("a %s arrives for a block that has stopped", kind)
	}
	if b == nil {
		b = m.addBlock(index, gjson.Parse(`{"type":"`+takes.block+`","`+takes.block+`":""}`))
	}
	piece := delta.Get(takes.member)
	if piece.Type != gjson.String {
		m.framing.breach("a %s has no %s", kind, takes.member)
	}
	if kind == "signature_delta" {
		b.signature.WriteString(piece.Str)
	} else {
		b.text.WriteString(piece.Str)
	}
}

func (m *messagesReader) end() {
	m.gather()
	var whole []string
	for _, b := range m.blocks {
		if whole = append(whole, b.whole()); !b.stopped && m.stopped {
			m.framing.breach("a block is started and never stopped")
		}
	}
	if m.reply.Output = "[" + strings.Join(whole, ",") + "]"; !m.stopped && m.reply.Error == nil {
		m.unreadable = true
		m.defect("the stream ends without message_stop")
	}
}

func (b *block) input() string {
	input := b.start.Get("input")
	return cmp.Or(b.text.String(), input.Str, sourceText(input), "{}")
}

// whole is the block as a client sends it back. The paths are valid.
func (b *block) whole() (raw string) {
	switch raw = cmp.Or(b.start.Raw, "{}"); b.kind {
	case "thinking":
		raw, _ = sjson.Set(raw, "signature", b.signature.String())
		fallthrough
	case "text":
		raw, _ = sjson.Set(raw, b.kind, b.text.String())
	case "tool_use":
		raw, _ = sjson.SetRaw(raw, "input", map[bool]string{true: b.input(), false: "{}"}[json.Valid([]byte(b.input()))])
	}
	return raw
}

func (m *messagesReader) gather() {
	for _, b := range m.blocks {
		switch b.kind {
		case "text":
			m.content.WriteString(b.text.String())
		case "thinking":
			m.reasoning.WriteString(b.text.String())
		case "tool_use":
			m.reply.ToolCalls = append(m.reply.ToolCalls, ToolCall{Index: len(m.reply.ToolCalls), ID: b.start.Get("id").Str, Name: b.start.Get("name").Str, Arguments: b.input()})
		}
	}
	// Here the input leaves out what was read from the cache or written to it.
	cached := m.counts["cache_read_input_tokens"]
	usage := Usage{PromptTokens: m.counts["input_tokens"] + cached + m.counts["cache_creation_input_tokens"], CachedTokens: cached, CompletionTokens: m.counts["output_tokens"]}
	if usage != (Usage{}) {
		m.reply.Usage = &usage
	}
}
