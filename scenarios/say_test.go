package scenarios_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = Describe("say", func() {
	const request = "request: {messages: [{role: user, content: Hi}]}"
	saidIn := func(c scenarios.Case) (all []scenarios.Say) {
		count := func(text string) int { return len(text) }
		for _, request := range c.Round(1, 0, count) {
			all = append(all, c.Say(1, 0, request, count))
		}
		return all
	}

	It("is inherited by again, keeps the spelling of numbers, and implies its check", func() {
		c := casesOf(withSteps("{name: a, "+request+", say: {calls: [{name: f, arguments: {b: 1E+21, a: 1.0}}]}}", "{again: a}", "{again: a, say: Hello}"))[0]
		call := scenarios.Say{Calls: []scenarios.SaidCall{{Name: "f", Arguments: json.RawMessage(`{"b":1E+21,"a":1.0}`)}}}
		Expect(saidIn(c)).To(Equal([]scenarios.Say{call, call, {Content: "Hello"}}))
		Expect(c.NeedsPuppet()).To(BeTrue())
		Expect(c.Digest()).NotTo(Equal(casesOf(withSteps("{name: a, "+request+", say: Hi}", "{again: a}", "{again: a}"))[0].Digest()))
	})

	It("is a task's right reply by default, even where that is cut", func() {
		c := casesOf(withSteps("{name: a, task: echo}", "{again: a, cut: true}"))[0]
		answer := c.Round(1, 0, func(string) int { return 0 })[0].Answer
		Expect(saidIn(c)).To(Equal([]scenarios.Say{{Content: answer}, {Content: answer}}))
		Expect(c.NeedsPuppet()).To(BeFalse())
	})

	DescribeTable("is refused", func(say, message string) {
		Expect(load(withSteps("{" + request + ", say: " + say + "}"))).Error().To(MatchError(And(ContainSubstring("s.yaml:3:"), ContainSubstring(message))))
	},
		Entry("with nothing to say", "{then: Hi}", `say needs "content"`),
		Entry("with a misspelled key", "{contents: Hi}", `did you mean "content"`),
		Entry("with text after the last call", "{calls: [{name: f, arguments: {}, after: Hi}]}", "between two calls"),
		Entry("with a call that is only a word", "{calls: [f]}", "a call must be a mapping"),
	)

	DescribeTable("gives a puppet no case that needs skill", func(suite string, offered, withheld []string) {
		loaded, err := scenarios.LoadForPuppet(suite, nil, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		var names []string
		for _, scenario := range loaded {
			names = append(names, scenario.Name)
		}
		Expect(names[0]).To(Equal("control"))
		Expect(names).To(ContainElements(offered))
		for _, name := range withheld {
			Expect(names).NotTo(ContainElement(name))
		}
	},
		Entry(nil, "core", []string{"values"}, []string{"fidelity", "stop"}),
		Entry(nil, "contract", []string{"stop"}, []string{"values", "sampler"}),
		Entry(nil, "all", []string{"values", "stop"}, []string{"tool-loss", "sampler"}),
	)
})
