package scenarios_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

func named(name string) string {
	return "{name: " + name + ", steps: [{task: sum}], checks: [no-leak]}\n"
}

// refusal returns the first line of a file's error, after the file's name.
func refusal(text string) string {
	GinkgoHelper()
	_, err := load(text)
	Expect(err).To(HaveOccurred())
	first, _, _ := strings.Cut(err.Error(), "\n")
	_, rest, _ := strings.Cut(first, "s.yaml:")
	return rest
}

var _ = Describe("Load", func() {
	It("finds YAML files below a folder, and orders their scenarios", func() {
		loaded, err := loadPaths(folderWith(map[string]string{
			"a.yaml": named("z, order: last") + "---\n" + named("a"), "b.YML": named("b"), "c/d.yml": named("d, order: first"),
			"e.yaml":    `{"name": "e", "steps": [{"task": "sum"}], "checks": ["no-leak"]}`,
			"notes.txt": "[", ".hidden.yaml": "[", ".git/x.yaml": "[",
		}))
		Expect(err).NotTo(HaveOccurred())
		Expect(scenarios.Select(loaded, nil, nil)).To(WithTransform(namesOf, Equal([]string{"d", "a", "b", "e", "z"})))
	})

	It("runs long prompts late, and at each length those first that watch the server before and after", func() {
		padded := func(name, steps string) string {
			return "{name: " + name + ", matrix: {n: [3000, 400, 2000]}, checks: [no-leak], steps: [" + steps + "]}\n---\n"
		}
		const long, sentinel = "{task: sum, pad: {tokens: $n}}", "{task: sum, sentinel: true}"
		loaded, err := load(padded("a", long) + padded("b", sentinel+","+long+","+sentinel) + named("z, order: last"))
		Expect(err).NotTo(HaveOccurred())
		cases, err := scenarios.Select(loaded, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		cases = scenarios.InRunOrder(cases)
		Expect(namesOf(cases)).To(HaveExactElements("a/n=400", "b/n=400", "b/n=2000", "a/n=2000", "b/n=3000", "a/n=3000", "z"))
		Expect(cases[:2]).To(HaveEach(HaveField("MayPoison", false)))
		Expect(cases[2:]).To(HaveEach(HaveField("MayPoison", true)))
	})

	It("gives each scenario a turn before any has a second, but none to a case that may do damage", func() {
		three := func(name, tokens string) string {
			return "{name: " + name + ", matrix: {n: " + tokens + "}, checks: [no-leak], steps: [{task: sum, pad: {tokens: $n}}]}\n---\n"
		}
		loaded, err := load(three("a", "[1, 2, 3]") + three("b", "[2000, 1, 2]") + three("c, order: last", "[1, 2]") + named("d"))
		Expect(err).NotTo(HaveOccurred())
		cases, err := scenarios.Select(loaded, nil, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(namesOf(scenarios.InRunOrder(cases))).To(HaveExactElements("a/n=1", "a/n=2", "a/n=3", "b/n=1", "b/n=2", "d", "b/n=2000", "c/n=1", "c/n=2"), "these are a user's")
		Expect(namesOf(scenarios.InTurns(cases, 9))).To(HaveExactElements("a/n=1", "b/n=1", "d", "a/n=2", "b/n=2", "a/n=3", "b/n=2000", "c/n=1", "c/n=2"))
	})

	It("begins with one case of each built-in scenario", func() {
		core, err := scenarios.Load("core", nil, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		cases, err := scenarios.Select(core, []string{"eos-overrun", "greedy-determinism"}, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(scenarios.InRunOrder(cases)[:2]).To(HaveExactElements(HaveField("Scenario", "eos-overrun"), HaveField("Scenario", "greedy-determinism")))
	})

	It("says when there is nothing to load", func() {
		empty := folderWith(nil)
		Expect(loadPaths(empty)).Error().To(MatchError(empty + ": the folder holds no .yaml or .yml file"))
		Expect(loadPaths("absent.yaml")).Error().To(MatchError("absent.yaml: no such scenario file or folder"))
		Expect(refusal("# soon\n")).To(Equal(" the file holds no scenario"))
		Expect(scenarios.Load("cor", nil, nil)).Error().To(MatchError(`unknown suite "cor"; did you mean "core"?`))
	})

	It("refuses a name that another file took", func() {
		folder := folderWith(map[string]string{"a.yaml": named("x"), "b.yaml": named("x")})
		Expect(loadPaths(folder)).Error().To(MatchError(HavePrefix(
			`%s:1:8: %s already has a scenario named "x"`, filepath.Join(folder, "b.yaml"), filepath.Join(folder, "a.yaml"))))
	})

	It("shows the line and a caret", func() {
		Expect(load(withSteps("{task: sum, repaet: 3}"))).Error().To(MatchError(HaveSuffix(
			`s.yaml:3:17: unknown key "repaet" in a step; did you mean "repeat"?
      - {task: sum, repaet: 3}
                    ^`)))
	})

	sum := withSteps("task: sum")
	checks := func(list string) string { return "checks: " + list + "\nname: s\nsteps: [{task: sum}]" }
	DescribeTable("refuses",
		func(text, want string) { Expect(refusal(text)).To(Equal(want)) },
		func(_, want string) string { return want },
		Entry(nil, "name: s", `1:1: a scenario needs "steps"`),
		Entry(nil, "novel: 1\nformat: 3", "2:9: format 3 is newer than this inferdiff, which reads format 2"),
		Entry(nil, named("a/b"), "1:8: name must be up to 100 letters, digits, spaces and _.+-, starting with a letter or digit"),
		Entry(nil, sum+"order: frist", `5:8: unknown value "frist" for order; did you mean "first"?`),
		Entry(nil, checks("[noleak]"), `1:10: unknown check "noleak"; did you mean "no-leak"?`),
		Entry(nil, checks("[no-leak, no-leak]"), `1:19: check "no-leak" is listed twice`),
		Entry(nil, checks("[]"), "1:9: checks is empty"),
		Entry(nil, checks("no-leak"), `1:9: checks must be a list, not the text "no-leak"`),
		Entry(nil, withSteps("task: ecko"), `3:11: unknown task "ecko"; did you mean "echo"?`),
		Entry(nil, withSteps("task: {echo: {word: 3}}"), `3:19: unknown key "word" in the options of echo; did you mean "words"?`),
		Entry(nil, withSteps("task:\n      echo:\n      words: 3"), `5:7: indent the options of "echo" further than its name`),
		Entry(nil, withSteps("{name: first, task: sum}", "again: frist"), `4:12: no earlier step is named "frist"; did you mean "first"?`),
		Entry(nil, withSteps("{name: a, task: sum}", "{name: a, task: sum}"), `4:12: an earlier step is named "a" too`),
		Entry(nil, withSteps("repeat: 2"), `3:5: a step needs "task", "again", "after", "http", or a "request" with "messages"`),
		Entry(nil, withSteps("{task: sum, again: a}"), `3:24: a step takes only one of "task", "again", "after", "http" and a request's "messages"`),
		Entry(nil, withSteps("{again: a, system: true}"), `3:24: "system" needs a task in the same step`),
		Entry(nil, withSteps("request:\n      temperature: 0,5"), "4:20: write a number with a decimal point and no comma, or quote it if it is text"),
		Entry(nil, withSteps("request: {temperature: 0,5}"), "3:28: write a number with a decimal point and no comma"),
		Entry(nil, withSteps(`request: {stream: "true"}`), `3:23: stream must be true or false, not the text "true"`),
		Entry(nil, withSteps("request: {repeat: 3}"), `3:15: "repeat" belongs to the step, so indent it like "request"; quote it if it is meant for the server`),
		Entry(nil, withSteps("request: {messages: [{content: Hi}]}"), `3:26: a message needs "role"`),
		Entry(nil, withSteps("request: {messages: [{role: user, content: Hi, you}]}"), `3:52: "you" is read as a key with no value; quote content that holds a comma`),
		Entry(nil, withSteps("task: $kidn")+"matrix: {kind: [sum]}", `3:11: there is no axis "kidn"; did you mean "kind"?`),
		Entry(nil, withSteps("task: $kind"), `3:11: there is no axis "kind"; quote the value if it is meant as text`),
		Entry(nil, withSteps("task: $a.task")+"matrix: {a: {x: {}}}", `5:17: this value of "a" needs the key "task", for $a.task`),
		Entry(nil, withSteps("request: {$a: 1}")+"matrix: {a: {x: []}}", "3:15: a key must be text, not a list"),
		Entry(nil, withSteps("request: {$a: 1, b: 2}")+"matrix: {a: [b]}", `3:15: duplicate key "b"`),
		Entry(nil, sum+"matrix: {a: [1, 1]}", `5:17: axis "a" has "1" twice`),
		Entry(nil, sum+"matrix: {a: [x/y]}", "5:14: this cannot be part of a case's name; give the values labels, as in a: {label: value}"),
		Entry(nil, sum+"matrix: {a: 5..1}", `5:13: axis "a" needs a list of values, a span such as 1..24, or a mapping from labels to values`),
	)

	axes := "matrix:\n"
	for i := range 17 {
		axes += fmt.Sprintf("  a%d: [1]\n", i)
	}
	long := "request: {messages: [{role: user, content: " + strings.Repeat("x", 1<<20) + "}]}"
	DescribeTable("names the limit on",
		func(text, want string) { Expect(refusal(text)).To(HaveSuffix(": over the limit of " + want)) },
		Entry("axes", sum+axes, "16 axes"),
		Entry("a span", sum+"matrix: {a: 1..999999999}", "10000 cases in a run"),
		Entry("crossed axes", sum+"matrix: {a: 1..101, b: 1..100}", "10000 cases in a run"),
		Entry("a scenario with no matrix", sum+"matrix: {a: 1..10000}\n---\n"+named("b"), "10000 cases in a run"),
		Entry("each", withSteps("{task: sum, each: {a: 1..10001}}"), "10000 requests in a round"),
		Entry("repeats", withSteps("{task: sum, repeat: 10000}", "task: sum"), "10000 requests in a round"),
		Entry("copies of steps", withSteps("{name: a, task: sum, each: {b: 1..100}}"+strings.Repeat("\n  - again: a", 90))+"matrix: {a: 1..100}",
			"100000 expanded steps in a run"),
		Entry("padding", withSteps("{task: sum, each: {a: 1..100}, pad: {tokens: 1000000}}"), "128 MiB of requests in a round"),
		Entry("a long request repeated", withSteps("{repeat: 200, "+long+"}"), "128 MiB of requests in a round"),
		Entry("a long request in many cases", withSteps(long)+"matrix: {a: 1..100}", "64 MiB of expanded scenarios"),
	)

	It("counts a long `each` once, not once for each of its values", func() {
		var prompts strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&prompts, "p%d: %s, ", i, strings.Repeat("x", 200))
		}
		Expect(requestsOf(withSteps("{each: {p: {" + prompts.String() + "}}, request: {messages: [{role: user, content: $p}]}}"))).To(HaveLen(1000))
	})

	It("reads format 1", func() {
		loaded, err := loadPaths("testdata/format-1.yaml")
		Expect(err).NotTo(HaveOccurred())
		Expect(loaded[0].Description).To(Equal("Every key at once"))
		Expect(namesOf(loaded[0].Cases)).To(Equal([]string{"everything/small/stream=true", "everything/large/stream=true"}))
		c := loaded[0].Cases[0]
		Expect([]int{c.Rounds, c.Siblings}).To(Equal([]int{3, 2}))
		Expect(c.Checks[1]).To(Equal(scenarios.Check{Name: "known-answer", Options: []byte(`{"at_least":0.5,"trust_reference":true,"trust_sentinels":true}`)}))
		requests := c.Round(1, 0, countWords)
		Expect(requests).To(HaveLen(11))
		const messages = `{"messages":[{"role":"user","content":"What is 2+2?"}],`
		Expect(requests[1]).To(Equal(scenarios.Request{
			Step: "literal", Body: []byte(messages + `"temperature":0}`), Answer: "4", Sentinel: true, Logprobs: true, Literal: true,
		}))
		Expect(requests[10]).To(Equal(scenarios.Request{
			Step: "streamed", Body: []byte(messages + `"temperature":0.0,"stream":true}`), Answer: "4", Logprobs: true, Literal: true,
		}))
	})
})

var _ = Describe("docs/scenarios.md", func() {
	var page string
	BeforeEach(func() {
		content, err := os.ReadFile("../docs/scenarios.md")
		Expect(err).NotTo(HaveOccurred())
		page = string(content)
	})

	It("has examples that load", func() {
		examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
		Expect(examples).NotTo(BeEmpty())
		for _, example := range examples {
			Expect(requestsOf(example[1])).NotTo(BeEmpty())
		}
	})

	It("has a row for every task and built-in scenario", func() {
		loaded, err := scenarios.Load("all", nil, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		contract, err := os.ReadFile("../docs/checks.md")
		Expect(err).NotTo(HaveOccurred())
		apis, err := os.ReadFile("../docs/apis.md")
		Expect(err).NotTo(HaveOccurred())
		for _, scenario := range loaded {
			Expect(page + string(contract) + string(apis)).To(ContainSubstring("| `%s` |", scenario.Name))
		}
		for _, task := range scenarios.Tasks() {
			Expect(page).To(ContainSubstring("| `%s` |", task.Name))
		}
	})
})

var _ = Describe("Select", func() {
	selected := func(filters, skips []string) ([]string, error) {
		loaded, err := load(named("alpha, matrix: {n: [1, 10], m: {x: 0, y: 0}}") + "---\n" + named("alphabet"))
		Expect(err).NotTo(HaveOccurred())
		cases, err := scenarios.Select(loaded, filters, skips)
		return namesOf(cases), err
	}

	DescribeTable("keeps",
		func(filters, skips, want string) {
			Expect(selected(strings.Fields(filters), strings.Fields(skips))).To(Equal(strings.Fields(want)))
		},
		Entry("everything, the last axis changing fastest", "", "", "alpha/n=1/x alpha/n=1/y alpha/n=10/x alpha/n=10/y alphabet"),
		Entry("whole parts of names", "alpha/n=1", "", "alpha/n=1/x alpha/n=1/y"),
		Entry("matches across slashes, in the order of the run", "alphabet */y", "", "alpha/n=1/y alpha/n=10/y alphabet"),
		Entry("what is not skipped", "alpha*", "alpha", "alphabet"),
	)

	DescribeTable("refuses",
		func(filters, skips, want string) {
			Expect(selected(strings.Fields(filters), strings.Fields(skips))).Error().To(MatchError(HavePrefix(want)))
		},
		Entry(nil, "alpah", "", `no scenario or case matches "alpah"; did you mean "alpha"?`),
		Entry(nil, "", "gamma*", `no scenario or case matches "gamma*"; 'inferdiff list cases' shows their names`),
		Entry(nil, "[", "", `"[" is not a glob`),
		Entry(nil, "", "*", "every case is left out"),
	)
})
