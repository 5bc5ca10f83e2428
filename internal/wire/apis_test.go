package wire_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// spoken is a turn in pieces: its reasoning, its text, and the arguments of each call.
type spoken struct {
	thought, text []string
	calls         [][]string
}

var usualTurn = spoken{[]string{"Hm", "."}, []string{"One", " moment."}, [][]string{{`{"a":`, `1}`}}}

func named(payloads []string) string {
	var stream strings.Builder
	for _, payload := range payloads {
		fmt.Fprintf(&stream, "event: %s\ndata: %s\n\n", gjson.Get(payload, "type").Str, payload)
	}
	return stream.String()
}

func (s spoken) asResponse() (whole string, payloads []string) {
	var items []string
	emit := func(kind, format string, arguments ...any) {
		payloads = append(payloads, fmt.Sprintf(`{"type":"response.%s","sequence_number":%d,`, kind, len(payloads))+fmt.Sprintf(format, arguments...)+"}")
	}
	item := func(pieces []string, deltas, format, part string) {
		id, index := fmt.Sprintf(`"i%d"`, len(items)), len(items)
		place, empty, text := fmt.Sprintf(`"item_id":%s,"output_index":%d,"content_index":0`, id, index), `""`, quote(strings.Join(pieces, ""))
		if part != "" {
			empty, text = "[]", fmt.Sprintf(`[{"type":%q,"text":%s}]`, part, text)
		}
		if emit("output_item.added", `"output_index":%d,"item":`+format, index, id, empty); part != "" {
			emit("content_part.added", `%s,"part":{"type":%q,"text":""}`, place, part)
		}
		for _, piece := range pieces {
			emit(deltas+".delta", `%s,"delta":%s`, place, quote(piece))
		}
		items = append(items, fmt.Sprintf(format, id, text))
		emit("output_item.done", `"output_index":%d,"item":%s`, index, items[index])
	}
	emit("created", `"response":{"id":"r","status":"in_progress","output":[]}`)
	item(s.thought, "reasoning_text", `{"type":"reasoning","id":%s,"summary":[],"content":%s}`, "reasoning_text")
	item(s.text, "output_text", `{"type":"message","id":%s,"role":"assistant","content":%s}`, "output_text")
	for i, call := range s.calls {
		item(call, "function_call_arguments", fmt.Sprintf(`{"type":"function_call","id":%%s,"call_id":"c%d","name":"f","arguments":%%s}`, i), "")
	}
	whole = `{"id":"r","status":"completed","error":null,"output":[` + strings.Join(items, ",") +
		`],"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":4},"output_tokens":5,"total_tokens":14}}`
	emit("completed", `"response":%s`, whole)
	return whole, payloads
}

