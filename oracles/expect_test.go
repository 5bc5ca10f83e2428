package oracles_test

import (
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// asserting judges an exchange as that of a step with these keys, and returns the result that speaks for the case.
func asserting(keys string, x *history.Exchange) oracles.Result {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "s.yaml")
	Expect(os.WriteFile(path, []byte("{name: s, steps: [{task: sum, "+keys+"}]}"), 0o600)).To(Succeed())
	loaded, err := scenarios.Load("", []string{path}, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	request := loaded[0].Cases[0].Round(1, 0, func(string) int { return 0 })[0]
	x.Expect, x.Invalid, x.Optional = request.Expect, request.Invalid, request.Optional
	c := &history.Case{Plan: history.Plan{Checks: []history.Check{{Name: "expect"}}}}
	Expect(c.Add(history.Event{Exchange: x})).To(Succeed())
	Expect(c.Add(history.Event{End: &history.End{}})).To(Succeed())
	results, _ := oracles.Judge(c, nil)
	for _, result := range results {
		if result.Verdict == oracles.Overall(results) {
			return result
		}
	}
	return oracles.Result{}
}

var _ = Describe("expect", func() {
	failsWith := func(summary string) OmegaMatcher {
		return And(HaveField("Verdict", oracles.Fail), HaveField("Summary", ContainSubstring(summary)))
	}
	said := turn{content: ` {"city": "Oslo", "id": 12345678901234567891, "n": 2.0, "tags": ["a", "b"], "at": [{"x": 1}, {"x": 5}], "no": null}` + "\n", usage: object{"prompt_tokens": 9, "completion_tokens": 30, "total_tokens": 39}}
	called := turn{finish: "tool_calls", message: object{"tool_calls": []object{
		{"index": 0, "id": "a", "type": "function", "function": object{"name": "clock", "arguments": "{}"}},
		{"index": 1, "id": "b", "type": "function", "function": object{"name": "weather", "arguments": `{"city":"Oslo","when":{"day":1,"hour":9}}`}},
	}}}

	DescribeTable("holds a reply, streamed or not, to", func(reply turn, right, wrong, summary string) {
		for _, stream := range []bool{false, true} {
			reply.request = object{"stream": stream}
			Expect(asserting("expect: "+right, reply.exchange(1))).To(HaveField("Verdict", oracles.Pass))
			Expect(asserting("expect: "+wrong, reply.exchange(1))).To(failsWith(summary))
		}
	},
		func(_ turn, right, _, _ string) string { return right },
		Entry(nil, turn{content: "It is 1.10."}, "{contains: [It, 1.10]}", "{contains: [It, it]}", `step: expected content that contains "it", but got "It is 1.10."`),
		Entry(nil, turn{content: "Yes", reasoning: "No"}, "{not_contains: No}", "{contains: No}", `contains "No"`),
		Entry(nil, turn{content: "\nYes "}, "{equals: Yes}", "{equals: Ye}", `content that is "Ye"`),
		Entry(nil, turn{content: "Yes"}, "{matches: '(?i)^yes$'}", "{matches: '^yes$'}", "matches /^yes$/"),
		Entry(nil, turn{content: "Yes"}, "{any_of: [equals: No, equals: Yes]}", "{any_of: [equals: No, {equals: Yes, call: true}]}", `is "No", or content that is "Yes" and a call`),
		Entry(nil, turn{content: "Yes"}, "{not: {matches: No}}", "{not: {matches: Y}}", "anything but content that matches /Y/"),
		Entry(nil, turn{content: "Yes"}, "{status: 2xx, finish_reason: stop}", "{finish_reason: length}", `the finish reason "length", but got "stop"`),
		Entry(nil, turn{content: "Yes"}, "{call: false}", "{status: 400}", "expected HTTP 400, but got HTTP 200"),
		Entry(nil, turn{content: "Yes"}, "{body: {'$.choices[0].message.content': Yes}}", "{json: {$.a: {exists: false}}}", `but got no JSON, but "Yes"`),
		Entry(nil, said, "{json: {$.city: Oslo, $.n: 2, $.no: null}}", "{json: {$.n: '2'}}", `$.n in the content to be "2", but got 2.0`),
		Entry(nil, said, "{json: {$.id: 12345678901234567891}}", "{json: {$.id: 12345678901234567892}}", "but got 12345678901234567891"),
		Entry(nil, said, "{json: {$.tags: {contains: a, not_contains: c, count: 2}}}", "{json: {$.tag: {not_contains: c}}}", "but got nothing there"),
		Entry(nil, said, "{json: {'$.at[*].x': {at_least: 1, at_most: 5}}}", "{json: {'$.at[*].x': {at_most: 4}}}", "be at most 4, but got 1, 5"),
		Entry(nil, said, "{json: {'$.at[?@.x > 2]': {count: 1}, '$.at[?@.x > 9]': {count: 0}}}", "{json: {$.ats: {count: 0}}}", "nothing there"),
		Entry(nil, said, "{body: {$.usage.total_tokens: 39}}", "{body: {$.usage: {exists: false}}}", "$.usage in the body to be absent"),
		Entry(nil, called, "{call: [clock, weather]}", "{call: false}", "expected no call, but got clock({}) and weather("),
		Entry(nil, called, "{call: {name: weather, arguments: {when: {day: 1.0}}}}", "{call: {name: clock, arguments: {city: Oslo}}}", `a call of clock with {"city":"Oslo"}`),
		Entry(nil, called, "{only_calls: [clock, weather, other]}", "{only_calls: [weather]}", "a call of weather, and no other"),
		Entry(nil, called, "{arguments: {$.city: {matches: ^O}}}", "{arguments: {$.city: Bergen}}", `$.city in a call's arguments to be "Bergen"`),
	)

	It("holds every choice to it", func() {
		choice := func(index int, text string) object {
			return object{"index": index, "finish_reason": "stop", "message": object{"content": text}}
		}
		two := turn{request: object{"n": 2}, reply: object{"choices": []object{choice(0, "Yes"), choice(1, "No")}}}
		Expect(asserting("expect: {contains: Yes}", two.exchange(1))).To(failsWith(`"No", in choice 1`))
	})

	It("does not pass what a reply lacks, if that was cut before its content", func() {
		thinking := turn{reasoning: "Let me see", finish: "length"}
		Expect(asserting("expect: {not_contains: x}", thinking.exchange(1))).To(HaveField("Verdict", oracles.Inconclusive))
		Expect(asserting("expect: {not_contains: x, finish_reason: length}", thinking.exchange(1))).To(HaveField("Verdict", oracles.Pass))
		thinking.content = "Yes"
		Expect(asserting("expect: {not_contains: x}", thinking.exchange(1))).To(HaveField("Verdict", oracles.Pass))
	})

	DescribeTable("weighs a status", func(keys string, raw bool, status int, verdict oracles.Verdict) {
		x := turn{content: "Yes"}.exchange(1)
		if status != 200 {
			x.Response = history.Response{Status: status, Body: history.Bytes(`{"error":{"message":"too hot"}}`)}
		}
		if raw {
			x.Route = &history.Route{Method: "GET", Path: "/a"}
		}
		Expect(asserting(keys, x)).To(HaveField("Verdict", verdict))
	},
		Entry(nil, "invalid: true", false, 200, oracles.Fail),
		Entry(nil, "invalid: true", false, 400, oracles.Pass),
		Entry(nil, "invalid: true", true, 200, oracles.Fail),
		Entry(nil, "expect: {status: 4xx, contains: hot, body: {$.error.message: too hot}}", false, 422, oracles.Pass),
		Entry(nil, "expect: {status: 4xx}", false, 500, oracles.Fail),
		Entry(nil, "expect: {any_of: [status: 200, status: 404]}", true, 404, oracles.Pass),
		Entry(nil, "expect: {any_of: [status: 400, not_contains: x]}", false, 500, oracles.Fail),
		Entry(nil, "expect: {any_of: [status: 400, not_contains: x]}", false, 400, oracles.Pass),
		Entry(nil, "expect: {any_of: [status: 400, not_contains: x]}", false, 200, oracles.Pass),
		Entry(nil, "expect: {status: 400, any_of: [contains: hot, contains: cold]}", false, 400, oracles.Pass),
		Entry(nil, "expect: {not_contains: x}", false, 400, oracles.Fail),
		Entry(nil, "expect: {not_contains: x}", true, 404, oracles.Fail),
		Entry(nil, "expect: {not: {status: 500}}", true, 404, oracles.Pass),
		Entry(nil, "expect: {not_contains: x}", false, 502, oracles.Error),
		Entry(nil, "expect: {not_contains: x}", true, 502, oracles.Error),
		Entry(nil, "expect: {status: 200}", true, 502, oracles.Fail),
		Entry(nil, "optional: true, expect: {contains: x}", true, 404, oracles.Skipped),
		Entry(nil, "optional: true, expect: {contains: x}", true, 500, oracles.Fail),
		Entry(nil, "invalid: maybe, expect: {contains: x}", false, 400, oracles.Skipped),
	)
})
