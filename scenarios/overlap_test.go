package scenarios_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("independent", func() {
	const rest = ", name: s, checks: [no-leak], steps: [{task: sum}]}"

	It("is off unless it is given, and may come from an axis", func() {
		Expect(load("{rounds: 1" + rest)).To(ConsistOf(HaveField("Cases", ConsistOf(HaveField("Independent", false)))))
		Expect(load("{matrix: {x: [false, true]}, independent: $x" + rest)).To(ConsistOf(
			HaveField("Cases", HaveExactElements(HaveField("Independent", false), HaveField("Independent", true)))))
	})

	It("is true or false, and not for a soak", func() {
		Expect(load("{independent: 4" + rest)).Error().To(MatchError(ContainSubstring("independent must be true or false")))
		Expect(load("{independent: true, soak: true" + rest)).Error().To(MatchError(ContainSubstring(`takes no "independent"`)))
	})
})