func (s spoken) asMessage() (whole string, payloads []string) {
	const message = `{"id":"r","type":"message","role":"assistant","content":[%s],"stop_reason":%s,"usage":{"input_tokens":5,"cache_read_input_tokens":4,"output_tokens":%d}}`
	var blocks []string
	payloads = []string{`{"type":"message_start","message":` + fmt.Sprintf(message, "", "null", 1) + "}", `{"type":"ping"}`}
	block := func(pieces []string, delta, format, empty, full string) {
		payloads = append(payloads, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":`+format+"}", len(blocks), empty))
		for _, piece := range pieces {
			payloads = append(payloads, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{%s:%s}}`, len(blocks), delta, quote(piece)))
		}
		payloads = append(payloads, fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, len(blocks)))
		blocks = append(blocks, fmt.Sprintf(format, full))
	}
	block(s.thought, `"type":"thinking_delta","thinking"`, `{"type":"thinking","thinking":%s,"signature":"s"}`, `""`, quote(strings.Join(s.thought, "")))
	block(s.text, `"type":"text_delta","text"`, `{"type":"text","text":%s}`, `""`, quote(strings.Join(s.text, "")))
	for i, call := range s.calls {
		block(call, `"type":"input_json_delta","partial_json"`, fmt.Sprintf(`{"type":"tool_use","id":"c%d","name":"f","input":%%s}`, i), "{}", strings.Join(call, ""))
	}
	reason := map[bool]string{true: `"tool_use"`, false: `"end_turn"`}[len(s.calls) > 0]
	payloads = append(payloads, `{"type":"message_delta","delta":{"stop_reason":`+reason+`},"usage":{"output_tokens":5}}`, `{"type":"message_stop"}`)
	return fmt.Sprintf(message, strings.Join(blocks, ","), reason, 5), payloads
}

func (s spoken) as(api wire.API) (string, []string) {
	if api == wire.Responses {
		return s.asResponse()
	}
	return s.asMessage()
}

func faultsOf(reply wire.Reply) []string { return slices.Concat(reply.Defects, reply.Breaches) }

var _ = DescribeTableSubtree("the other APIs", func(api wire.API) {
	It("give any turn back, whole or streamed in any pieces", func() {
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			pieces := rapid.SliceOfN(awkwardText, 0, 4)
			turn := spoken{thought: pieces.Draw(t, "thought"), text: pieces.Draw(t, "text")}
			want := wire.Reply{
				Answered: true, ID: "r", Reasoning: strings.Join(turn.thought, ""), Content: strings.Join(turn.text, ""), FinishReason: "stop",
				Usage: &wire.Usage{PromptTokens: 9, CachedTokens: 4, CompletionTokens: 5},
			}
			for i, value := range pieces.Draw(t, "values") {
				arguments := `{"a":` + quote(value) + "}"
				at := rapid.IntRange(0, len(arguments)).Draw(t, "at")
				turn.calls, want.FinishReason = append(turn.calls, []string{arguments[:at], arguments[at:]}), "tool_calls"
				want.ToolCalls = append(want.ToolCalls, wire.ToolCall{Index: i, ID: fmt.Sprint("c", i), Name: "f", Arguments: arguments})
			}
			whole, payloads := turn.as(api)
			for _, body := range []string{whole, named(payloads)} {
				reply := api.Parse(200, "", []byte(body))
				want.Streamed, want.StopReason, want.Output = body != whole, reply.StopReason, reply.Output
				NewWithT(t).Expect(reply).To(Equal(want))
			}
		})
	})

	It("give the same items to send back, whole or streamed", func() {
		whole, payloads := usualTurn.as(api)
		Expect(api.Parse(200, "", []byte(named(payloads))).Output).To(MatchJSON(api.Parse(200, "", []byte(whole)).Output))
	})

	It("fault a stream that loses an event, or else read the same turn", func() {
		_, payloads := usualTurn.as(api)
		var unnoticed []string
		for i, payload := range payloads {
			if len(faultsOf(api.Parse(200, "", []byte(named(slices.Delete(slices.Clone(payloads), i, i+1)))))) == 0 {
				unnoticed = append(unnoticed, gjson.Get(payload, "type").Str)
			}
		}
		// Messages repeats nothing that a lost delta could be held to. Reasoning needs no part.
		Expect(slices.Compact(unnoticed)).To(Equal(map[wire.API][]string{wire.Responses: {"response.content_part.added"}, wire.Messages: {"ping", "content_block_delta"}}[api]))
	})

	It("take an error in a stream for that alone, and a chat reply for none of theirs", func() {
		_, payloads := usualTurn.as(api)
		reply := api.Parse(200, "", []byte(named(append(payloads[:3:3], `{"type":"error","error":{"message":"Overloaded"}}`))))
		Expect(reply).To(And(HaveField("Error.Message", "Overloaded"), HaveField("Defects", BeEmpty())))
		Expect(api.Parse(200, "", []byte(message(`"content":"a"`))).Defects).To(HaveLen(1))
	})
}, Entry("Responses", wire.Responses), Entry("Messages", wire.Messages))

var _ = DescribeTable("a stream that breaks its API's grammar", func(api wire.API, old, replacement, breach string) {
	_, payloads := usualTurn.as(api)
	Expect(named(payloads)).To(ContainSubstring(old))
	Expect(faultsOf(api.Parse(200, "", []byte(strings.Replace(named(payloads), old, replacement, 1))))).To(ContainElement(ContainSubstring(breach)))
},
	Entry(nil, wire.Responses, `"output_index":1,"item"`, `"item"`, "has no output_index"),
	Entry(nil, wire.Responses, `"output_index":2,"item"`, `"output_index":1,"item"`, "does not count from 0"),
	Entry(nil, wire.Responses, `"content_index":0,"delta":"One"`, `"content_index":1,"delta":"One"`, "content part that was not added"),
	Entry(nil, wire.Responses, `"item_id":"i2"`, `"item_id":"other"`, "the id of an item changes"),
	Entry(nil, wire.Responses, `"type":"response.reasoning_text.delta"`, `"type":"response.output_text.delta"`, `for an item of type "reasoning"`),
	Entry(nil, wire.Responses, `"sequence_number":3,`, `"sequence_number":0,`, "does not rise"),
	Entry(nil, wire.Responses, `"call_id":"c0"`, `"call_id":"c9"`, "the call_id of a call changes"),
	Entry(nil, wire.Responses, `"id":"r"`, `"id":"q"`, "id changes within the stream"),
	Entry(nil, wire.Responses, `"arguments":""`, `"arguments":"{\"a\":1}"`, "the deltas of a call's arguments and its finished item differ"),
	Entry(nil, wire.Responses, `"error":null,"output":[`, `"output":[],"other":[`, "the streamed text and the final response differ"),
	Entry(nil, wire.Responses, `,"total_tokens":14`, ``, "no total_tokens"),
	Entry(nil, wire.Messages, `{"type":"thinking","thinking":""`, `{"type":"text","text":""`, `a thinking_delta arrives in a block that was opened as "text"`),
	Entry(nil, wire.Messages, `"content_block_start","index":1`, `"content_block_start","index":0`, "do not count from 0"),
	Entry(nil, wire.Messages, "event: content_block_delta\n", "", "not named after its type"),
	Entry(nil, wire.Messages, `"stop_reason":"tool_use"`, `"stop_reason":"tool_calls"`, "is no stop_reason"),
	Entry(nil, wire.Messages, `,"usage":{"output_tokens":5}`, ``, "message_delta has no usage"),
	Entry(nil, wire.Messages, `"content":[]`, `"content":null`, "content is not a list"),
)

var _ = It("only notes what no client reads", func() {
	_, payloads := usualTurn.asResponse()
	reply := wire.Responses.Parse(200, "", []byte(strings.ReplaceAll(events(append(payloads, "[DONE]")...), "sequence_number", "x")))
	Expect(faultsOf(reply)).To(BeEmpty())
	Expect(reply.Omissions).To(ConsistOf("events have no sequence_number", "events are not named after their types"))
})

func FuzzOtherAPIs(f *testing.F) {
	for _, api := range []wire.API{wire.Responses, wire.Messages} {
		whole, payloads := usualTurn.as(api)
		f.Add(whole)
		f.Add(named(payloads))
		f.Add(named(payloads[4:]))
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, api := range []wire.API{wire.Responses, wire.Messages} {
			reply := api.Parse(200, "text/event-stream", []byte(body))
			NewWithT(t).Expect(reply.Error != nil || len(reply.Defects) > 0 || reply.Answered && reply.FinishReason != "").To(BeTrue(), "it is neither finished nor faulted")
		}
	})
}
