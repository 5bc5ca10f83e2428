package oracles_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("deterministic", func() {
	says := func(texts ...string) story {
		return alone(times(len(texts), func(i int) turn { return turn{content: texts[i]} })...)
	}

	twins("fails a repeat that turns into stray Cyrillic, from text alone", "deterministic",
		func() story { return says("It is four.", "It is four.") },
		func() story { return says("It is four.", "It is четыре лет.") }, "changed on a repeat")

	twins("fails a repeat with a mangled marker", "deterministic",
		func() story { return says("Four.", "Four.\n") },
		func() story { return says("Four.", "Four.<|im_end?|>") }, "changed on a repeat")

	twins("allows a cold and a warm wording of the right answer, but not three in a row", "deterministic",
		func() story {
			return alone(turn{answer: "4", content: "It is 4."}, turn{answer: "4", content: "4."}, turn{answer: "4", content: "4."})
		},
		func() story {
			return alone(turn{answer: "4", content: "It is 4."}, turn{answer: "4", content: "4."}, turn{answer: "4", content: "So 4."})
		},
		"changed on a repeat")

	byReference := func(margin float32) story {
		return refereed(
			turn{content: "It is four", replay: agreed("It", " is", " four")},
			turn{content: "It is 4", replay: append(agreed("It", " is"), instead(" 4", " four", margin))})
	}
	twins("has the reference weigh the token where the replies part", "deterministic",
		func() story { return byReference(0.1) }, func() story { return byReference(1) }, "more than a near tie")

	twins("fails a repeat whose text has lost what its right tokens spell", "deterministic",
		func() story { return byReference(0.1) },
		func() story {
			s := byReference(0.1)
			s.turns[1].garbled = true
			return s
		}, "changed on a repeat")

	It("names the first reply when that is the damaged one", func() {
		s := byReference(1)
		slices.Reverse(s.turns)
		Expect(factsOf(s.result("deterministic"))).To(ContainSubstring("at fault: the first reply"))
	})

	It("passes a near tie with a note", func() {
		Expect(byReference(0.1).result("deterministic").Notes).To(ConsistOf(ContainSubstring("near ties")))
	})

	It("asks nothing of the reference while the replies agree and are right", func() {
		right := turn{answer: "four", content: "Four."}
		_, needs := oracles.Judge(refereed(right, right).record("deterministic"), nil)
		Expect(needs).To(BeZero())
	})

	byLogprobs := func(four, digit float64) story {
		return alone(
			turn{content: "four", logprobs: []object{entry("four", -0.7, "four", -0.7, "4", -0.8)}},
			turn{content: "4", logprobs: []object{entry("4", digit, "four", four, "4", digit)}})
	}
	twins("goes by the server's logprobs when there is no reference", "deterministic",
		func() story { return byLogprobs(-0.85, -0.7) }, func() story { return byLogprobs(-4, -0.1) }, "more than a near tie")

	twins("fails a server that samples although its logprobs stand still", "deterministic",
		func() story { return byLogprobs(-0.7, -0.8) }, func() story { return byLogprobs(-0.2, -1.9) }, "more than a near tie")

	afterMarkup := func(four, digit float64) story {
		s := byLogprobs(four, digit)
		s.turns[0].logprobs = slices.Insert(s.turns[0].logprobs, 0, entry("</think>", 0, "</think>", 0, "So", -12))
		return s
	}
	twins("lines logprobs up by the text, since only one side may have entries for markup", "deterministic",
		func() story { return afterMarkup(-0.85, -0.7) }, func() story { return afterMarkup(-4, -0.1) }, "more than a near tie")

	endingEarly := func(runnerUp float64) story {
		first := entry("Four", -0.1, "Four", -0.1, "4", -3)
		return alone(
			turn{content: "Four apples", logprobs: []object{first, entry(" apples", -0.5, " apples", -0.5, "", runnerUp)}},
			turn{content: "Four", logprobs: []object{first}})
	}
	twins("fails a repeat that ends where the first reply was sure to go on", "deterministic",
		func() story { return endingEarly(-1) }, func() story { return endingEarly(-5) }, "more than a near tie")

	It("does not go by logprobs that are not those of the text", func() {
		s := byLogprobs(-4, -0.1)
		s.turns[1].content = "IV"
		Expect(s.result("deterministic").Verdict).To(Equal(oracles.Inconclusive))
	})

	It("does not take a right answer with a long tail for a harmless flip", func() {
		repeatedAs := func(content string) oracles.Verdict {
			return alone(turn{answer: "4", content: "It is 4."}, turn{answer: "4", content: content}).result("deterministic").Verdict
		}
		Expect(repeatedAs("It is 4, of course.")).To(Equal(oracles.Pass))
		Expect(repeatedAs("It is 4 lamp under of went the river by stone and also green")).To(Equal(oracles.Inconclusive))
	})

	It("cannot settle two sound texts with no other evidence", func() {
		Expect(says("Owls hunt.", "Owls sleep.").result("deterministic")).To(haveVerdict(oracles.Inconclusive, "--weights or logprobs would"))
	})

	It("fails repeats that keep losing the right answer, once there are enough of them", func() {
		losing := func(n int) story {
			return alone(times(2*n, func(i int) turn {
				return turn{prompt: fmt.Sprint("Question ", i/2), answer: "4", content: []string{"4", "7"}[i%2]}
			})...)
		}
		result, needs := losing(2).judged("deterministic")
		Expect(result.Verdict).To(Equal(oracles.Inconclusive))
		Expect(needs.Round).To(BeTrue())
		Expect(losing(8).result("deterministic")).To(haveVerdict(oracles.Fail, "8 of 8 greedy requests lost the right answer"))
	})

	It("compares across the streaming modes", func() {
		s := says("Four.", "Четыре.")
		s.turns[1].request = object{"stream": true}
		Expect(s.result("deterministic").Verdict).To(Equal(oracles.Fail))
	})

	DescribeTable("is no pass when nothing was repeated",
		func(first, second object) {
			s := alone(turn{content: "Four.", request: first}, turn{content: "Four.", request: second})
			Expect(s.result("deterministic")).To(haveVerdict(oracles.Inconclusive, "sent twice"))
		},
		Entry("sampled requests", object{"temperature": 1}, object{"temperature": 1}),
		Entry("different caps", object{"max_tokens": 5}, object{"max_tokens": 6}),
		Entry("different models", object{"model": "a"}, object{"model": "b"}),
	)
})
