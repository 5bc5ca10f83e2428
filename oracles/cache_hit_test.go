package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("cache-hit", func() {
	cached := func(tokens int) turn {
		return turn{content: "4", usage: merged(counts(300, 1), object{"prompt_tokens_details": object{"cached_tokens": tokens}})}
	}
	DescribeTable("wants most of a repeated prompt found in the cache", func(verdict oracles.Verdict, turns ...turn) {
		Expect(alone(turns...).result("cache-hit").Verdict).To(Equal(verdict))
	},
		Entry("a hit", oracles.Pass, cached(0), cached(256)), Entry("none", oracles.Skipped, cached(0), cached(0)),
		Entry("the template's opening", oracles.Skipped, cached(3), cached(3)), Entry("no repeat", oracles.Inconclusive, cached(256)),
	)

	It("as a case's subject, leaves the other checks able to fail it and not to pass it", func() {
		overall := func(turns ...turn) oracles.Verdict {
			c := alone(turns...).record("deterministic", "cache-hit")
			c.Plan.Checks[1].Subject = true
			results, _ := oracles.Judge(c, nil)
			return oracles.Overall(results)
		}
		Expect(overall(cached(0), cached(256))).To(Equal(oracles.Pass))
		Expect(overall(cached(0), cached(0))).To(Equal(oracles.Skipped))
		Expect(overall(cached(0), cached(0).but(func(t *turn) { t.content = "4<|im_end?|>" }))).To(Equal(oracles.Fail))
	})
})
