package scenarios_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = Describe("A case that asks an earlier run's questions", func() {
	const messages = `"messages":[{"role":"user","content":"Name a tree."}]`
	earlier := func(fields string, steps ...string) scenarios.Question {
		return scenarios.Question{Steps: steps, Body: []byte("{" + messages + fields + "}"), Answer: "oak", Secrets: []string{"acorn"}}
	}
	builtIn := func(name string) scenarios.Case {
		loaded, err := scenarios.Load("all", nil, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		cases, err := scenarios.Select(loaded, []string{name}, nil)
		Expect(cases, err).To(HaveLen(1))
		return cases[0]
	}

	It("takes a built-in step's fields from it, but none that a step would not set, and draws later rounds itself", func() {
		today := builtIn("fidelity/short")
		c := today.AskingAgain([]scenarios.Question{earlier(`,"max_tokens":7,"seed":3,"api_base":"elsewhere"`, "prose")})
		Expect(c.Round(1, 0, countWords)).To(ConsistOf(And(
			HaveField("Body", BeEquivalentTo("{"+messages+`,"max_tokens":7,"seed":3}`)), HaveField("Answer", "oak"), HaveField("Logprobs", true))))
		Expect(c.Round(1, 1, countWords)).To(Equal(today.Round(1, 1, countWords)))
		Expect(c.HasNewSteps()).To(BeFalse())
	})

	It("sends the steps that are new too, and one that repeats an old step in the old words", func() {
		today := builtIn("greedy-determinism/repeat")
		c := today.AskingAgain([]scenarios.Question{earlier(`,"temperature":0`, "cold/prompt=1", "cold/prompt=2")})
		Expect(c.HasNewSteps()).To(BeTrue())
		requests := c.Round(1, 0, countWords)
		Expect(requests).To(HaveLen(len(today.Round(1, 0, countWords))))
		for i, request := range requests {
			if request.Step == "cold" || request.Step == "streamed" {
				Expect([]string{get(request, "messages.0.content"), request.Answer}).To(Equal([]string{"Name a tree.", "oak"}))
				streamed := get(request, "stream") == "true"
				Expect(streamed).To(Equal(request.Step == "streamed"))
			} else {
				Expect(request).To(Equal(today.Round(1, 0, countWords)[i]))
			}
		}
	})

	It("takes only the task's part for a user's step", func() {
		today := casesOf(withSteps("{name: a, task: fact, request: {max_tokens: 9}}", "{name: b, request: {messages: [{role: user, content: Hi}]}}"))[0]
		Expect(bodiesOf(today.AskingAgain([]scenarios.Question{earlier(`,"max_tokens":7`, "a", "b")}).Round(1, 0, countWords))).
			To(Equal([]string{"{" + messages + `,"max_tokens":9}`, `{"messages":[{"role":"user","content":"Hi"}]}`}))
	})

	DescribeTable("passes over a question that dwarfs its step", func(change func(*scenarios.Question)) {
		today, q := builtIn("fidelity/short"), earlier("", "prose")
		change(&q)
		Expect(today.AskingAgain([]scenarios.Question{q}).Round(1, 0, countWords)).To(Equal(today.Round(1, 0, countWords)))
	},
		Entry("in its body", func(q *scenarios.Question) { q.Body = earlier(`,"n":"` + strings.Repeat("a", 1e6) + `"`).Body }),
		Entry("in its answer", func(q *scenarios.Question) { q.Answer = strings.Repeat("a", 1e6) }),
		Entry("in the padding that it claims", func(q *scenarios.Question) { q.PaddedTo = 1e9 }),
	)
})

var _ = DescribeTable("A user's case has another source", func(from, to string, changes ...bool) {
	const text = "name: s\nmatrix: {size: {small: 2, large: 9}}\nsteps: [{task: {echo: {words: $size}}}]\nchecks: [no-leak]\n"
	for i, c := range casesOf(strings.Replace(text, from, to, 1)) {
		changed := c.Source() != casesOf(text)[i].Source()
		Expect(changed).To(Equal(changes[i]), c.Name)
	}
},
	Entry("after an edit to its task", "echo", "join", true, true),
	Entry("after an edit to its checks", "no-leak", "no-leak, usage", true, true),
	Entry("after an edit to its own cell", "9", "8", false, true),
	Entry("but not after a comment or a description", "name: s", "# Hello\nname: s\ndescription: Hello", false, false),
)
