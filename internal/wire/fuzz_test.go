package wire_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire"
)

func FuzzParse(f *testing.F) {
	f.Add(message(`"content":[{"type":"thinking","thinking":"a"},"b"],"tool_calls":[{"id":"c","function":{"name":"f","arguments":{}}}]`), true)
	f.Add(": a\nevent: ping\ndata: 1\n\n"+events(delta(`"content":"a","tool_calls":[{"index":1}]`), finish, `{"usage":{"prompt_tokens":1}}`, "[DONE]"), true)
	f.Add(events(`{"choices":[{"index":1,"logprobs":{"content":[{"bytes":[1],"logprob":NaN,"top_logprobs":[{"prob":0}]}]}}]}`, `{"error":"a"b"}`), true)
	f.Add(`{"detail":[{"loc":["a"],"msg":"b"}]}`, false)
	f.Add("<title>a</title>", false)
	f.Fuzz(func(t *testing.T, body string, succeeded bool) {
		g := NewWithT(t)
		status := map[bool]int{true: 200, false: 500}[succeeded]
		reply := wire.Parse(status, "text/event-stream", []byte(body))
		if reply.Error != nil {
			g.Expect(reply.Error.Message).NotTo(BeEmpty())
		} else {
			g.Expect(succeeded).To(BeTrue())
			g.Expect(len(reply.Defects) > 0 || reply.Answered && reply.FinishReason != "").To(BeTrue(), "it is neither finished nor faulted")
		}
		g.Expect(len(reply.Others)).To(BeNumerically("<", wire.MaxChoices))

		// The three line ends mean the same. The outcome is compared as text, since NaN equals nothing.
		if !reply.Streamed || strings.Contains(body, "\r") {
			return
		}
		outcome := func(r wire.Reply) string {
			return fmt.Sprint(r.Streamed, r.Content, r.Reasoning, r.ToolCalls, r.Logprobs, r.FinishReason, r.Usage, r.Done, r.Defects, r.Error == nil)
		}
		for _, end := range []string{"\r\n", "\r"} {
			g.Expect(outcome(wire.Parse(status, "text/event-stream", []byte(strings.ReplaceAll(body, "\n", end))))).To(Equal(outcome(reply)))
		}
	})
}

// FuzzText compares the reading of a JSON string with the standard library's.
func FuzzText(f *testing.F) {
	f.Add(`a\n\"NaN\u00e9\ud83e\udd84\/`)
	f.Add(`\ud83e\u0041`)
	f.Fuzz(func(t *testing.T, spelled string) {
		var want string
		if !utf8.ValidString(spelled) || json.Unmarshal([]byte(`"`+spelled+`"`), &want) != nil {
			return
		}
		fields := `"content":"` + spelled + `"`
		for _, body := range []string{message(fields), events(delta(fields+`,"x":NaN`), finish)} {
			NewWithT(t).Expect(parseOK(body)).To(And(HaveField("Content", want), HaveField("Defects", BeEmpty())))
		}
	})
}

func FuzzScores(f *testing.F) {
	f.Add(`{"choices":[{"logprobs":{"tokens":["a","b"],"token_logprobs":[null,-1],"top_logprobs":[null,{"c":-2}]}}],"usage":{"prompt_tokens":2}}`, uint8(2))
	f.Add(`{"meta_info":{"input_token_logprobs":[[null,1,"a"],[-1,2,"b"]],"input_top_logprobs":[null,[[-2,3,"c"]]]}}`, uint8(1))
	f.Fuzz(func(t *testing.T, body string, tokens uint8) {
		g := NewWithT(t)
		g.Expect(wire.ReadScores(200, []byte(body), int(tokens))).To(Or(BeNil(), HaveLen(int(tokens))))
		ranked := wire.ReadRankedScores(200, []byte(body), int(tokens))
		g.Expect(ranked).To(Or(BeNil(), HaveLen(int(tokens))))
		for _, entry := range ranked {
			g.Expect(entry.Top).To(ContainElement(HaveField("Bytes", entry.Bytes)))
		}
	})
}

// FuzzCompletion checks that any body is finished or faulted, and that any text comes back, streamed or not.
func FuzzCompletion(f *testing.F) {
	f.Add(`{"choices":[{"index":1,"text":"a","finish_reason":"stop"},{"index":0,"text":"b","finish_reason":"length"}]}`)
	f.Add(events(`{"choices":[{"text":"data: a\n"}]}`, `{"choices":[{"text":"","finish_reason":"stop"}]}`, "[DONE]"))
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		reply := wire.ParseCompletion(200, "", []byte(text))
		g.Expect(reply.Error != nil || len(reply.Defects) > 0 || reply.Answered && reply.FinishReason != "").To(BeTrue(), "it is neither finished nor faulted")
		if !utf8.ValidString(text) {
			return
		}
		spelled, _ := json.Marshal(text)
		body := `{"choices":[{"index":0,"text":` + string(spelled) + `,"finish_reason":"stop"}]}`
		for _, body := range []string{body, events(body, "[DONE]")} {
			g.Expect(wire.ParseCompletion(200, "", []byte(body))).To(And(HaveField("Content", text), HaveField("Defects", BeEmpty())))
		}
	})
}

// FuzzEmbeddings compares the reading of a vector with the standard library's.
func FuzzEmbeddings(f *testing.F) {
	f.Add(`[1,-2.5e-3]`)
	f.Add(`"AACAPw=="`)
	f.Add(`[NaN,null]},{"index":1,"embedding":[[1]]`)
	f.Fuzz(func(t *testing.T, spelled string) {
		g := NewWithT(t)
		vectors, err := wire.ParseEmbeddings([]byte(`{"data":[{"index":0,"embedding":` + spelled + `}]}`))
		g.Expect(vectors).NotTo(ContainElement(BeEmpty()))
		var want []float64
		if json.Unmarshal([]byte(spelled), &want) == nil && len(want) > 0 && !strings.Contains(spelled, "null") {
			g.Expect(vectors, err).To(Equal([][]float64{want}))
		}
	})
}
