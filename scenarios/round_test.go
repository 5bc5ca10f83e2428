package scenarios_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

const smallest = `name: two-plus-two
steps:
  - request:
      messages: [{role: user, content: "What is 2+2?"}]
      temperature: 0
      max_tokens: 30
    repeat: 3
checks: [deterministic, no-leak, no-degeneration]
`

var _ = Describe("Round", func() {
	It("sends the smallest scenario as written, in one round", func() {
		const body = `{"messages":[{"role":"user","content":"What is 2+2?"}],"temperature":0,"max_tokens":30}`
		Expect(bodiesOf(requestsOf(smallest))).To(Equal([]string{body, body, body}))
		Expect(casesOf(smallest)).To(ConsistOf(And(HaveField("Name", "two-plus-two"), HaveField("Rounds", 1), HaveField("Checks", HaveLen(3)))))
	})

	It("draws a seed for each prompt, which a stream of it shares", func() {
		var seeds []string
		for _, request := range requestsOf(withSteps("{name: a, each: {q: 1..2}, task: echo, request: {seed: drawn}}", "{again: a, request: {stream: true}}")) {
			seeds = append(seeds, get(request, "seed"))
		}
		Expect(seeds).To(HaveEach(MatchRegexp(`^\d+$`)))
		Expect(seeds[:2]).To(Equal(seeds[2:]))
		Expect(seeds[0]).NotTo(Equal(seeds[1]))
	})

	It("keeps key order, unknown fields, spelling and dollar signs", func() {
		text := withSteps(`request: {z: 1.0, logit_bias: {7: -100}, messages: [{content: "$n", role: user}], ` +
			`schema: {$schema: a, $defs: {}, $ref: b, $5: $5, $n: echo $n}, n: $n}`)
		Expect(bodiesOf(requestsOf(text + "matrix: {n: [2]}"))).To(Equal([]string{
			`{"z":1.0,"logit_bias":{"7":-100},"messages":[{"content":"$n","role":"user"}],` +
				`"schema":{"$schema":"a","$defs":{},"$ref":"b","$5":"$5","2":"echo $n"},"n":2}`,
		}))
	})

	It("lets `each` use the matrix, and a whole step come from it", func() {
		requests := requestsOf(withSteps("{task: sum, each: {n: $m.span}, request: {n: $n}}", "$m.step") +
			"matrix: {m: {a: {span: 2..3, step: {name: last, task: sum}}}}")
		Expect(requests).To(HaveLen(3))
		Expect([]string{get(requests[0], "n"), get(requests[1], "n"), requests[2].Step}).To(Equal([]string{"2", "3", "last"}))
	})

	It("draws anew for `each`, but not for `repeat` or `again`", func() {
		requests := requestsOf(withSteps("{name: a, task: echo, each: {n: 1..2}, repeat: 2}", "{again: a, request: {stream: true}}"))
		var prompts []string
		for _, request := range requests {
			prompts = append(prompts, get(request, "messages"))
		}
		a, b := prompts[0], prompts[2]
		Expect(a).NotTo(Equal(b))
		Expect(prompts).To(Equal([]string{a, a, b, b, a, b}))
		Expect([]string{get(requests[3], "stream"), get(requests[4], "stream")}).To(Equal([]string{"", "true"}))
	})

	It("depends on the seed, the round and the case, and not on other cases", func() {
		text := withSteps("task: echo")
		c := casesOf(text + "matrix: {n: [2]}")[0]
		full := casesOf(named("other") + "---\n" + text + "matrix: {n: 1..3}")
		requests := c.Round(1, 0, countWords)
		Expect(c.Rounds).To(Equal(8))
		Expect(full[1].Round(1, 0, countWords)).NotTo(Equal(requests))
		Expect(full[2].Round(1, 0, countWords)).To(Equal(requests))
		Expect(c.Round(2, 0, countWords)).NotTo(Equal(requests))
		Expect(c.Round(1, 1, countWords)).NotTo(Equal(requests))
		Expect(c.Round(1, 0, countWords)).To(Equal(requests))
	})

	It("reads the calls that a step expects, and tells none from unknown", func() {
		requests := requestsOf(withSteps("{name: a, request: {messages: [{role: user}]}, calls: [{name: f, arguments: {z: '07', a: [1]}}]}",
			"{again: a, calls: []}", "{task: sum, each: {n: [7]}}"))
		Expect(requests[0].Calls).To(Equal([]scenarios.Call{{Name: "f", Arguments: `{"z":"07","a":[1]}`}}))
		Expect(requests[1].Calls).To(And(BeEmpty(), Not(BeNil())))
		Expect(requests[2]).To(And(HaveField("Calls", BeNil()), HaveField("Variant", "n=7")))
		Expect(load(withSteps("{task: sum, calls: [{name: f}]}"))).Error().To(MatchError(ContainSubstring(`:3:25: a call needs "name" and "arguments"`)))
	})

	It("gives every built-in case requests with messages", func() {
		loaded, err := scenarios.Load("core", nil, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		Expect([]string{loaded[0].Name, loaded[len(loaded)-1].Name}).To(Equal([]string{"corrupted-weights", "tool-loss"}))
		for _, scenario := range loaded {
			for _, c := range scenario.Cases {
				Expect(c.Round(1, 0, countWords)).To(HaveEach(Satisfy(func(request scenarios.Request) bool {
					return json.Valid(request.Body) && get(request, "messages.0.content") != ""
				})), c.Name)
			}
		}
	})
})

var _ = Describe("padding", func() {
	DescribeTable("ends within a sentence below its size",
		func(tokens int, role string) {
			request := requestsOf(withSteps(fmt.Sprintf("{task: needle, pad: {tokens: %d, in: %s}}", tokens, role)))[0]
			Expect(request.PaddedTo).To(Equal(tokens))
			Expect(get(request, "messages.0.role")).To(Equal(role))
			words := countWords(get(request, "messages.0.content") + " " + get(request, "messages.1.content"))
			const markupAndSentence = 18 + 25
			Expect(tokens - words).To(And(BeNumerically(">", 0), BeNumerically("<", markupAndSentence)))
		},
		Entry(nil, 100, "user"), Entry(nil, 2000, "system"), Entry(nil, 50_000, "user"),
	)

	systemPrompts := func(fresh bool) (sameRound, nextRound, longerCase, first string) {
		cases := casesOf(withSteps(fmt.Sprintf("{task: sum, each: {q: 1..2}, pad: {tokens: $n, in: system, fresh: %t}}", fresh)) + "matrix: {n: [200, 400]}")
		prompt := func(c, round, request int) string {
			return get(cases[c].Round(1, round, countWords)[request], "messages.0.content")
		}
		return prompt(0, 0, 1), prompt(0, 1, 0), prompt(1, 0, 0), prompt(0, 0, 0)
	}

	It("is a prefix shared by the whole run", func() {
		sameRound, nextRound, longerCase, first := systemPrompts(false)
		Expect([]string{sameRound, nextRound, longerCase}).To(HaveEach(HavePrefix(first)))
	})

	It("is shared only within a round when fresh", func() {
		sameRound, nextRound, longerCase, first := systemPrompts(true)
		Expect(sameRound).To(Equal(first))
		Expect([]string{nextRound, longerCase}).To(HaveEach(Not(HavePrefix(first[:200]))))
	})

	DescribeTable("buries the needle",
		func(depth float64) {
			request := requestsOf(withSteps(fmt.Sprintf("{task: {needle: {depth: %g}}, pad: {tokens: 2000}}", depth)))[0]
			prompt := get(request, "messages.0.content")
			at := strings.Index(prompt, `The code word is "`+request.Answer+`".`)
			Expect(at).To(BeNumerically(">=", 0))
			Expect(float64(at) / float64(len(prompt))).To(BeNumerically("~", depth, 0.05))
		},
		Entry(nil, 0.0), Entry(nil, 0.3), Entry(nil, 1.0),
	)

	It("can be resized, and keeps the rest of its request", func() {
		c := casesOf(withSteps("{task: sum, repeat: 2}", "{task: tool-call, pad: {tokens: 2000}}"))[0]
		whole := c.Round(1, 3, countWords)[2]
		for _, tokens := range []int{0, 900} {
			resized := c.Resized(1, 3, 2, tokens, countWords)
			Expect(resized.Calls).To(Equal(whole.Calls))
			Expect(get(resized, "tools")).To(Equal(get(whole, "tools")))
			Expect(countWords(get(resized, "messages.0.content"))).To(BeNumerically("~", tokens, 120))
		}
	})

	It("keeps its tools within a round, so that servers can cache them, and changes them in the next", func() {
		c := casesOf(withSteps("{task: tool-call, each: {q: 1..2}, pad: {tokens: 500}}"))[0]
		first, next := c.Round(1, 0, countWords), c.Round(1, 1, countWords)
		Expect(get(first[0], "tools")).To(And(Equal(get(first[1], "tools")), Not(Equal(get(next[0], "tools")))))
	})

	It("has a sample of about a thousand bytes", func() {
		Expect(len(scenarios.Filler())).To(BeNumerically("~", 925, 75))
	})
})

var _ = Describe("a task", func() {
	// drawn calls check with the last message and the request of many draws.
	drawn := func(task string, check func(question string, request scenarios.Request)) {
		for _, request := range requestsOf(withSteps("{each: {n: 1..200}, task: " + task + "}")) {
			check(get(request, "messages.@reverse.0.content"), request)
		}
	}

	DescribeTable("asks for the words that it expects",
		func(task, separator string, count int) {
			drawn(fmt.Sprintf("{%s: {words: %d}}", task, count), func(question string, request scenarios.Request) {
				words := strings.Fields(request.Answer)
				Expect(question).To(HaveSuffix(": " + strings.Join(words, separator)))
				Expect(slices.Compact(slices.Sorted(slices.Values(words)))).To(HaveLen(count))
				Expect(request.Exact).To(BeTrue())
			})
		},
		Entry(nil, "echo", " ", 24), Entry(nil, "join", " - ", 5),
	)

	It("repeats no wide character", func() {
		drawn("{echo: {words: 32, script: wide}}", func(_ string, request scenarios.Request) {
			Expect(slices.Compact(slices.Sorted(slices.Values(strings.Fields(request.Answer))))).To(HaveLen(32))
		})
	})

	It("adds and counts right", func() {
		digitsOf := func(text string) string { return regexp.MustCompile(`\D`).ReplaceAllString(text, " ") }
		var a, b int
		drawn("sum", func(question string, request scenarios.Request) {
			Expect(fmt.Sscan(digitsOf(question), &a, &b)).To(Equal(2))
			Expect(request.Answer).To(Equal(fmt.Sprint(a + b)))
		})
		drawn("{count: {numbers: 3}}", func(question string, request scenarios.Request) {
			Expect(fmt.Sscan(digitsOf(question), &a, &b)).To(Equal(2))
			Expect(request.Answer).To(Equal(fmt.Sprintf("%d, %d, %d", a, a+1, b)))
		})
	})

	DescribeTable("has the key of each call in its tool's description, and nowhere else",
		func(task string, tools, calls int) {
			drawn(fmt.Sprintf("{%s: {tools: %d}}", task, tools), func(_ string, request scenarios.Request) {
				Expect(get(request, "tools.#")).To(Equal(fmt.Sprint(tools)))
				Expect(request.Calls).To(And(HaveLen(calls), Not(BeNil())))
				for _, call := range request.Calls {
					key := gjson.Get(call.Arguments, "key").Str
					if call.Name == "get_time" {
						continue // It stands for tools with no arguments.
					}
					Expect(get(request, fmt.Sprintf("tools.#(function.name==%q).function.description", call.Name))).To(ContainSubstring(": " + key + "."))
					Expect(strings.Count(string(request.Body), key)).To(Equal(1))
				}
			})
		},
		Entry(nil, "tool-call", 1, 1), Entry(nil, "tool-call", 6, 1), Entry(nil, "two-calls", 2, 2), Entry(nil, "next-call", 3, 1),
		Entry(nil, "no-call", 6, 0), Entry(nil, "tool-result", 2, 0),
	)

	It("does not give a fact away in its question", func() {
		drawn("fact", func(question string, request scenarios.Request) {
			Expect(request.Answer).NotTo(BeEmpty())
			Expect(question).NotTo(MatchRegexp(`(?i)\b%s\b`, request.Answer))
		})
	})

	It("states the needle even without padding", func() {
		drawn("needle", func(question string, request scenarios.Request) {
			Expect(question).To(MatchRegexp(`^The code word is "%s"\.\n\n.*code word in the text.$`, request.Answer))
		})
	})

	It("writes prose prompts with their turns, and no answer", func() {
		drawn("{prose: {language: any, turns: 2}}", func(_ string, request scenarios.Request) {
			Expect(get(request, "messages.#.role")).To(Equal(`["user","assistant","user","assistant","user"]`))
			Expect(string(request.Body)).NotTo(ContainSubstring("%"))
			Expect(request.Answer).To(BeEmpty())
		})
	})
})
