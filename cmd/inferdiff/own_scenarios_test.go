package main

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

// manualExample returns the scenario of a name as docs/scenarios.md prints it.
func manualExample(name string) string {
	GinkgoHelper()
	match := regexp.MustCompile("(?s)```yaml\n(name: " + name + "\n.*?)```").FindStringSubmatch(read(filepath.Join(testdata, "../../../docs/scenarios.md")))
	Expect(match).NotTo(BeNil())
	return match[1]
}

// exchangesOfRun returns those in the folder "run".
func exchangesOfRun() []gjson.Result {
	return gjson.Get(read("run/history.jsonl"), "..#.exchange").Array()
}

const toolLoop = `name: loop
matrix: {stream: [false, true]}
steps:
  - name: ask
    each: {n: 1..2}
    concurrent: true
    task: {tool-call: {tools: 1, arguments: string}}
    request: {temperature: 0, max_tokens: 100, stream: $stream}
    capture: {city: {arguments: $.city}}
  - after: ask
    concurrent: true
    results: {get_weather: "Rain in {{city}}"}
    expect: {call: false}
`

var _ = Describe("a scenario of one's own", func() {
	BeforeEach(func() { GinkgoT().Chdir(GinkgoT().TempDir()) })
	run := func(ctx context.Context, url, flags string) transcript {
		return inferdiff(ctx, append([]string{"run", url, "--scenarios", "s.yaml", "--threads", "1", "--device", "cpu"}, strings.Fields(flags)...)...)
	}

	DescribeTable("passes as the manual prints it, and fails against a fault", func(ctx context.Context, name, fault, failure string) {
		writeFile("s.yaml", manualExample(name))
		Expect(read("s.yaml")).To(fitSchema("scenario"))
		Expect(run(ctx, canaryWith(ctx, engine.Options{}), "")).To(exits(exitPass, ` 0 failed \(`))
		ran := run(ctx, canaryWith(ctx, engine.Options{Fault: fault}), "--out run")
		Expect(ran).To(exits(exitFail, failure))
		Expect(inferdiff(ctx, "judge", "run")).To(exits(exitFail, failure))
	},
		Entry(nil, "weather", "kv-quant-broken", `expected +a call of get_weather`),
		Entry(nil, "person", "grammar-never-starts", `fail person: fits-schema: .*plan`),
	)

	It("goes on from each real reply, with its reasoning, its ids and its values", func(ctx context.Context) {
		writeFile("s.yaml", toolLoop)
		Expect(run(ctx, canaryWith(ctx, engine.Options{}), "--out run")).To(exits(exitPass, "2 passed"))
		exchanges := exchangesOfRun()
		Expect(exchanges).To(HaveLen(8))
		for _, i := range []int{2, 3, 6, 7} {
			earlier, sent := exchanges[i-2], gjson.Parse(exchanges[i].Get("request").Str)
			call := sent.Get("messages.1.tool_calls.0")
			Expect(exchanges[i].Get("follows").Raw).To(Equal(earlier.Get("number").Raw))
			Expect(earlier.Get("response.body").Str).To(ContainSubstring(`"id":%s`, call.Get("id").Raw))
			Expect(sent.Get("[tools,messages.0]").Raw).To(Equal(gjson.Get(earlier.Get("request").Str, "[tools,messages.0]").Raw))
			Expect(sent.Get("messages.1.reasoning_content").Str).To(ContainSubstring("I need a tool."))
			Expect(sent.Get("messages.2").Raw).To(MatchJSON(`{"role":"tool","tool_call_id":` + call.Get("id").Raw +
				`,"content":"Rain in ` + gjson.Get(call.Get("function.arguments").Str, "city").Str + `"}`))
		}
	})

	DescribeTable("does the same through another API", func(ctx context.Context, api, sentBack string) {
		writeFile("s.yaml", strings.Replace(toolLoop, "{call: false}", `{call: false, body: {$.usage.completion_tokens: {at_least: 1}, "$.choices[0].message.role": assistant, $.id: {exists: true}}}`, 1))
		Expect(run(ctx, canaryWith(ctx, engine.Options{}), "--out run --api "+api)).To(exits(exitPass, "2 passed"))
		for _, i := range []int{3, 7} {
			Expect(exchangesOfRun()[i].Get("response.sent").Str).To(And(ContainSubstring("Rain in"), ContainSubstring("I need a tool."), ContainSubstring(sentBack)))
		}
	},
		Entry(nil, "responses", `"function_call_output"`),
		Entry(nil, "messages", `"tool_result"`),
	)

	It("fails on the reply that it cannot go on from", func(ctx context.Context) {
		writeFile("s.yaml", strings.Replace(toolLoop, "get_weather", "set_timer", 1))
		Expect(run(ctx, canaryWith(ctx, engine.Options{}), "--out run")).To(exits(exitFail, `expected a call of set_timer, and no other, but got get_weather`))
		Expect(exchangesOfRun()).To(HaveLen(4))
	})

	It("does not pass if a step's assertions were never tried", func(ctx context.Context) {
		url := mockserver.Start(mockserver.Script{Say: func(string) string { return "4" }}).URL
		const steps = `name: rendered
steps:
  - {request: {messages: [{role: user, content: "2+2?"}]}, expect: {contains: 4}, capture: {p: {prompt: text}}}
  - {request: {messages: [{role: user, content: $p}]}, expect: {contains: 5}`
		writeFile("s.yaml", steps+"}")
		Expect(run(ctx, url, "")).To(exits(exitInconclusive, "0 passed", "untried"))
		writeFile("s.yaml", steps+", optional: true}")
		Expect(run(ctx, url, "")).To(exits(exitPass, "left out"))
	})

	It("is replayed by the reference, compared with a baseline, and resumed", func(ctx context.Context) {
		url := canaryWith(ctx, engine.Options{})
		writeFile("s.yaml", toolLoop+"  - http: {path: /v1/models}\nchecks: [tool-calls, no-degeneration]\n")
		Expect(run(ctx, url, "--weights canary --save-baseline b.jsonl")).To(exits(exitPass))
		Expect(read("b.jsonl")).NotTo(ContainSubstring("Rain in"))
		Expect(run(ctx, url, "--reference b.jsonl --out run")).To(exits(exitPass, "2 passed"))

		lines := strings.SplitAfter(read("run/history.jsonl"), "\n")
		writeFile("run/history.jsonl", strings.Join(lines[:len(lines)-5], ""))
		Expect(run(ctx, url, "--reference b.jsonl --out run --resume")).To(exits(exitPass, "2 passed"))
	})

	It("is reduced to the request that fails, as it was sent", func(ctx context.Context) {
		var fixed atomic.Bool
		url := mockserver.Start(mockserver.Script{Say: func(question string) string {
			if question == "Spell {{Oslo}}" && fixed.Load() {
				return "O-s-l-o"
			}
			return "{{Oslo}}"
		}}).URL
		writeFile("s.yaml", `name: spelling
steps:
  - {name: ask, request: {messages: [{role: user, content: Name a city}]}, capture: {city: {matches: .+}}}
  - {after: ask, user: "Spell {{city}}", expect: {contains: O-s}}
`)
		Expect(run(ctx, url, "--out run")).To(exits(exitFail))
		Expect(inferdiff(ctx, "reduce", "run")).To(exits(exitPass, `to +1 request, 3 messages`))
		Expect(inferdiff(ctx, "run", url, "--scenarios", "reduced.yaml")).To(exits(exitFail, `expected +content that contains "O-s"`))
		fixed.Store(true)
		Expect(inferdiff(ctx, "run", url, "--scenarios", "reduced.yaml")).To(exits(exitPass))
	})

	It("says which entries of a file it left out", func(ctx context.Context) {
		writeFile("f.jsonl", `{"input":"Hi","max_output_tokens":20}`+"\n"+`{"input":"Hi","previous_response_id":"r"}`)
		ran := inferdiff(ctx, "run", canaryWith(ctx, engine.Options{}), "--scenarios", "f.jsonl")
		Expect(ran.Stdout).To(ContainSubstring("1 of the file's 2, such as f.jsonl:2: no chat request can say"))
	})
})
