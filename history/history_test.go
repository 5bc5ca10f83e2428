package history_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/history"
)

func TestHistory(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History")
}

var _ = Describe("Bytes", func() {
	It("keeps any bytes through JSON", func() {
		texts := rapid.Map(rapid.String(), func(text string) []byte { return []byte(text) })
		for seed := range 300 {
			original := rapid.OneOf(rapid.SliceOf(rapid.Byte()), texts).Example(seed)
			encoded, err := json.Marshal(history.Bytes(original))
			Expect(err).NotTo(HaveOccurred())
			var decoded history.Bytes
			Expect(json.Unmarshal(encoded, &decoded)).To(Succeed())
			Expect(string(decoded)).To(Equal(string(original)))
		}
	})
})

var _ = Describe("ReadRequest", func() {
	DescribeTable("reads what the oracles need",
		func(body, field string, value any) {
			Expect(history.ReadRequest([]byte(body))).To(HaveField(field, value))
		},
		Entry(nil, `{"temperature":0.0}`, "Greedy()", true),
		Entry(nil, `{}`, "Greedy()", false),
		Entry(nil, `{"temperature":null}`, "Greedy()", false),
		Entry(nil, `{"temperature":2,"top_k":1}`, "Greedy()", true),
		Entry(nil, `{"max_completion_tokens":7}`, "Cap", 7),
		Entry(nil, `{"stop":[]}`, "StopStrings", false),
		Entry(nil, `{"stop":"\n"}`, "StopStrings", true),
		Entry(nil, `{"frequency_penalty":0.0,"repeat_penalty":1.0,"logit_bias":{},"tool_choice":"auto","ignore_eos":false}`, "Steered", false),
		Entry(nil, `{"repetition_penalty":1.1}`, "Steered", true),
		Entry(nil, `{"logit_bias":{"5":-100}}`, "Steered", true),
		Entry(nil, `{"ignore_eos":true}`, "KeepsMarkers", true),
		Entry(nil, `{"messages":[{"content":"a"},{"content":[{"type":"text","text":"b"}]}],"tools":[1]}`, "Text()", "a\nb\n[1]"),
	)
})

var _ = Describe("Precision", func() {
	q8 := history.Precision{Quantization: "Q8_0", Parameters: 134_515_008, TensorBytes: 143_025_408}
	bf16 := history.Precision{Quantization: "BF16", Parameters: 134_515_008, TensorBytes: 269_030_016}

	DescribeTable("knows when weights differ",
		func(ours, theirs history.Precision, differs bool) {
			Expect(ours.Differs(theirs)).To(Equal(differs))
			Expect(theirs.Differs(ours)).To(Equal(differs))
		},
		Entry("nothing known", q8, history.Precision{}, false),
		Entry("the same name", q8, history.Precision{Quantization: "Q8_0"}, false),
		Entry("the name of the format", q8, history.Precision{Quantization: "gguf"}, false),
		Entry("another name", q8, history.Precision{Quantization: "Q4_K_M"}, true),
		Entry("the method that loads them", history.Precision{Quantization: "AWQ 4-bit"}, history.Precision{Quantization: "awq_marlin"}, false),
		Entry("a method that does not", bf16, history.Precision{Quantization: "awq_marlin"}, true),
		Entry("the same size", q8, history.Precision{Parameters: q8.Parameters, TensorBytes: q8.TensorBytes}, false),
		Entry("another size", bf16, history.Precision{Parameters: q8.Parameters, TensorBytes: q8.TensorBytes}, true),
		Entry("a tied layer counted twice", q8, history.Precision{Parameters: 162_826_560, TensorBytes: 173_106_432}, false),
		Entry("a larger model", q8, history.Precision{Quantization: "Q8_0", Parameters: 361_821_120}, true),
		Entry("one float type for another", bf16, history.Precision{Quantization: "F16"}, false),
	)

	It("says what it knows", func() {
		Expect(q8.String()).To(Equal("135M parameters, Q8_0"))
		Expect(history.Precision{Parameters: 8e9, TensorBytes: 4.9e9}.String()).To(Equal("8B parameters, 4.9 bits each"))
	})
})

var _ = DescribeTable("Case.Add refuses an event that makes no sense",
	func(event history.Event, message string) {
		c := new(history.Case)
		Expect(c.Add(history.Event{Exchange: &history.Exchange{Number: 1}})).To(Succeed())
		Expect(c.Add(event)).To(MatchError(message))
	},
	Entry(nil, history.Event{}, "an event of no known kind"),
	Entry(nil, history.Event{Exchange: &history.Exchange{Number: 3}}, "exchange 3 follows exchange 1"),
	Entry(nil, history.Event{ReferenceReply: &history.ReferenceReply{Exchange: 2}}, "there is no exchange 2"),
	Entry(nil, history.Event{Replay: &history.Replay{Exchange: 1, Positions: make([]history.Position, 1)}}, "position 1 of a replay has no top tokens"),
)

var _ = It("takes a response_format for steering only if it is not plain text", func() {
	Expect(history.ReadRequest([]byte(`{"response_format":{"type":"text"}}`)).Steered).To(BeFalse())
	Expect(history.ReadRequest([]byte(`{"response_format":{"type":"json_object"}}`)).Steered).To(BeTrue())
})
