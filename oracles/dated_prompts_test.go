package oracles_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
)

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
			Expect(repeated(compared(), 20*time.Second, true, check)).To(Equal(oracles.Pass))
			Expect(repeated(compared(), 20*time.Second, false, check)).To(Equal(oracles.Fail))
			Expect(repeated(alone(), 20*time.Second, false, check)).To(Equal(oracles.Pass))
			Expect(repeated(alone(), 5*time.Second, false, check)).To(Equal(oracles.Fail))
		})
	}
})
