package oracles_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/oracles/internal/verdicts"
)

func owlTokens() []history.Position {
	return agreed("Owls", " hunt", " at", " night", ",", " and", " sleep", " by")
}

var _ = Describe("fidelity", func() {
	sound := func() []history.Position {
		return agreed("Owls", " hunt", " at", " night", ",", " and", " sleep", " by")
	}
	// flipped has " day" where the reference prefers " light" by the margin.
	flipped := func(margin float32) []history.Position { return append(sound(), instead(" day", " light", margin)) }
	prompts := func(n int, replay func(i int) []history.Position) story {
		return compared(times(n, func(i int) turn {
			return turn{prompt: fmt.Sprint("Tell me about owl ", i), content: "Owls hunt", finish: "length", replay: replay(i)}
		})...)
	}
	every := func(replay []history.Position) func(int) []history.Position {
		return func(int) []history.Position { return replay }
	}
	claiming := func(shift float32, positions []history.Position) []history.Position {
		for i, position := range positions {
			positions[i].Claims = []history.Claim{{Scored: position.Top[0], Claimed: position.Top[0].Logprob - shift}}
		}
		return positions
	}

	twins("tells a near tie from a wrong token", "fidelity",
		func() story { return prompts(16, every(flipped(0.12))) },
		func() story { return prompts(16, every(flipped(0.2))) }, "4 of 4 prompts stray")

	twins("tells logprobs within rounding from logprobs beyond it, though every token is right", "fidelity",
		func() story { return prompts(16, every(claiming(0.06, sound()))) },
		func() story { return prompts(16, every(claiming(0.09, sound()))) }, "look at the forward pass")

	twins("counts the end of a reply as a token", "fidelity",
		func() story { return prompts(16, every(append(sound(), instead(endOfTurn, endOfTurn, 0)))) },
		func() story { return prompts(16, every(append(sound(), instead(endOfTurn, " day", 3)))) }, "stray")

	twins("never fails on one large margin, but does on a third of the prompts", "fidelity",
		func() story {
			return prompts(30, func(i int) []history.Position {
				return map[bool][]history.Position{true: flipped(20), false: sound()}[i == 0]
			})
		},
		func() story {
			return prompts(30, func(i int) []history.Position {
				return map[bool][]history.Position{true: flipped(1), false: sound()}[i%3 == 0]
			})
		}, "6 of 16 prompts")

	It("fails text that is not what the right tokens spell, and blames the detokenizer", func() {
		s := prompts(16, every(sound()))
		Expect(s.result("fidelity").Verdict).To(Equal(oracles.Pass))
		for i := range s.turns {
			s.turns[i].garbled = true
		}
		result := s.result("fidelity")
		Expect(result).To(haveVerdict(oracles.Fail, "look at the tokenizer or the parser"))
		Expect(factsOf(result)).To(ContainSubstring(`its tokens spell: "Owls hunt at night, and sleep by"`))
	})

	It("is no pass when over a quarter of the replies could not be scored", func() {
		losing := func(lost int) story {
			return prompts(18+lost, func(i int) []history.Position { return map[bool][]history.Position{true: sound()}[i >= lost] })
		}
		Expect(losing(6).result("fidelity")).To(And(HaveField("Verdict", oracles.Pass), HaveField("Notes", ContainElement(HavePrefix("6 replies not scored")))))
		Expect(losing(7).result("fidelity")).To(haveVerdict(oracles.Inconclusive, "7 of 25 replies could not be scored"))
	})

	It("shows the prompt, the first bad token and what the reference expected", func() {
		result := prompts(4, every(append(flipped(2.5), instead("!", ".", 9)))).result("fidelity")
		Expect(result.Basis).To(Equal(verdicts.OnReference))
		Expect(factsOf(result)).To(Equal(`prompt: user: "Tell me about owl 0"
reply: "Owls hunt", finish length
first bad token: " day" at position 9, after "Owls hunt at night, and sleep by" (logprob -3.00)
expected: " light" (logprob -0.50), ahead by 50 times the rounding noise`))
	})

	It("blames the sampler for wrong tokens with right logprobs", func() {
		Expect(prompts(4, every(claiming(0, flipped(1)))).result("fidelity")).To(haveVerdict(oracles.Fail, "look at the sampler"))
	})

	It("blames the template when the prompts differ in length", func() {
		s := prompts(4, every(claiming(0.5, flipped(1))))
		for i := range s.turns {
			s.turns[i].usage = object{"prompt_tokens": 10, "completion_tokens": 40}
		}
		result := s.result("fidelity")
		Expect(result).To(haveVerdict(oracles.Fail, "look at the chat template"))
		Expect(factsOf(result)).To(ContainSubstring("the server counts 10, the reference 31"))
	})

	It("asks for more prompts until the test is settled, and says what a pass rules out", func() {
		result, needs := prompts(15, every(sound())).judged("fidelity")
		Expect(result).To(haveVerdict(oracles.Inconclusive, "at least 16"))
		Expect(needs.Round).To(BeTrue())

		result, needs = prompts(16, every(sound())).judged("fidelity")
		Expect(result.Notes).To(ConsistOf(ContainSubstring("a fault that shows in 30% of such prompts")))
		Expect(needs.Round).To(BeFalse())
	})

	It("allows another server more than the control, says so, and does not if the target is bit-deterministic", func() {
		against := func() story {
			exact := claiming(0.03, sound())
			for _, position := range exact {
				for i := range position.Top {
					position.Top[i].Control = position.Top[i].Logprob
				}
				position.Claims[0].Scored = position.Top[0]
			}
			return prompts(16, every(exact)).againstBaseline()
		}
		Expect(against().result("fidelity")).To(And(HaveField("Verdict", oracles.Pass),
			HaveField("Notes", ContainElement(ContainSubstring("by under 0.3 nats and the probabilities by under 4%")))))
		Expect(against().on(func(t *history.Target) { t.Declared.BitDeterministic = true }).result("fidelity")).To(haveVerdict(oracles.Fail, "stray"))
	})

	It("wants more proof when a scenario has more cases", func() {
		s := prompts(4, every(flipped(1)))
		s.siblings = 6
		Expect(s.result("fidelity").Verdict).To(Equal(oracles.Inconclusive))
	})

	It("gains nothing from a repeated prompt", func() {
		one := prompts(1, every(flipped(5))).turns
		Expect(compared(slices.Repeat(one, 20)...).result("fidelity")).To(haveVerdict(oracles.Inconclusive, "1 of 1 prompt"))
	})

	It("does not fail a server on other weights for distance alone", func() {
		Expect(prompts(4, every(flipped(1))).on(otherWeights).result("fidelity")).To(haveVerdict(oracles.Inconclusive, "other weights (Q4_0)"))
	})

	It("is skipped without a reference", func() {
		result := alone(turn{content: "Four."}).result("fidelity")
		Expect(result).To(haveVerdict(oracles.Skipped, "pass --weights"))
		Expect(result.Lacks).To(Equal(history.FeatureReference))
	})

	DescribeTable("does not hold a request to greedy tokens when it asked for something else",
		func(request object) {
			s := prompts(16, every(flipped(5)))
			for i := range s.turns {
				s.turns[i].request = request
			}
			result, needs := s.judged("fidelity")
			Expect(result).To(haveVerdict(oracles.Inconclusive, "needs temperature 0"))
			Expect(needs.Round).To(BeFalse())
		},
		Entry("sampling", object{"temperature": 0.7}),
		Entry("a penalty", object{"frequency_penalty": 0.5}),
		Entry("a grammar", object{"response_format": object{"type": "json_object"}}),
	)

	Describe("from text alone", func() {
		fromText := func(replay ...history.Position) story {
			s := prompts(16, every(append(sound(), replay...)))
			for i := range s.turns {
				s.turns[i].fromText = true
			}
			return s
		}
		twins("leaves out a word that the model may have spelled in other pieces", "fidelity",
			func() story { return fromText(instead(" unbelievable", " un", 4), instead(" luck", " odds", 4)) },
			func() story { return fromText(instead(" unbelievable", " in", 4)) }, "stray")

		twins("leaves out an ending that the server may have trimmed", "fidelity",
			func() story { return fromText(instead(endOfTurn, "\n\n", 4)) },
			func() story { return fromText(instead(endOfTurn, " and", 4)) }, "stray")

		twins("leaves out markup that the server may have swallowed", "fidelity",
			func() story { return fromText(instead(" day", "<file_sep>", 4)) },
			func() story { return fromText(instead(" day", endOfTurn, 4)) }, "stray")

		It("is no pass when doubt leaves almost nothing to score", func() {
			s := fromText()
			for i := range s.turns {
				s.turns[i].replay[2] = instead(" at", " a", 4)
			}
			Expect(s.result("fidelity")).To(haveVerdict(oracles.Inconclusive, "nearly every token in doubt"))
		})

		It("counts what it left out", func() {
			result := fromText(instead(" unbelievable", " un", 4), instead(" luck", " odds", 4)).result("fidelity")
			Expect(result.Notes).To(ContainElement(HavePrefix("32 positions left out")))
		})

		It("does not excuse the same spelling when the server named the token", func() {
			Expect(prompts(4, every(append(sound(), instead(" unbelievable", " un", 4)))).result("fidelity").Verdict).To(Equal(oracles.Fail))
		})
	})
})

