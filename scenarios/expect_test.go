package scenarios_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/scenarios"
)

func saying(content string) string {
	return "request: {messages: [{role: user, content: " + content + "}]}"
}

var _ = Describe("a scenario of one's own", func() {
	It("reads format 2", func() {
		loaded, err := loadPaths("testdata/format-2.yaml")
		Expect(err).NotTo(HaveOccurred())
		c := loaded[0].Cases[0]
		Expect(c.Checks).To(HaveExactElements(HaveField("Name", "expect")))
		requests := c.Round(1, 0, countWords)
		Expect(get(requests[0], "messages.0.content")).To(Equal("Is it cold in Oslo? Write {{yes}}."))
		Expect(requests[0].Headers).To(HaveExactElements(secret.Header("X-Tenant: ${INFERDIFF_HEADER_TENANT}")))
		Expect(gjson.GetBytes(requests[0].Expect, "#.call").Raw).To(Equal(`[{"name":"weather"},{"name":"weather","arguments":{"city":"Oslo"}}]`))

		values := map[string]string{"id": `"a/b c"`, "place": `"St. \"X\""`, "sky": `{"clear":true}`, "word": `"\"Hi\""`}
		for i := range requests {
			var problem string
			requests[i], problem = requests[i].Filled(values)
			Expect(problem).To(BeEmpty())
		}
		Expect(string(requests[1].Body)).To(Equal(`{"temperature":0}`))
		Expect(requests[1].After).To(Equal(&scenarios.Continuation{
			Step: "ask", User: []byte(`"And in St. \"X\" tomorrow?"`),
			Results: []scenarios.ToolResult{{Call: []byte(`{"name":"weather","arguments":{"city":"Oslo"}}`), Content: []byte(`{"degrees":-3}`)}},
		}))
		Expect(gjson.GetBytes(requests[1].Expect, "3.any_of.1.0.matches").Str).To(Equal(`(?i)St\. "X"`))
		Expect(requests[2]).To(And(HaveField("Route.Path", "/notes/a%2Fb%20c"), HaveField("Body", MatchJSON(`{"sky":{"clear":true}}`)), HaveField("Expect", BeNil())))
		Expect(requests[3]).To(And(HaveField("Route.Method", "POST"), HaveField("Body", BeEquivalentTo(`"Hi"`)), HaveField("Expect", MatchJSON(`[{"error":true}]`))))
	})

	DescribeTable("sends as text", func(more, content, sent string) {
		Expect(get(requestsOf(withSteps(saying(content)) + "matrix: {stream: [true], path: [x]}\n" + more)[0], "messages.0.content")).To(Equal(sent))
	},
		Entry("braces, in a file from before variables", "", `'{{stream}} \{{a}} {{ b }}'`, `{{stream}} \{{a}} {{ b }}`),
		Entry("braces, in format 1", "format: 1", `'{{stream}}'`, `{{stream}}`),
		Entry("a shell's words, in any format", "format: 2", `'$stream $5 echo $path ${HOME} {{stream}}'`, "$stream $5 echo $path ${HOME} true"),
		Entry("JSON, and braces around no name", "format: 2", `'{"a":{"b":1}} {{1+1}}'`, `{"a":{"b":1}} {{1+1}}`),
		Entry("a constant's own braces", `vars: {a: '\{{stream}}'}`, `$a`, "{{stream}}"),
	)

	It("leaves a puppet its markers, and a schema its $id", func() {
		c := casesOf(withSteps("{task: sum, say: '{{call.open}}{{n}}', capture: {id: $.id}}", "http: {path: /, json: {$id: $id}}") + "matrix: {n: [1]}")[0]
		requests := c.Round(1, 0, countWords)
		Expect(c.Say(1, 0, requests[0], countWords).Content).To(Equal("{{call.open}}1"))
		filled, _ := requests[1].Filled(map[string]string{"id": "7"})
		Expect(filled.Body).To(MatchJSON(`{"$id":7}`))
	})

	It("carries any captured text whole", func() {
		request := requestsOf(withSteps("{task: sum, capture: {x: $.id}}", saying("'<{{x}}>'")))[1]
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			text := rapid.String().Draw(t, "text") + rapid.SampledFrom([]string{"", `"\`, "{{x}}", "$1", "\uFDD0=x\uFDD1"}).Draw(t, "end")
			value, _ := json.Marshal(text)
			filled, _ := request.Filled(map[string]string{"x": string(value)})
			NewWithT(t).Expect(get(filled, "messages.0.content")).To(Equal("<" + text + ">"))
		})
	})

	It("sends a prompt that is in curly quotes as it is", func() {
		Expect(get(requestsOf(withSteps("{request: {messages: [{role: user, content: “Hi”}]}}"))[0], "messages.0.content")).To(Equal("“Hi”"))
	})

	DescribeTable("keeps a captured value in its place", func(step, value, problem string) {
		_, said := requestsOf(withSteps("{task: sum, capture: {x: $.id}}", step))[1].Filled(map[string]string{"x": value})
		Expect(said).To(ContainSubstring(problem))
	},
		Entry(nil, "http: {path: '/a/{{x}}/b'}", `".."`, "cannot go up"),
		Entry(nil, "{task: sum, headers: {A: $x}}", `"a\r\nB: c"`, "line break"),
		Entry(nil, "{task: sum, headers: {A: $x}}", `"${HOME}"`, "names a variable of the environment"),
	)

	It("changes its digest with an assertion, and not with a written key", func() {
		digest := func(keys string) string { return casesOf(withSteps("{task: sum, " + keys + "}"))[0].Digest() }
		Expect(digest("expect: {contains: a}")).NotTo(Equal(digest("expect: {contains: b}")))
		Expect(digest("headers: {X-Key: a}")).To(Equal(digest("headers: {X-Key: b}")))
	})

	It("shows no written key with a mistake", func() {
		for _, headers := range []string{"{X-Api-Key: made-up-1234, Host: a}", "{Host: a, Authorization: Bearer made-up-1234}", "{X-Api-Key: 'made-up-1234 ${HOME}'}"} {
			Expect(load(withSteps("task: sum\n    headers: " + headers))).Error().To(MatchError(And(ContainSubstring("s.yaml:4:"), Not(ContainSubstring("1234")))))
		}
	})

	expecting := func(assertions string) string { return withSteps("task: sum\n    expect: " + assertions) }
	DescribeTable("is refused",
		func(text, want string) { Expect(refusal(text)).To(HavePrefix(want)) },
		func(_, want string) string { return want },
		Entry(nil, "name: s\nsteps: [{task: sum}]", `1:1: a scenario needs "checks", or a step with "expect"`),
		Entry(nil, "name: s\nsteps: [{task: sum}]\nchecks: [expect]", `3:9: the check "expect" needs a step`),
		Entry(nil, expecting("{}"), "4:13: expect is empty"),
		Entry(nil, expecting("[]"), "4:13: expect is empty"),
		Entry(nil, expecting("{contain: a}"), `4:14: unknown key "contain" in expect; did you mean "contains"?`),
		Entry(nil, expecting(`{contains: ""}`), "4:24: contains is empty"),
		Entry(nil, expecting("{not_contains: “a b”}"), "4:28: YAML takes curly quotes"),
		Entry(nil, expecting("{not_contains: ['“a”', ‘it’s’]}"), "4:36: YAML takes curly quotes"),
		Entry(nil, expecting("{not_contains: \u00a0a}"), "4:28: YAML takes the no-break space"),
		Entry(nil, expecting("{not_contains: []}"), "4:28: not_contains is empty"),
		Entry(nil, expecting("{matches: '('}"), "4:23: matches is no regular expression of RE2: missing closing )"),
		Entry(nil, expecting("{any_of: [{}]}"), "4:23: an item of any_of is empty"),
		Entry(nil, expecting("{status: ok}"), "4:22: status is one number"),
		Entry(nil, expecting("{json: {city: a}}"), "4:21: a JSON path begins with $"),
		Entry(nil, expecting("{json: {'$.a[': a}}"), "4:21: this is no JSON path of RFC 9535"),
		Entry(nil, expecting("{json: {$.a: {b: 1}}}"), `4:27: unknown key "b" in a path's tests (an object goes under "equals")`),
		Entry(nil, expecting("{json: {$.a: {at_least: x}}}"), "4:37: at_least must be a number"),
		Entry(nil, expecting("{call: {arguments: {}}}"), `4:20: a call needs "name"`),
		Entry(nil, withSteps("request: {expect: {contains: a}}"), `3:15: "expect" belongs to the step`),
		Entry(nil, withSteps(saying("'{{cty}}'"))+"vars: {city: a}", `3:48: there is no variable for {{cty}} here (write \{{ for the braces as text); did you mean "city"?`),
		Entry(nil, withSteps("{task: sum, capture: {x: $.id}, expect: {contains: '{{x}}'}}"), "3:56: there is no variable for {{x}} here"),
		Entry(nil, withSteps("{task: sum, capture: {x: $.id}}")+"format: 1", `3:26: a capture needs "format: 2"`),
		Entry(nil, expecting("{not_contains: '{{a}}'}")+"format: 1\nvars: {a: b}", `4:28: {{a}} needs "format: 2"`),
		Entry(nil, withSteps("{http: {path: /}, expect: {not: [{any_of: [call: true]}]}}"), `3:54: "call" is for a chat reply`),
		Entry(nil, withSteps("{http: {path: /}, capture: {a: {prompt: text}}}"), `3:45: "prompt" is for a chat reply`),
		Entry(nil, withSteps("{name: a, task: sum}", "{after: a, user: b, from_reply: next-turn}"), `4:37: "from_reply" needs "again"`),
		Entry(nil, withSteps("{name: a, task: sum}", "after: a"), `4:12: "after" needs "results"`),
		Entry(nil, withSteps("{task: sum, user: a}"), `3:23: "user" needs "after"`),
		Entry(nil, withSteps("{name: a, http: {path: /}}", "{after: a, user: b}"), `4:13: "a" gets no chat reply to go on from`),
		Entry(nil, withSteps("http: {path: 'http://127.0.0.1:1/'}"), "3:18: path begins with one slash"),
		Entry(nil, withSteps("http: {path: //127.0.0.1:1/}"), "3:18: path begins with one slash"),
		Entry(nil, withSteps("http: {path: /a/%2e%2e/b}"), `3:18: path cannot go up with ".."`),
		Entry(nil, withSteps("{http: {path: /}, answer: a}"), `3:31: "answer" is for a chat request`),
		Entry(nil, withSteps("{task: sum, headers: {Host: a}}"), "3:27: the header Host cannot be set"),
		Entry(nil, withSteps("{task: sum, headers: {A: '${HOME}'}}"), "3:30: a scenario reads only variables whose names begin with INFERDIFF_HEADER_"),
		Entry(nil, withSteps("{task: sum, invalid: perhaps}"), "3:26: invalid must be true, false or maybe"),
	)
})
