package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = DescribeTable("a refusal of a prompt as too long",
	func(declared int, refused turn, verdict oracles.Verdict) {
		refused.response = &history.Response{Status: 400, Body: history.Bytes(`{"error":{"message":"This model's maximum context length is 512 tokens"}}`)}
		s := alone(refused).on(func(t *history.Target) { t.Declared.ContextLength = declared })
		Expect(s.result("well-formed").Verdict).To(Equal(verdict))
	},
	Entry("fails well within the declared context", 4096, turn{promptTokens: 2000}, oracles.Fail),
	Entry("is skipped if none is declared", 0, turn{promptTokens: 2000}, oracles.Skipped),
	Entry("is skipped near its end", 4096, turn{promptTokens: 3900}, oracles.Skipped),
	Entry("is skipped if the cap fills it", 4096, turn{promptTokens: 2000, request: object{"max_tokens": 2000}}, oracles.Skipped),
	Entry("fails with no count, if even the bytes fit", 4096, turn{prompt: strings.Repeat("a ", 1000)}, oracles.Fail),
	Entry("is skipped with no count, if they do not", 4096, turn{prompt: strings.Repeat("a ", 2000)}, oracles.Skipped),
)

var _ = Describe("A refusal", func() {
	sound := turn{content: "Four."}
	several := turn{prompt: "And 3+1?", request: object{"n": 3}, response: refusal("'n' must be 1")}
	server := func(turns ...turn) story {
		s := alone(turns...)
		s.reference = &history.Reference{Server: &history.ReferenceServer{}}
		return s
	}
	broken := func(message string) *history.Response {
		return &history.Response{Status: 500, Body: encode(object{"error": message})}
	}
	full := func(tokens int) story {
		return alone(sound, turn{prompt: "Long.", invalid: true, paddedTo: tokens, response: broken("CUDA out of memory")}).on(func(t *history.Target) { t.ContextLength = 1000 })
	}
	declaring := func(names ...string) func(*history.Target) {
		return func(t *history.Target) { t.Declared.Unsupported = names }
	}

	DescribeTable("is weighed by what is known",
		func(s story, verdict oracles.Verdict, summary string) {
			Expect(s.result("well-formed")).To(haveVerdict(verdict, summary))
		},
		Entry("nothing", alone(sound, several), oracles.Inconclusive, "--declare unsupported=n"),
		Entry("the field is declared", alone(sound, several).on(declaring("n")), oracles.Skipped, "n is declared unsupported"),
		Entry("its value is declared", alone(sound, several).on(declaring("n=3")), oracles.Skipped, "n=3 is declared unsupported"),
		Entry("another value is declared", alone(sound, several).on(declaring("n=2")), oracles.Inconclusive, "nothing explains"),
		Entry("the engine serves it", compared(sound, several), oracles.Fail, "that the reference serves"),
		Entry("a trusted server serves it", server(sound, several), oracles.Fail, "that the reference serves"),
		Entry("a trusted server refuses it too", server(sound, several.but(func(t *turn) { t.referenceTurn = &turn{reply: object{"error": "no"}} })), oracles.Skipped, "so does the reference"),
		Entry("it is optional", compared(several.but(optional)), oracles.Skipped, "optional step"),
		Entry("it is optional, and a 500 says so", alone(several.but(optional).getting(broken("Only one completion choice is allowed"))), oracles.Skipped, "optional step"),
		Entry("it is optional, and the server broke", alone(several.but(optional).getting(broken("CUDA out of memory"))), oracles.Fail, "out of memory"),
		Entry("the context has shrunk", alone(turn{content: "4", usage: counts(2000, 1)}, several.getting(refusal("maximum context length is 256 tokens"))), oracles.Fail, "served a prompt of 2000"),
		Entry("a prompt that nearly fills the context breaks the server", full(850), oracles.Fail, "out of memory"),
		Entry("one that cannot fit gets an error", full(1400), oracles.Pass, ""),
		Entry("it is optional, but a trusted server has it", server(several.but(optional)), oracles.Fail, "that the reference serves"),
	)

	DescribeTable("for length is held to the stated context",
		func(message string, reported, declared int, verdict oracles.Verdict, summary string) {
			long := turn{prompt: strings.Repeat("word ", 2000), promptTokens: 2000, response: refusal(message)}
			s := alone(sound, long).on(func(t *history.Target) { t.ContextLength, t.Declared.ContextLength = reported, declared })
			Expect(s.result("well-formed")).To(haveVerdict(verdict, summary))
		},
		Entry("vLLM's words", "This model's maximum context length is 1024 tokens. However, you requested 2040 tokens", 0, 0, oracles.Skipped, "a prompt this long"),
		Entry("the same, with room to spare", "This model's maximum context length is 8,192 tokens", 0, 0, oracles.Fail, "reported as 8192"),
		Entry("llama.cpp's", "request (2000 tokens) exceeds the available context size (512 tokens), try increasing it", 0, 0, oracles.Skipped, "a prompt this long"),
		Entry("SGLang's", "The input (2000 tokens) is longer than the model's context length (1024 tokens).", 0, 0, oracles.Skipped, "a prompt this long"),
		Entry("Anthropic's", "prompt is too long: 2000 tokens > 1024 maximum", 0, 0, oracles.Skipped, "a prompt this long"),
		Entry("no number anywhere", "prompt is too long", 0, 0, oracles.Inconclusive, "--declare context_length=N"),
		Entry("over the reported context", "prompt is too long", 1024, 0, oracles.Skipped, "a prompt this long"),
		Entry("within it", "prompt is too long", 8192, 0, oracles.Fail, "reported as 8192"),
		Entry("two contexts", "maximum context length is 1024 tokens", 8192, 0, oracles.Inconclusive, "--declare context_length=1024"),
		Entry("within the declared context", "maximum context length is 1024 tokens", 0, 8192, oracles.Fail, "declared as 8192"),
		Entry("no reason given, over the context", "Bad Request", 1024, 0, oracles.Skipped, "a prompt this long"),
		Entry("no reason given, within it", "Bad Request", 8192, 0, oracles.Inconclusive, "--declare context_length=N"),
	)
})

var _ = Describe("an optional request", func() {
	refused := turn{optional: true, prompt: "JSON", response: &history.Response{Status: 500, Body: []byte(`{"error": {"message": "no grammar is supported"}}`)}}
	served := turn{optional: true, prompt: "JSON", content: "{}"}
	twins("may be unsupported, but not once it has been served", "no-leak",
		func() story { return alone(turn{content: "4"}, refused) }, func() story { return alone(served, refused) }, "no grammar")

	It("does not leave a case to pass on its sentinels", func() {
		Expect(alone(turn{content: "4", sentinel: true}, refused).result("no-leak")).To(haveVerdict(oracles.Skipped, "no grammar"))
	})

	It("is owned up to, and skips a case that has no other", func() {
		Expect(alone(turn{content: "4"}, refused).result("no-leak").Notes).To(ConsistOf(ContainSubstring("does not support the optional step")))
		Expect(alone(refused).result("no-leak").Verdict).To(Equal(oracles.Skipped))
	})
})
