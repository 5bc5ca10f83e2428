package oracles_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("fits-distribution", func() {
	const check = "fits-distribution"
	chances := []float64{0.4, 0.25, 0.15, 0.1, 0.06, 0.025, 0.015}
	// sampling draws replies of 40 tokens from the likeliest few, at a temperature.
	sampling := func(seed uint64, replies, few int, temperature float64) story {
		random := rand.New(rand.NewPCG(seed, 0))
		return compared(times(replies, func(i int) turn {
			return turn{prompt: fmt.Sprint("Story ", i), content: "Once", request: object{"temperature": 1, "top_p": 1}, replay: times(40, func(int) history.Position {
				var position history.Position
				best := math.Inf(-1)
				for rank, chance := range chances {
					scored := history.Scored{Token: token(fmt.Sprint(rank)), Logprob: float32(math.Log(chance)), Control: float32(math.Log(chance))}
					position.Top = append(position.Top, scored)
					if score := math.Log(chance)/temperature - math.Log(random.ExpFloat64()); rank < few && score > best {
						best, position.Emitted = score, scored
					}
				}
				return position
			})}
		})...)
	}
	DescribeTable("over 20 seeds", func(few int, temperature float64, verdict oracles.Verdict, summary string) {
		for seed := range uint64(20) {
			Expect(sampling(seed, 30, few, temperature).result(check)).To(haveVerdict(verdict, summary))
		}
	},
		Entry("passes a sound sampler", 7, 1.0, oracles.Pass, "fit"),
		Entry("passes one whose defaults cut the tail", 5, 1.0, oracles.Pass, "fit"),
		Entry("fails a lower temperature", 7, 0.6, oracles.Fail, "likelier"),
		Entry("fails a higher one", 7, 2.0, oracles.Fail, "rarer"),
	)
	It("asks for more while it cannot tell", func() {
		result, needs := sampling(1, 1, 7, 1).judged(check)
		Expect(result.Verdict).To(Equal(oracles.Inconclusive))
		Expect(needs.Round).To(BeTrue())
	})
})

var _ = Describe("A pass of fits-distribution", func() {
	const check = "fits-distribution"
	sharp, blurred := []float64{0.7, 0.18, 0.1, 0.02}, []float64{0.45, 0.28, 0.2, 0.07}
	// sampling draws from one distribution, where the reference has sharp and its control another.
	sampling := func(drawn, control []float64) story {
		random := rand.New(rand.NewPCG(1, 0))
		return compared(times(30, func(i int) turn {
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
