package scenarios_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = Describe("A scenario's checks", func() {
	It("include known-answer for the steps that spell an answer out, and for no others", func() {
		c := casesOf(withSteps("{name: a, task: sum, answer: 4}", "{name: b, again: a}", "{name: c, again: a, cut: true}", "task: fact"))[0]
		Expect(c.Checks[1:]).To(ConsistOf(scenarios.Check{Name: "known-answer", Steps: []string{"a", "b"}}))
	})

	It("keep their digest when one is implied, so that a stored baseline still covers the case", func() {
		Expect(casesOf(withSteps("{request: {messages: [{role: user, content: Hi}]}, answer: Hello}"))[0].Digest()).To(Equal("587a73967512"))
	})

	It("have a subject if about names one of them", func() {
		Expect(casesOf(withSteps("task: sum") + "about: no-leak")[0].Checks).To(ConsistOf(HaveField("Subject", true)))
		Expect(load(withSteps("task: sum") + "about: usage")).Error().To(MatchError(ContainSubstring(`5:8: "about" names "usage", which is not among the checks`)))
	})
})
