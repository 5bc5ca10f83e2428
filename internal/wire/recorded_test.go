package wire_test

import (
	"math"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/internal/wire"
)

func recorded(status int, name string) wire.Reply {
	GinkgoHelper()
	body, err := os.ReadFile(filepath.Join("testdata", name))
	Expect(err).NotTo(HaveOccurred())
	return wire.Parse(status, "", body)
}

var _ = Describe("replies recorded from real servers", func() {
	It("reads all of llama.cpp's", func() {
		hello := wire.Candidate{ID: 19556, HasID: true, Bytes: []byte("Hello"), Logprob: -0.11662712693214417}
		hi := wire.Candidate{ID: 26843, HasID: true, Bytes: []byte("Hi"), Logprob: -3.3328747749328613}
		bang := wire.Candidate{ID: 17, HasID: true, Bytes: []byte("!"), Logprob: -0.009319262579083443}
		dot := wire.Candidate{ID: 30, HasID: true, Bytes: []byte("."), Logprob: -4.928235054016113}
		Expect(recorded(200, "llamacpp-hello.json")).To(Equal(wire.Reply{
			Answered: true, Content: "Hello!", FinishReason: "length", Fingerprint: "b1-3c585b3",
			Usage: &wire.Usage{PromptTokens: 31, CompletionTokens: 2, CachedTokens: 24},
			Logprobs: []wire.TokenLogprob{
				{Candidate: hello, Exact: true, Top: []wire.Candidate{hello, hi}},
				{Candidate: bang, Exact: true, Top: []wire.Candidate{bang, dot}},
			},
		}))
	})

	DescribeTable("assembles a stream into its unstreamed twin", func(name string, cached int) {
		want := recorded(200, name+".json")
		Expect(want.Logprobs).To(HaveLen(2))
		want.Streamed, want.Done, want.Usage.CachedTokens = true, true, cached
		Expect(recorded(200, name+".sse")).To(Equal(want))
	},
		Entry("llama.cpp", "llamacpp-hello", 30),
		Entry("Ollama", "ollama-hello", 0),
	)

	It("counts llama.cpp's drafts and knows their logprobs for placeholders", func() {
		reply := recorded(200, "llamacpp-drafted.json")
		Expect(reply.Drafts).To(Equal(&wire.Drafts{Proposed: 10, Accepted: 10}))
		Expect(reply.Logprobs).To(HaveLen(16))
		Expect(reply.Logprobs[0].Placeholder()).To(BeFalse())
		Expect(reply.Logprobs).To(ContainElement(Satisfy(wire.TokenLogprob.Placeholder)))
	})

	It("finds SGLang's ids in its meta_info", func() {
		Expect(recorded(200, "sglang-hello.json")).To(And(
			HaveField("TokenIDs", []int32{2046, 198}), HaveField("PromptTokenIDs", HaveLen(9)), HaveField("MetaInfo", true), HaveField("Defects", BeEmpty())))
	})

	DescribeTable("reads scores only if they line up with the tokens", func(name string) {
		body, err := os.ReadFile(filepath.Join("testdata", name))
		Expect(err).NotTo(HaveOccurred())
		Expect(wire.ReadScores(200, body, 3)).To(HaveExactElements(Satisfy(math.IsNaN), BeNumerically("~", -10.6, 0.1), BeNumerically("~", -15.6, 0.1)))
		Expect(wire.ReadRankedScores(200, body, 3)[2].Top).To(HaveExactElements(
			HaveField("Bytes", []byte(" barn")), HaveField("Bytes", []byte(" the")), HaveField("Bytes", []byte("J"))))
		Expect(wire.ReadScores(200, body, 4)).To(BeNil())
		Expect(wire.ReadScores(500, body, 3)).To(BeNil())
	}, Entry(nil, "sglang-scores.json"), Entry(nil, "vllm-scores.json"))

	It("finds no scores where echo is ignored", func() {
		Expect(wire.ReadScores(200, []byte(`{"choices":[{"logprobs":{"token_logprobs":[-1]}}],"usage":{"prompt_tokens":3}}`), 3)).To(BeNil())
	})

	It("shows how each server reports NaN weights", func() {
		entry := recorded(200, "llamacpp-nan.json").Logprobs[0]
		Expect(entry.Logprob).To(Satisfy(math.IsNaN))
		Expect(entry.Placeholder()).To(BeFalse())
		Expect(recorded(500, "ollama-nan.json").Error).To(Equal(&wire.ServerError{
			Message: "failed to encode response: json: unsupported value: NaN", Type: "api_error",
		}))
	})

	It("knows llama.cpp's refusal of a long prompt", func() {
		Expect(recorded(400, "llamacpp-too-long.json").Error.ContextExceeded()).To(BeTrue())
	})

	It("blames the reply that Ollama abandons", func() {
		reply := recorded(200, "ollama-abandoned.json")
		Expect(reply.Content).To(HaveLen(31))
		Expect(reply.Usage).To(BeNil())
		Expect(reply.Defects).To(ConsistOf("the reply has no finish reason"))
	})
})
