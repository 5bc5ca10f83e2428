package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("a declared compression threshold", func() {
	short := turn{content: "4", answer: "4", promptTokens: 30, usage: object{"prompt_tokens": 30}}
	long := turn{
		prompt: "Long", content: "No idea", answer: "river", reference: "river", replay: []history.Position{instead("No idea", "river", 9)},
		promptTokens: 3000, usage: object{"prompt_tokens": 300},
	}
	declaring := func(threshold int, turns ...turn) func() story {
		return func() story {
			return compared(turns...).on(func(t *history.Target) { t.Declared.CompressionThreshold = threshold })
		}
	}

	twins("excuses a lost needle above it only", "known-answer", declaring(2000, short, long), declaring(4000, short, long), "miss an answer")
	twins("excuses a shorter prompt above it only", "whole-prompt", declaring(2000, short, long), declaring(4000, short, long), "silently cut")

	It("skips whole-prompt when the prompts below it cannot be counted", func() {
		uncounted := turn{content: "4", usage: object{"prompt_tokens": 30}}
		Expect(declaring(2000, uncounted, long)().result("whole-prompt").Verdict).To(Equal(oracles.Skipped))
	})

	DescribeTable("skips a check that has no prompt below it", func(check string) {
		Expect(declaring(2000, long)().result(check)).To(And(HaveField("Verdict", oracles.Skipped), HaveField("Lacks", history.FeatureLongPrompts)))
	}, Entry(nil, "fidelity"), Entry(nil, "whole-prompt"), Entry(nil, "known-answer"))
})
