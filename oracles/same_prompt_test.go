package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("same-prompt", func() {
	const check = "same-prompt"
	counted := func(counts ...int) func() story {
		return func() story {
			return compared(times(len(counts), func(i int) turn {
				return turn{prompt: []string{"Hi", "It's", "a = b"}[i], promptTokens: 10 + i, usage: object{"prompt_tokens": counts[i]}}
			})...)
		}
	}
	twins("lets no one count be off", check, counted(10, 11, 12), counted(10, 12, 12), "differs from the model's")
	grown := func(count int) func() story {
		return told(turn{prompt: "Hi", usage: counts(10, 1)}, turn{prompt: "Hi, tell me a little about the river valley", usage: counts(count, 1)})
	}
	twins("wants more text to count for more, with no reference", check, grown(19), grown(10), "does not lengthen")
})

var _ = Describe("same-prompt, when every count is off alike,", func() {
	const check = "same-prompt"
	offBy := func(offset int, shift float32) func() story {
		return func() story {
			s := owls(6, func(int) []history.Position { return withLogprobsOff(shift, agreed("Owls")) })
			for i := range s.turns {
				s.turns[i].promptTokens, s.turns[i].usage, s.turns[i].logprobs = 10+i, counts(10+i+offset, 1), []object{entry("Owls", -0.5)}
			}
			return s
		}
	}
	twins("tells a way of counting from a doubled BOS by the logprobs", check, offBy(1, 0.03), offBy(1, 0.5), "off the reference's by +1 and the logprobs are off too")
	twins("and from a preamble", check, offBy(4, 0.03), offBy(45, 0.5), "by +45")
	concludes("does not pass a preamble that the model ignores", check, oracles.Inconclusive, "look for a preamble", offBy(26, 0.03))

	It("does not say that they are the reference's", func() {
		Expect(offBy(-1, 0)().result(check).Summary).To(Equal("every count is off the reference's by -1, but the logprobs of 6 replies are within noise"))
	})

	It("does not blame the prompt for what other weights do", func() {
		Expect(offBy(1, 0.5)().on(otherWeights).result(check)).To(haveVerdict(oracles.Inconclusive, "the prompt's ids"))
	})
})

var _ = DescribeTable("same-prompt with nothing to compare", func(tell func() story, verdict oracles.Verdict, summary string) {
	Expect(tell().result("same-prompt")).To(haveVerdict(verdict, summary))
},
	Entry("on a server with no counts", func() story { return compared(turn{}).on(func(t *history.Target) { t.Usage = false }) }, oracles.Skipped, "no token counts"),
	Entry("on a server that has stopped giving them", withReference(turn{}), oracles.Inconclusive, "though the server gives them"),
	Entry("but a request with an effort", withReference(turn{promptTokens: 9, usage: counts(9, 1), request: object{"reasoning_effort": "low"}}), oracles.Inconclusive, "add a request"),
)