var _ = Describe("A pass of fidelity", func() {
	oneToken := func(n int, shift float32) story {
		return owls(n, func(int) []history.Position { return withLogprobsOff(shift, agreed("Owls")) })
	}

	It("takes more than sixteen tokens", func() {
		result, needs := oneToken(16, 0).judged("fidelity")
		Expect(result).To(And(HaveField("Verdict", oracles.Inconclusive), HaveField("Notes", ContainElement(ContainSubstring("short replies count as one")))))
		Expect(needs.Round).To(BeTrue())
	})

	twins("weighs the logprobs of short replies together", "fidelity",
		func() story { return oneToken(128, 0.03) }, func() story { return oneToken(128, 0.5) }, "32 of 32 prompts stray")

	wrongFrom := func(first int) func() story {
		return func() story {
			return owls(40, func(i int) []history.Position {
				return append(owlTokens(), instead(" day", map[bool]string{true: " light", false: " day"}[i >= first], map[bool]float32{true: 2}[i >= first]))
			})
		}
	}
	twins("covers the replies that came after the first sixteen", "fidelity", wrongFrom(39), wrongFrom(20), "prompts stray")

	It("is not had by trying each reply on another date", func() {
		c := owls(16, func(int) []history.Position { return nil }).record("fidelity")
		redate := func(every int) oracles.Result {
			for i, s := range c.Samples {
				s.Replay = &history.Replay{Exchange: s.Number, Complete: true, Positions: owlTokens(), Redated: i%every == 0}
			}
			results, _ := oracles.Judge(c, nil)
			return results[0]
		}
		Expect(redate(16)).To(haveVerdict(oracles.Inconclusive, "1 of 16 prompts stray"))
		Expect(redate(2).Verdict).To(Equal(oracles.Fail))
		Expect(factsOf(redate(2))).To(ContainSubstring("another date"))
	})
})
