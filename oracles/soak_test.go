package oracles_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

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
