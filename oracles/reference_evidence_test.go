package oracles_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

// owls are distinct greedy prompts with the given replays.
func owls(n int, replay func(i int) []history.Position) story {
	return refereed(times(n, func(i int) turn {
		return turn{prompt: fmt.Sprint("Tell me about owl ", i), content: "Owls", finish: "length", replay: replay(i)}
	})...)
}

func owlTokens() []history.Position {
	return agreed("Owls", " hunt", " at", " night", ",", " and", " sleep", " by")
}

// withLogprobsOff gives each position a logprob of the server's that is so far below the reference's.
func withLogprobsOff(shift float32, positions []history.Position) []history.Position {
	for i, position := range positions {
		positions[i].Claims = []history.Claim{{Scored: position.Top[0], Claimed: position.Top[0].Logprob - shift}}
	}
	return positions
}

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
	twins("and from a preamble", check, offBy(45, 0.03), offBy(45, 0.5), "by +45")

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
	Entry("on a server with no counts", func() story { return refereed(turn{}).on(func(t *history.Target) { t.Usage = false }) }, oracles.Skipped, "no token counts"),
	Entry("on a server that has stopped giving them", withReference(turn{}), oracles.Inconclusive, "though the server gives them"),
	Entry("but a request with an effort", withReference(turn{promptTokens: 9, usage: counts(9, 1), request: object{"reasoning_effort": "low"}}), oracles.Inconclusive, "add a request"),
)

var _ = Describe("A pass of fits-distribution", func() {
	const check = "fits-distribution"
	sharp, blurred := []float64{0.7, 0.18, 0.1, 0.02}, []float64{0.45, 0.28, 0.2, 0.07}
	// sampling draws from one distribution, where the reference has sharp and its control another.
	sampling := func(drawn, control []float64) story {
		random := rand.New(rand.NewPCG(1, 0))
		return refereed(times(30, func(i int) turn {
			return turn{prompt: fmt.Sprint("Story ", i), content: "Once", request: object{"temperature": 1, "top_p": 1}, replay: times(40, func(int) (position history.Position) {
				left := random.Float64()
				for rank, chance := range sharp {
					position.Top = append(position.Top, history.Scored{Token: token(fmt.Sprint(rank)), Logprob: float32(math.Log(chance)), Control: float32(math.Log(control[rank]))})
					if left >= 0 {
						position.Emitted, left = position.Top[rank], left-drawn[rank]
					}
				}
				return position
			})}
		})...)
	}

	twins("looks at the tokens that are too rare to rank", check,
		func() story { return sampling(sharp, sharp) },
		func() story { return sampling([]float64{0.56, 0.144, 0.08, 0.216}, sharp) }, "are far behind the likeliest")

	twins("allows the blur that the control has too", check,
		func() story { return sampling(blurred, blurred) }, func() story { return sampling(blurred, sharp) }, "rarer tokens")

	It("does not leave out most of the replies", func() {
		s := sampling(sharp, sharp)
		s.turns = append(s.turns, slices.Repeat([]turn{{content: "?", request: s.turns[0].request}}, 11)...)
		Expect(s.result(check)).To(haveVerdict(oracles.Inconclusive, "11 of 41 replies could not be replayed"))
	})

	It("is no skip on other weights", func() {
		Expect(sampling(sharp, sharp).on(otherWeights).result(check)).To(haveVerdict(oracles.Inconclusive, "the server's own file"))
	})
})

var _ = Describe("A repeat across midnight", func() {
	// repeated sends a request at 23:59:50 in Kathmandu, and again so much later, when the server counts one more token.
	repeated := func(s story, later time.Duration, dated bool, check string) oracles.Verdict {
		s.target.Declared.BitDeterministic = true
		s.turns = times(2, func(i int) turn {
			return turn{content: "Hi", usage: counts(30+i, 1), promptTokens: 30 + map[bool]int{true: i}[dated], logprobs: []object{entry("Hi", -0.1*float64(1+i))}}
		})
		c := s.record(check)
		for i, sample := range c.Samples {
			sample.Replay = &history.Replay{Exchange: sample.Number, Complete: true, Positions: agreed("Hi")}
			sample.Dated, sample.Response.Started = dated, time.Date(2025, 3, 9, 18, 14, 50, 0, time.UTC).Add(time.Duration(i)*later)
		}
		results, _ := oracles.Judge(c, nil)
		return results[0].Verdict
	}
	for _, check := range []string{"usage", "deterministic"} {
		It("passes "+check+" if the template prints the date, or may do", func() {
			Expect(repeated(refereed(), 20*time.Second, true, check)).To(Equal(oracles.Pass))
			Expect(repeated(refereed(), 20*time.Second, false, check)).To(Equal(oracles.Fail))
			Expect(repeated(alone(), 20*time.Second, false, check)).To(Equal(oracles.Pass))
			Expect(repeated(alone(), 5*time.Second, false, check)).To(Equal(oracles.Fail))
		})
	}
})

var _ = DescribeTable("The likely cause of a failure of fidelity", func(low, high, cache, weights history.Suspect, summary string) {
	low.Name, high.Name = "too low a base", "too high a base"
	cache.Name, cache.Declare, weights.Name, weights.Declare = "a small cache", "kv_cache=q4_0", "small weights", "quantization=int4"
	suspects := []history.Suspect{low, high, cache, weights}
	c := owls(4, func(int) []history.Position { return nil }).record("fidelity")
	for _, s := range c.Samples {
		s.Replay = &history.Replay{Exchange: s.Number, Complete: true, Positions: withLogprobsOff(0.5, owlTokens()), MoreSuspects: true}
	}
	results, needs := oracles.Judge(c, nil)
	for ; needs.FromReference(); results, needs = oracles.Judge(c, nil) {
		Expect(needs.Replays).To(HaveLen(3))
		for _, number := range needs.Replays {
			replay := c.Sample(number).Replay
			replay.Suspects = suspects[:len(replay.Suspects)+1]
			replay.MoreSuspects = len(replay.Suspects) < len(suspects)
		}
	}
	Expect(results[0]).To(haveVerdict(oracles.Fail, summary))
},
	Entry("is the rounding that moves the logprobs in the same way", like(-0.1, 2), like(0.4, 2), like(0, 1.4), like(0.99, 1), "just as with small weights; if that is meant, pass --declare quantization=int4"),
	Entry("or else as far", like(-0.1, 1), like(0.2, 1), like(0.3, 1), like(0.1, 0.4), "noise of a small cache (--declare kv_cache=q4_0), the likely cause"),
	Entry("is a RoPE base, though rounding goes as far", like(0.8, 0.3), like(-0.7, 0.4), like(0, 1), like(0, 1), "too low a base"),
	Entry("is no rounding that leaves a token wrong, or falls short", like(0, 1), like(0, 1), history.Suspect{Size: 1, Stray: true}, like(0, 1.6), "the logprobs are off"),
)

func like(likeness, size float64) history.Suspect {
	return history.Suspect{Likeness: likeness, Size: size}
}
