package oracles_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("steady-drafts", func() {
	sentinel := func(accepted, drafted int) turn {
		return turn{content: "4", sentinel: true, reply: object{"timings": object{"draft_n": drafted, "draft_n_accepted": accepted}}}
	}
	around := func(before, after turn) story {
		return alone(before, turn{prompt: "A long prompt", content: "Yes."}, after)
	}

	twins("lets acceptance drop, but not vanish", "steady-drafts",
		func() story { return around(sentinel(12, 16), sentinel(5, 30)) },
		func() story { return around(sentinel(12, 16), sentinel(0, 30)) }, "none of 30 drafted tokens")

	It("neither fails nor passes on a handful of drafts, none of them accepted", func() {
		Expect(around(sentinel(1, 4), sentinel(0, 4)).result("steady-drafts").Verdict).To(Equal(oracles.Skipped))
		Expect(around(sentinel(14, 16), sentinel(0, 4)).result("steady-drafts")).To(haveVerdict(oracles.Inconclusive, "more rounds"))
	})

	It("passes nothing that it could not compare", func() {
		Expect(around(sentinel(0, 0), sentinel(0, 0)).result("steady-drafts").Verdict).To(Equal(oracles.Skipped))
		Expect(around(sentinel(0, 9), sentinel(0, 9)).result("steady-drafts").Verdict).To(Equal(oracles.Skipped))
		Expect(alone(sentinel(12, 16)).result("steady-drafts").Verdict).To(Equal(oracles.Inconclusive))
	})
})
