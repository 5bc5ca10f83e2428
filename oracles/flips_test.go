package oracles_test

import (
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

func (s story) withExperts() story {
	s.reference.Experts = true
	return s
}

// The sizes are those of llama.cpp on tiny models that use two experts: a noise of 0.05, jumps to 3, and strays of up to 6 nats.
var _ = Describe("A flipped expert", func() {
	jump := func() history.Position {
		position := instead(" dusk", " dusk", 0)
		for i, token := range position.Top {
			position.Top[i].Control = token.Logprob + 60*(token.Control-token.Logprob)
		}
		return position
	}
	reply := func(odd ...history.Position) []history.Position {
		return append(slices.Concat(owlTokens(), owlTokens(), owlTokens(), owlTokens(), owlTokens())[len(odd):], odd...)
	}
	stray := func(margin float32) history.Position { return instead(" day", " light", margin) }
	everyReply := func(odd ...history.Position) story {
		return owls(16, func(int) []history.Position { return reply(odd...) })
	}

	Describe("in fidelity", func() {
		twins("is allowed as often as the control jumps", "fidelity",
			func() story { return everyReply(jump(), stray(6)).withExperts() },
			func() story { return everyReply(jump(), stray(6), stray(6)).withExperts() }, "stray from the reference")

		twins("is not allowed in a dense model, however its control jumps", "fidelity",
			func() story { return everyReply(jump(), stray(6)).withExperts() },
			func() story { return everyReply(jump(), stray(6)) }, "4 of 4 prompts stray")

		twins("goes only a few times as far as the control's", "fidelity",
			func() story { return everyReply(jump(), stray(8)).withExperts() },
			func() story { return everyReply(jump(), stray(10)).withExperts() }, "4 of 4 prompts stray")

		claimed := func(day, light float32) history.Position {
			position := stray(2)
			position.Claims = []history.Claim{{Scored: position.Top[0], Claimed: light}, {Scored: position.Emitted, Claimed: day}}
			return position
		}
		twins("does not make a server pass over its own best token", "fidelity",
			func() story { return everyReply(jump(), claimed(-0.5, -2.5)).withExperts() },
			func() story { return everyReply(jump(), claimed(-2.5, -0.5)).withExperts() }, "look at the sampler")

		twins("moves the logprobs of a position, and not those of a reply", "fidelity",
			func() story {
				return owls(16, func(int) []history.Position {
					positions := withLogprobsOff(0.05, reply())
					withLogprobsOff(9, positions[:1])
					return positions
				}).withExperts()
			},
			func() story {
				return owls(16, func(int) []history.Position { return withLogprobsOff(0.09, reply()) }).withExperts()
			}, "look at the forward pass")

		twins("is allowed against a baseline whose own repeats jump", "fidelity",
			func() story { return everyReply(jump(), stray(6)).againstBaseline() },
			func() story { return everyReply(stray(6)).againstBaseline() }, "4 of 4 prompts stray")

		It("is not allowed to a server that is declared bit-deterministic", func() {
			s := everyReply(jump(), stray(6)).againstBaseline().on(func(t *history.Target) { t.Declared.BitDeterministic = true })
			Expect(s.result("fidelity").Verdict).To(Equal(oracles.Fail))
		})

		It("is noted", func() {
			Expect(everyReply(jump(), stray(6)).withExperts().result("fidelity").Notes).To(ContainElement(HavePrefix("16 stray tokens put down to a near tie between experts")))
		})
	})

	Describe("in a check that one token decides", func() {
		repeat := func(prompt string, first, second []history.Position) []turn {
			return []turn{{prompt: prompt, content: "Owls by light", replay: first}, {prompt: prompt, content: "Owls by day", replay: second}}
		}
		parting := func(prompt string, margin float32) []turn {
			return repeat(prompt, reply(agreed(" light")...), reply(stray(margin)))
		}
		twins("is allowed once, though the control has none", "deterministic",
			func() story { return compared(parting("Owls?", 2)...).withExperts() },
			func() story { return compared(append(parting("Owls?", 2), parting("Bats?", 2)...)...).withExperts() }, "more than a near tie")

		twins("is then within 3 nats", "deterministic",
			func() story { return compared(parting("Owls?", 2.9)...).withExperts() },
			func() story { return compared(parting("Owls?", 3.1)...).withExperts() }, "more than a near tie")

		twins("counts once if a repeat has it again", "deterministic",
			func() story {
				turns := parting("Owls?", 2)
				return compared(append(turns, turn{prompt: "Owls?", content: "Owls by day.", replay: append(reply(stray(2)), agreed(".")...)})...).withExperts()
			},
			func() story { return compared(parting("Owls?", 2)...) }, "more than a near tie")

		twins("does not cover a reply that has all the strays of its case", "deterministic",
			func() story {
				return compared(repeat("Owls?", slices.Repeat(reply(jump()), 8), append(reply(stray(2)), slices.Repeat(reply(), 7)...))...).withExperts()
			},
			func() story {
				return compared(repeat("Owls?", slices.Repeat(reply(jump()), 8), slices.Repeat([]history.Position{stray(2)}, 8))...).withExperts()
			}, "more than a near tie")

		ending := func(prompt string, margin float32) turn {
			return turn{prompt: prompt, content: "Owls hunt", replay: reply(instead(endOfTurn, " river", margin))}
		}
		twins("may end one reply too soon", "stops-at-eos",
			func() story { return compared(ending("Owls?", 2), ending("Bats?", 0.1)).withExperts() },
			func() story { return compared(ending("Owls?", 2), ending("Bats?", 2)).withExperts() }, "stopped before the end")
	})
})
