package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The types of output items that hold a model's turn. Others, such as a server's own searches, are passed over.
const (
	messageItem   = "message"
	reasoningItem = "reasoning"
	callItem      = "function_call"
)

// responsesReader reads OpenAI's Responses API: a response, or the events that lead up to one.
type responsesReader struct {
	*assembler
	items []*outputItem
	// byIndex and byID have the latest item of each.
	byIndex map[int32]*outputItem
	byID    map[string]*outputItem
	events  int
	// sequence is the last sequence_number, if there was one.
	sequence *int32
	// final is the response that ended the stream.
	final gjson.Result
}

// turn is what a list of items says.
type turn struct {
	text, thought string
	calls         []ToolCall
}

func joinTexts(parts gjson.Result) string {
	var text strings.Builder
	eachElement(parts, func(part gjson.Result) { text.WriteString(cmp.Or(part.Get("text").Str, part.Get("refusal").Str)) })
	return text.String()
}

// textOf is a message's text, a call's arguments, or reasoning in full or else in summary.
func textOf(item gjson.Result) string {
	switch arguments := item.Get("arguments"); {
	case item.Get("type").Str != callItem:
		return cmp.Or(joinTexts(item.Get("content")), item.Get("content").Str, joinTexts(item.Get("summary")))
	case arguments.Type == gjson.JSON:
		return sourceText(arguments)
	default:
		return arguments.Str
	}
}

func turnOf(items []gjson.Result, textAt func(int) string) turn {
	var text, thought strings.Builder
	var calls []ToolCall
	for i, item := range items {
		switch item.Get("type").Str {
		case messageItem:
			text.WriteString(textAt(i))
		case reasoningItem:
			thought.WriteString(textAt(i))
		case callItem:
			calls = append(calls, ToolCall{Index: len(calls), ID: item.Get("call_id").Str, Name: item.Get("name").Str, Arguments: textAt(i)})
		}
	}
	return turn{text.String(), thought.String(), calls}
}

func (r *responsesReader) say(said turn) {
	r.content.WriteString(said.text)
	r.reasoning.WriteString(said.thought)
	r.reply.ToolCalls = said.calls
}

func (r *responsesReader) document(response gjson.Result) {
	r.fail(shapedError(response))
	if !response.Get("output").IsArray() {
		if r.unreadable = true; r.reply.Error == nil {
			r.defect("the response has no list of output")
		}
		return
	}
	r.reply.Answered, r.reply.Output = true, response.Get("output").Raw
	r.say(r.readOutput(response))
	for _, item := range response.Get("output").Array() {
		eachElement(item.Get("content"), r.readLogprobs)
	}
	r.conclude(response, "")
}

func (r *responsesReader) readOutput(response gjson.Result) turn {
	var items []gjson.Result
	ids := map[string]bool{}
	eachElement(response.Get("output"), func(item gjson.Result) {
		id := item.Get("id").Str
		if r.checkItem(item); id != "" && ids[id] {
			r.framing.breach("two items share an id")
		}
		items, ids[id] = append(items, item), true
	})
	return turnOf(items, func(i int) string { return textOf(items[i]) })
}

// checkItem holds a finished item to the members without which Codex drops it.
func (r *responsesReader) checkItem(item gjson.Result) {
	switch kind := item.Get("type").Str; {
	case kind == "":
		r.framing.breach("an item has no type")
	case kind == messageItem && (!item.Get("content").IsArray() || item.Get("role").Str != "assistant"):
		r.framing.breach("a message item lacks a list of content, or the role assistant")
	case kind == messageItem && slices.ContainsFunc(item.Get("content").Array(), func(part gjson.Result) bool {
		return part.Get("type").Str != "output_text" && part.Get("type").Str != "refusal"
	}):
		r.framing.breach("a message has a part that is neither output_text nor a refusal")
	case kind == reasoningItem && !item.Get("summary").IsArray():
		r.framing.breach("a reasoning item has no list as its summary")
	case kind == callItem && item.Get("arguments").Type != gjson.String:
		r.framing.breach("the arguments of a function_call are not a string")
	case kind != callItem && item.Get("id").Str == "":
		r.framing.note("items have no id")
	}
}

func (r *responsesReader) readLogprobs(holder gjson.Result) {
	if entries := holder.Get("logprobs"); entries.IsArray() {
		r.reply.Logprobs = appendLogprobs(r.reply.Logprobs, gjson.Parse(`{"content":`+entries.Raw+`}`))
	}
}

// conclude reads how a response ended. implied is the status that its event stands for.
func (r *responsesReader) conclude(response gjson.Result, implied string) {
	if r.reply.ID = response.Get("id").Str; r.reply.ID == "" {
		r.framing.breach("the response has no id")
	}
	status, reason := cmp.Or(response.Get("status").Str, implied), response.Get("incomplete_details.reason").Str
	if implied != "" && implied != status {
		r.framing.note("response.%s ends a response whose status is %.20s", implied, status)
	}
	switch r.reply.StopReason = status; {
	case status == "failed" || implied == "failed":
		r.fail(cmp.Or(shapedError(response), &ServerError{Message: "the response failed, and gives no error"}))
	case status == "incomplete" || implied == "incomplete":
		if r.reply.FinishReason = map[bool]string{true: reason, false: "length"}[reason == "content_filter"]; reason == "" {
			r.framing.note("an incomplete response gives no reason")
		}
	case status == "cancelled":
		r.reply.FinishReason = "abort"
	case status == "completed":
		r.reply.FinishReason = map[bool]string{true: "tool_calls", false: "stop"}[len(r.reply.ToolCalls) > 0]
	default:
		r.unreadable = true
		r.defect("the response ends with the status %.20q", status)
	}

	counts := response.Get("usage")
	if !counts.IsObject() {
		r.framing.note("responses have no usage")
		return
	}
	for _, key := range []string{"input_tokens", "output_tokens", "total_tokens"} {
		if _, whole := integerOf(counts.Get(key)); !whole {
			r.framing.breach("the usage has no %s", key)
		}
	}
	usage := Usage{
		PromptTokens: countOf(counts.Get("input_tokens")), CachedTokens: countOf(counts.Get("input_tokens_details.cached_tokens")),
		CompletionTokens: countOf(counts.Get("output_tokens")), ReasoningTokens: countOf(counts.Get("output_tokens_details.reasoning_tokens")),
	}
	if usage != (Usage{}) {
		if total := countOf(counts.Get("total_tokens")); total > 0 {
			usage.Unaccounted = total - usage.PromptTokens - usage.CompletionTokens
		}
		r.reply.Usage = &usage
	}
}
