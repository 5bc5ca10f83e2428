package wire_test

import (
	"fmt"
	"math"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// The bodies here are derived from descriptions of each server, not recorded.
var _ = Describe("Parse", func() {
	hi := delta(`"content":"Hi"`)

	DescribeTable("finds no fault with a healthy look-alike", func(body string) {
		reply := parseOK(body)
		Expect(reply.Defects).To(BeEmpty())
		Expect(reply.Error).To(BeNil())
		Expect(reply.Content).To(Equal("Hi"))
		Expect(reply.FinishReason).To(Equal("stop"))
	},
		Entry("whitespace before JSON", " \n\t"+message(`"content":"Hi"`)),
		Entry("a byte-order mark", "\uFEFF"+events(hi, finish)),
		Entry("a fractional created, a null error and no index",
			`{"created":1.5,"error":null,"choices":[{"message":{"content":"Hi"},"finish_reason":"stop"}]}`),
		Entry("choices out of order", `{"choices":[{"index":1,"message":{"content":"Ho"},"finish_reason":"length"},`+
			`{"index":0,"message":{"content":"Hi"},"finish_reason":"stop"}]}`),
		Entry("content parts", message(`"content":[{"type":"text","text":"H"},{"type":"text","text":"i"}]`)),
		Entry("no [DONE]", events(hi, finish)),
		Entry("comments", ": keepalive 1/2\n\n"+events(hi)+":\n\n"+events(finish)),
		Entry("empty deltas and events", events(delta(`"content":null`), "", delta(""), hi, finish)),
		Entry("a usage chunk with no choices", events(hi, finish, `{"choices":[],"usage":{"prompt_tokens":1}}`)),
		Entry("a usage chunk after [DONE]", events(hi, finish, "[DONE]", `{"choices":[]}`)),
		Entry("CRLF", strings.ReplaceAll(events(hi, finish), "\n", "\r\n")),
		Entry("lone CRs", strings.ReplaceAll(events(hi, finish), "\n", "\r")),
		Entry("no space after the colon, and no last newline", "data:"+hi+"\n\ndata:"+finish),
		Entry("spaces as keep-alives", events(hi)+"  "+events(finish)),
		Entry("an event on several lines", "data: {\"choices\":\n: ping\ndata: [{\"delta\":{\"content\":\"Hi\"}}]}\n\n"+events(finish)),
		Entry("an unknown field with digits and points", events(hi)+"x-b3.id: 1\n"+events(finish)),
		Entry("other fields", "retry: 5\nid: 1\nevent: message\n"+events(hi)+"event: ping\n"+events("12:00", finish)),
	)

	DescribeTable("names what is broken", func(body, defect string) {
		Expect(parseOK(body).Defects).To(ConsistOf(defect))
	},
		Entry(nil, "", "the body is empty"),
		Entry(nil, "OK\x1b[2J", `the body is not JSON: "OK\x1b[2J"`),
		Entry(nil, "<html><title>Sign in</title></html>", `the body is not JSON: "Sign in"`),
		Entry(nil, `{"choices":[`, `the body is not valid JSON: "{\"choices\":["`),
		Entry(nil, `{} junk`, `the body is not valid JSON: "{} junk"`),
		Entry(nil, `{"a":1NaN}`, `the body is not valid JSON: "{\"a\":1NaN}"`),
		Entry(nil, events(hi)+"12:00 crash\n"+events(finish), `the stream has a line outside any event: "12:00 crash"`),
		Entry(nil, `[1]`, `the body is not a JSON object: "[1]"`),
		Entry(nil, `{"choices":[]}`, "the reply has no choices"),
		Entry(nil, events("[DONE]"), "the reply has no choices"),
		Entry(nil, `{"choices":[{"text":"Hi","finish_reason":"stop"}]}`, "the choice has no message"),
		Entry(nil, message(`"content":7`), `the content is neither text nor a list of parts: "7"`),
		Entry(nil, message(`"tool_calls":[null]`), `a tool call is not an object: "null"`),
		Entry(nil, `{"prompt_token_ids":[1.5],`+message("")[1:], "a token id is not a whole number"),
		Entry(nil, events(hi, "[DONE]"), "the reply has no finish reason"),
		Entry(nil, events(`{"choi`, finish), `an event is not a JSON object: "{\"choi"`),
		Entry(nil, events(hi)+"Segmentation fault\n"+events(finish), `the stream has a line outside any event: "Segmentation fault"`),
		Entry(nil, "data: "+hi+"\ndata: "+finish+"\ndata: [DONE]\n", "events are not separated by blank lines"),
		Entry(nil, events(finish, "[DONE]", hi), "the stream goes on after [DONE], where clients stop reading"),
	)

	It("lists a few defects of a stream that has thousands", func() {
		var body strings.Builder
		for i := range 5000 {
			body.WriteString(events(fmt.Sprint("bad ", i)))
		}
		Expect(parseOK(body.String()).Defects).To(HaveLen(8))
	})

	It("decides the framing by the body, and by the label only when the body cannot say", func() {
		Expect(wire.Parse(200, "text/event-stream", []byte(message(""))).Streamed).To(BeFalse())
		Expect(wire.Parse(200, "application/json", []byte(events(finish))).Streamed).To(BeTrue())
		Expect(wire.Parse(200, "text/event-stream", []byte("x: 1\rdata: "+finish+"\r\r")).Streamed).To(BeTrue())
		Expect(wire.Parse(200, "text/event-stream", nil).Streamed).To(BeTrue())
		Expect(wire.Parse(500, "text/plain", []byte("error: no memory")).Streamed).To(BeFalse())
	})

	It("keeps invalid UTF-8, and joins a character that chunks split", func() {
		Expect(parseOK(message(`"content":"a\n` + "\xe4\xff" + `"`)).Content).To(Equal("a\n\xe4\xff"))
		Expect(parseOK(events(delta("\"content\":\"\xe4\""), delta("\"content\":\"\xbd\xa0\""))).Content).To(Equal("你"))
	})

	It("leaves the word NaN alone in text", func() {
		Expect(parseOK(message(`"content":"\"NaN\\ Infinity","x":NaN`)).Content).To(Equal(`"NaN\ Infinity`))
	})

	It("reads reasoning under any name, once", func() {
		reply := parseOK(events(
			delta(`"reasoning":"a"`), delta(`"reasoning":null,"reasoning_content":"b"`), delta(`"reasoning":"c","reasoning_content":"c"`),
			delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"d"}]}]`),
		))
		Expect(reply.Reasoning).To(Equal("abcd"))
		Expect(reply.Content).To(BeEmpty())
	})

	It("gathers vLLM's token ids and keeps the last of its running totals", func() {
		reply := parseOK(events(
			`{"prompt_token_ids":[1,2],"choices":[{"index":0,"delta":{},"token_ids":[3]}],"usage":{"prompt_tokens":2,"completion_tokens":1}}`,
			`{"choices":[{"index":0,"delta":{},"token_ids":[4,5]}],"usage":{"prompt_tokens":2,"completion_tokens":3}}`,
			`{"choices":[{"index":1,"delta":{},"token_ids":[9]}],"usage":null}`,
		))
		Expect(reply.PromptTokenIDs).To(Equal([]int32{1, 2}))
		Expect(reply.TokenIDs).To(Equal([]int32{3, 4, 5}))
		Expect(reply.Usage).To(Equal(&wire.Usage{PromptTokens: 2, CompletionTokens: 3}))
	})

	DescribeTable("tells whether the model reasoned", func(body string, want bool) {
		Expect(parseOK(body).Reasoned()).To(Equal(want))
	},
		Entry("in a field", `{"choices":[{"message":{"reasoning_content":"Hm"}}]}`, true),
		Entry("by OpenAI's usage", `{"usage":{"prompt_tokens":1,"completion_tokens_details":{"reasoning_tokens":4}}}`, true),
		Entry("by SGLang's usage", `{"usage":{"prompt_tokens":1,"reasoning_tokens":4}}`, true),
		Entry("not at all", `{"choices":[{"message":{"content":"I think 4","reasoning":"\n"}}],"usage":{"prompt_tokens":1,"reasoning_tokens":0}}`, false),
	)

	DescribeTable("counts drafts", func(body string, want *wire.Drafts) {
		Expect(parseOK(body).Drafts).To(Equal(want))
	},
		Entry("SGLang", `{"choices":[{"meta_info":{"spec_num_proposed_drafts":9,"spec_num_correct_drafts":4}}]}`, &wire.Drafts{Proposed: 9, Accepted: 4}),
		Entry("OpenAI", `{"usage":{"prompt_tokens":1,"completion_tokens_details":{"accepted_prediction_tokens":4,"rejected_prediction_tokens":5}}}`, &wire.Drafts{Proposed: 9, Accepted: 4}),
		Entry("no speculation", `{"timings":{},"usage":{"prompt_tokens":1,"completion_tokens_details":{"accepted_prediction_tokens":0}}}`, nil),
	)
})

var _ = Describe("logprobs", func() {
	read := func(logprobs string) []wire.TokenLogprob {
		GinkgoHelper()
		reply := parseOK(`{"choices":[{"message":{},"finish_reason":"stop","logprobs":` + logprobs + `}]}`)
		Expect(reply.Defects).To(BeEmpty())
		return reply.Logprobs
	}
	entry := func(fields string) wire.TokenLogprob {
		GinkgoHelper()
		return read(`{"content":[{` + fields + `}]}`)[0]
	}

	DescribeTable("values", func(written string, want float64) {
		Expect(fmt.Sprint(entry(`"logprob":` + written).Logprob)).To(Equal(fmt.Sprint(want)))
	},
		Entry(nil, "-1.5e-3", -0.0015), Entry(nil, "-9998", -9998.0), Entry(nil, "0.25", 0.25),
		Entry(nil, "null", math.NaN()), Entry(nil, "NaN", math.NaN()), Entry(nil, "-nan", math.NaN()),
		Entry(nil, "-Infinity", math.Inf(-1)), Entry(nil, "-inf", math.Inf(-1)), Entry(nil, "Infinity", math.Inf(1)),
		Entry(nil, "-9999.0", math.Inf(-1)), Entry(nil, "-3.4028235e38", math.Inf(-1)),
	)

	DescribeTable("tokens", func(fields string, want wire.Candidate) {
		Expect(entry(`"logprob":0,` + fields).Candidate).To(Equal(want))
	},
		Entry("bytes win over text", `"token":"\ufffd","bytes":[228,189]`, wire.Candidate{Bytes: []byte{228, 189}}),
		Entry("null bytes", `"token":"a","bytes":null`, wire.Candidate{Bytes: []byte("a")}),
		Entry("code points in place of bytes", `"token":"你","bytes":[20320]`, wire.Candidate{Bytes: []byte("你")}),
		Entry("an end token", `"id":2,"token":"","bytes":[]`, wire.Candidate{ID: 2, HasID: true, Bytes: []byte{}}),
		Entry("id 0 alone", `"id":0`, wire.Candidate{HasID: true}),
		Entry("an id spelled as text", `"token":"token_id:7"`, wire.Candidate{ID: 7, HasID: true}),
	)

	It("sorts the top list, with NaN last and ties as they came", func() {
		var order string
		for _, rival := range entry(`"top_logprobs":[{"token":"e","logprob":null},{"token":"d","logprob":-9999},` +
			`{"token":"b","logprob":-2},{"token":"c","logprob":-2},{"token":"a","logprob":-1}]`).Top {
			order += string(rival.Bytes)
		}
		Expect(order).To(Equal("abcde"))
	})

	It("tells a certain token from a placeholder", func() {
		Expect(entry(`"logprob":0.0,"top_logprobs":[]`).Placeholder()).To(BeTrue())
		Expect(entry(`"logprob":0.0,"top_logprobs":[{"logprob":0.0}]`).Placeholder()).To(BeFalse())
	})

	It("reads plain probabilities and parallel arrays", func() {
		Expect(entry(`"prob":0.5,"top_probs":[{"prob":0.5}]`).Top).To(Equal([]wire.Candidate{{Logprob: math.Log(0.5)}}))
		a, b := wire.Candidate{Bytes: []byte("a"), Logprob: -1}, wire.Candidate{Bytes: []byte("b"), Logprob: -2}
		Expect(read(`{"tokens":["a"],"token_logprobs":[-1],"top_logprobs":[{"b":-2,"a":-1}]}`)).
			To(Equal([]wire.TokenLogprob{{Candidate: a, Top: []wire.Candidate{a, b}}}))
	})

	It("is nil when there are none", func() {
		Expect(read("null")).To(BeNil())
		Expect(read(`{"content":[]}`)).To(BeNil())
	})
})

var _ = Describe("tool calls", func() {
	first := wire.ToolCall{ID: "a", Name: "f", Arguments: `{"x":1}`}
	second := wire.ToolCall{Index: 1, ID: "b", Name: "g", Arguments: `{}`}

	DescribeTable("in a stream", func(want []wire.ToolCall, fragments ...string) {
		var body string
		for _, fragment := range fragments {
			body += events(delta(`"tool_calls":[` + fragment + `]`))
		}
		Expect(parseOK(body).ToolCalls).To(Equal(want))
	},
		Entry("interleaved, with null ids and names", []wire.ToolCall{first, second},
			`{"index":1,"id":"b","function":{"name":"g"}},{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}`,
			`{"index":1,"id":null,"function":{"name":null,"arguments":"{}"}},{"index":0,"function":{"arguments":":1}"}}`),
		Entry("with the id and name restated", []wire.ToolCall{first},
			`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}`, `{"index":0,"id":"a","function":{"name":"f","arguments":":1}"}}`),
		Entry("with no index", []wire.ToolCall{first, second},
			`{"id":"a","function":{"name":"f","arguments":"{\"x\""}}`, `{"function":{"arguments":":1}"}}`, `{"id":"b","function":{"name":"g","arguments":{}}}`),
		Entry("two under one index stay merged", []wire.ToolCall{{ID: "ab", Name: "fg", Arguments: "{}{}"}},
			`{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}`, `{"index":0,"id":"b","function":{"name":"g","arguments":"{}"}}`),
		Entry("one over two indexes stays split", []wire.ToolCall{{ID: "a", Name: "f"}, {Index: 2000000000, Arguments: "{}"}},
			`{"index":0,"id":"a","function":{"name":"f"}}`, `{"index":2000000000,"function":{"arguments":"{}"}}`),
	)

	It("takes unstreamed calls as whole, and keeps the text of object-valued arguments", func() {
		reply := parseOK(message(`"tool_calls":[{"index":0,"function":{"name":"f","arguments":{"z": NaN, "a":-Infinity}}},` +
			`{"index":0,"id":"b","function":{"name":"g","arguments":"{}"}}]`))
		Expect(reply.ToolCalls).To(Equal([]wire.ToolCall{{Name: "f", Arguments: `{"z": NaN, "a":-Infinity}`}, second}))
	})
})
