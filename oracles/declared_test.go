package oracles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("a target that is declared bit-deterministic", func() {
	exact := func(t *history.Target) { t.Declared.BitDeterministic = true }
	four := func(logprob, rival float64) turn {
		return turn{content: "four", logprobs: []object{entry("four", logprob, "four", logprob, "4", rival)}}
	}
	streamed := func(content string, logprobs ...object) turn {
		chunk := object{"choices": []object{{"delta": object{"content": content}, "finish_reason": "stop", "logprobs": object{"content": logprobs}}}}
		body := "data: " + string(encode(chunk)) + "\n\n"
		return turn{request: object{"stream": true}, response: &history.Response{Status: 200, ContentType: "text/event-stream", Body: history.Bytes(body)}}
	}

	DescribeTable("fails on what passes for any other",
		func(turns func() []turn, fact string) {
			Expect(alone(turns()...).result("deterministic").Verdict).To(Equal(oracles.Pass))
			result := alone(turns()...).on(exact).result("deterministic")
			Expect(result).To(haveVerdict(oracles.Fail, "declared bit-deterministic"))
			Expect(factsOf(result)).To(ContainSubstring(fact))
		},
		Entry("a near tie", func() []turn {
			return []turn{four(-0.7, -0.8), {content: "4", logprobs: []object{entry("4", -0.7, "4", -0.7, "four", -0.75)}}}
		}, "they part: at the start"),
		Entry("the last digit of a logprob", func() []turn { return []turn{four(-0.7, -0.8), four(-0.7000001, -0.8)} }, "from -0.7 to -0.7000001"),
		Entry("a rival's logprob", func() []turn { return []turn{four(-0.7, -0.8), four(-0.7, -0.9)} }, "from -0.8 to -0.9"),
		Entry("a logprob in the other mode", func() []turn { return []turn{four(-0.7, -0.8), streamed("four", four(-0.6, -0.8).logprobs...)} }, "to -0.6"),
		Entry("white space", func() []turn { return []turn{{content: "four"}, {content: "four\n"}} }, "white space"),
		Entry("white space between two streams", func() []turn { return []turn{{content: "four"}, streamed("four"), streamed("four ")} }, "white space"),
		Entry("the finish reason", func() []turn { return []turn{{content: "four"}, {content: "four", finish: "length"}} }, "finish reason"),
		Entry("other tokens for the same text", func() []turn {
			return []turn{four(-0.7, -0.8), {content: "four", logprobs: []object{entry("fo", -1), entry("ur", -1)}}}
		}, "tokens that spell"),
	)

	DescribeTable("passes on what is only reported differently",
		func(turns func() []turn) {
			Expect(alone(turns()...).on(exact).result("deterministic")).To(haveVerdict(oracles.Pass, "identical"))
		},
		Entry("nothing", func() []turn {
			return []turn{four(-0.7, -0.8), four(-0.7, -0.8), streamed("four", four(-0.7, -0.8).logprobs...)}
		}),
		Entry("a stream's trimming", func() []turn { return []turn{{content: "four\n"}, streamed("four")} }),
		Entry("a stream without the entries of markup", func() []turn {
			return []turn{{content: "four", logprobs: []object{entry("</think>", -0.1), entry("four", -0.7)}}, streamed("four", entry("four", -0.7))}
		}),
		Entry("a placeholder for a drafted token", func() []turn {
			return []turn{four(-0.7, -0.8), {content: "four", logprobs: []object{entry("four", 0)}}}
		}),
	)
})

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
