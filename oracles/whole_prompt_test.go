package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("whole-prompt", func() {
	const check = "whole-prompt"
	counting := func(ours, theirs, cached int) func() story {
		usage := object{"prompt_tokens": theirs, "completion_tokens": 2, "prompt_tokens_details": object{"cached_tokens": cached}}
		return func() story { return alone(turn{content: "4", promptTokens: ours, usage: usage}) }
	}

	twins("tells another template from a cut", check, counting(6400, 6350, 0), counting(6400, 4096, 0), "keeping 4096 of about 6400")
	twins("allows a short prompt to lose a default system message", check, counting(31, 10, 0), counting(310, 100, 0), "silently cut")
	twins("allows cached tokens to be counted apart", check, counting(2000, 20, 1980), counting(2000, 20, 0), "silently cut")

	It("is no pass without both counts", func() {
		uncounted := alone(turn{content: "4", promptTokens: 400})
		Expect(uncounted.result(check).Verdict).To(Equal(oracles.Inconclusive))
		Expect(uncounted.on(func(t *history.Target) { t.Usage = false }).result(check)).To(haveVerdict(oracles.Skipped, "no token counts"))
		Expect(counting(0, 400, 0)().result(check)).To(haveVerdict(oracles.Skipped, "no tokenizer"))
	})
})
