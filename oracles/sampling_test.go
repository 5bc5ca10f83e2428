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

var _ = Describe("sampler-settings", func() {
	const check = "sampler-settings"
	// prompts sends each of 8 prompts twice as a greedy request, and then with settings. say gives the reply to those.
	prompts := func(say func(prompt, nth int) string, settings ...object) func() story {
		return told(slices.Concat(times(8, func(i int) []turn {
			greedy := turn{prompt: fmt.Sprint("Story ", i), content: "Once"}
			return append([]turn{greedy, greedy}, times(len(settings), func(nth int) turn {
				return turn{prompt: greedy.prompt, content: say(i, nth), request: settings[nth]}
			})...)
		})...)...)
	}
	same, other := func(int, int) string { return "Once" }, func(int, int) string { return "Long ago" }
	for _, filter := range []object{{"top_k": 1}, {"top_p": 1e-5}, {"min_p": 1}} {
		hot := merged(object{"temperature": 1.5}, filter)
		twins(fmt.Sprint("wants the greedy reply, near ties aside, from ", filter), check,
			prompts(func(i, nth int) string { return []string{"Once", "Once", "Twice", "Long ago"}[max(i%3, 3*nth)] }, hot, object{"temperature": 1.5}),
			prompts(other, hot), "does not give the greedy reply")
		It(fmt.Sprint("does not pass a server that may never sample on ", filter), func() {
			Expect(prompts(same, hot)().result(check)).To(haveVerdict(oracles.Inconclusive, "samples at all"))
		})
	}
	for name, setting := range map[string]object{
		"the temperature": {"temperature": 1}, "logit_bias": {"logit_bias": object{"7": -100}}, "frequency_penalty": {"frequency_penalty": 2},
	} {
		twins("wants some reply changed by "+name, check,
			prompts(func(i, _ int) string { return []string{"Once", "Twice"}[i%2] }, setting), prompts(same, setting), name+" is ignored")
	}
	seed := func(n int) object { return object{"temperature": 1, "seed": n} }
	twins("lets a seed's first reply differ, but not its later ones", check,
		prompts(func(_, nth int) string { return fmt.Sprint(min(nth, 1)) }, seed(1), seed(1), seed(1)),
		prompts(func(_, nth int) string { return fmt.Sprint(nth) }, seed(1), seed(1), seed(1)), "the same seed gives another reply")
	twins("wants seeds to differ", check,
		prompts(func(_, nth int) string { return fmt.Sprint(nth / 2) }, seed(1), seed(1), seed(2), seed(2)),
		prompts(other, seed(1), seed(1), seed(2), seed(2)), "a change of seed changes nothing")

	It("does not blame the server for a prompt that leaves no choice", func() {
		sure := prompts(same, object{"temperature": 1})()
		for i := range sure.turns {
			sure.turns[i].logprobs = []object{entry("Once", -0.01)}
		}
		Expect(sure.result(check).Verdict).To(Equal(oracles.Skipped))
	})

	It("is skipped when no request has a setting, as when there was no token to ban", func() {
		Expect(refereed(turn{sentinel: true, reasoning: "Hm.", content: "Once"}).result(check)).To(haveVerdict(oracles.Skipped, "a ban needs the id"))
		Expect(alone(turn{content: "Once"}).result(check)).To(haveVerdict(oracles.Inconclusive, "no request has a setting"))
	})

	It("does not credit a setting with a change that greedy repeats show as often", func() {
		drifting := prompts(func(i, _ int) string { return []string{"Twice", "Once"}[min(i, 1)] }, object{"frequency_penalty": 2})()
		Expect(drifting.result(check).Verdict).To(Equal(oracles.Pass))
		drifting.turns[3].content = "Twice"
		Expect(drifting.result(check).Verdict).To(Equal(oracles.Inconclusive))
	})

	It("fails a banned token at once", func() {
		banned := turn{content: "Long", request: object{"logit_bias": object{"7": -100}}, logprobs: []object{merged(entry("Long", -1), object{"id": 7})}}
		Expect(alone(turn{content: "Once"}, banned).result(check)).To(haveVerdict(oracles.Fail, "a banned token"))
	})
})

var _ = Describe("fits-distribution", func() {
	const check = "fits-distribution"
	chances := []float64{0.4, 0.25, 0.15, 0.1, 0.06, 0.025, 0.015}
	// sampling draws replies of 40 tokens from the likeliest few, at a temperature.
	sampling := func(seed uint64, replies, few int, temperature float64) story {
		random := rand.New(rand.NewPCG(seed, 0))
		return refereed(times(replies, func(i int) turn {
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

var _ = Describe("Soak", func() {
	// soak has 100 rounds of 10 replies.
	soak := func(say func(round, reply int) string) oracles.Result {
		var sum oracles.Soak
		var c *history.Case
		for round := range 100 {
			c = alone(times(10, func(i int) turn { return turn{prompt: fmt.Sprint(i), content: say(round, i), finish: "length"} })...).record("no-degeneration")
			sum.Add(c)
		}
		return sum.Results(c, nil)[0]
	}
	when := func(text string, strikes func(round, reply int) bool) func(int, int) string {
		return func(round, reply int) string {
			return map[bool]string{true: text, false: "Four."}[strikes(round, reply)]
		}
	}
	const wall = "!!!!!!!!!!!!!!!!!!!!!!!!"
	It("says what rate a clean run rules out", func() {
		Expect(soak(func(int, int) string { return "Four." })).To(haveVerdict(oracles.Pass, "no failure in 1,000 requests, which rules out a rate above 0.38%"))
	})
	It("gives a fault's rate with its interval", func() {
		result := soak(when(wall, func(round, reply int) bool { return round%10 == 3 && reply < 5 }))
		Expect(result).To(haveVerdict(oracles.Fail, "5% of requests fail (3.8% to 6.5%), first after 30 requests"))
		Expect(result.Notes).To(BeEmpty())
	})
	It("says that a collapse lasts", func() {
		Expect(soak(when(wall, func(round, _ int) bool { return round >= 60 })).Notes).To(ConsistOf("it has failed in each of the 40 rounds since"))
	})
})
