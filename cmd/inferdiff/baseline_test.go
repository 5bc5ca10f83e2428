package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

var _ = Describe("A baseline", func() {
	BeforeEach(func() { GinkgoT().Chdir(GinkgoT().TempDir()) })
	run := func(ctx context.Context, target, flags string) transcript {
		return inferdiff(ctx, append([]string{"run", target, "--threads", "1"}, strings.Fields(flags)...)...)
	}
	read := func(path string) string {
		text, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}
	edit := func(path, pattern, with string) {
		GinkgoHelper()
		Expect(read(path)).To(MatchRegexp(pattern))
		writeFile(path, regexp.MustCompile(pattern).ReplaceAllString(read(path), with))
	}
	// reword makes a recording of seed 5 look like one of seed 1, by an inferdiff whose tasks say other things.
	reword := func(path string) {
		edit(path, `"seed": ?5`, `"seed":1`)
		edit(path, `"digest": ?"\w+"`, `"digest":"other"`)
	}
	const short = "--filter fidelity/short "
	faulty := func(ctx context.Context) string { return canaryWith(ctx, engine.Options{Fault: "hidden-penalty"}) }

	It("in other words still covers its cases, as a file and as a run folder from before they had a source", func(ctx context.Context) {
		const cases = short + "--suite all --filter stop/inside --filter tool-loss/tokens=400/tools=2 "
		healthy := canaryWith(ctx, engine.Options{})
		Expect(run(ctx, healthy, cases+"--seed 5 --out old --save-baseline base.jsonl")).To(exits(exitPass))
		reword("base.jsonl")
		reword("old/run.json")
		edit("old/run.json", `"source": "built-in"`, `"unknown": 0`)
		edit("old/history.jsonl", `"generated":true,`, "")
		requests := func(dir string) (sent []string) {
			for line := range strings.Lines(read(dir + "/history.jsonl")) {
				if exchange := gjson.Get(line, "exchange"); exchange.Exists() && exchange.Get("round").Int() < 16 {
					sent = append(sent, string(history.Essentials([]byte(exchange.Get("request").Str))), exchange.Get("{answer,calls,secrets}").Raw)
				}
			}
			return sent
		}
		for _, recording := range []string{"base.jsonl", "old"} {
			ran := run(ctx, healthy, cases+"--reference "+recording+" --out on-"+recording)
			Expect(ran).To(exits(exitPass, `was skipped +│ 16 of 16`, `2 unchanged, 1 changed otherwise\n`))
			Expect(requests("on-" + recording)).To(Equal(requests("old")))
			Expect(inferdiff(ctx, "judge", "on-"+recording).Stdout).To(Equal(ran.Stdout))
		}
		Expect(run(ctx, faulty(ctx), short+"--reference base.jsonl")).To(exits(exitFail, "newly failing.*stray"))
	})

	Describe("of a user's scenario", func() {
		const mine = `name: mine
matrix: {words: [2, 3]}
steps:
  - {task: {echo: {words: $words}}, request: {user: private}}
  - {request: {messages: [{role: user, content: private}]}}
checks: [no-leak]`
		const flags = "--scenarios mine.yaml "
		var server *mockserver.Server
		// asked returns what a run asks in the task's step.
		asked := func(ctx context.Context, more string, outcome OmegaMatcher) (bodies []string) {
			GinkgoHelper()
			before := len(server.Bodies())
			Expect(run(ctx, server.URL, flags+more)).To(outcome)
			for _, body := range server.Bodies()[before:] {
				if gjson.Get(body, "user").Exists() {
					bodies = append(bodies, gjson.Get(body, "messages").Raw)
				}
			}
			return bodies
		}
		var old []string
		BeforeEach(func(ctx context.Context) {
			server = mockserver.Start(mockserver.Script{Say: func(string) string { return "Fine." }})
			writeFile("mine.yaml", mine)
			old = asked(ctx, "--seed 5 --save-baseline base.jsonl", exits(exitPass))
			Expect(old).To(HaveLen(2))
			reword("base.jsonl")
		})

		It("holds none of the user's own messages or fields", func() {
			Expect(read("base.jsonl")).To(And(ContainSubstring(`"question"`), Not(ContainSubstring("private"))))
		})

		It("gives way to an edit, and names it", func(ctx context.Context) {
			Expect(asked(ctx, "--reference base.jsonl", exits(exitPass, `2 unchanged\n`))).To(Equal(old))
			writeFile("mine.yaml", strings.Replace(mine, "private}}", "private, seed: 1}}", 1))
			Expect(asked(ctx, "--reference base.jsonl", exits(exitPass, `2 not in the baseline.*; 2 edited since the baseline: mine/words=2, mine/words=3\n`))).
				To(Equal(asked(ctx, "", exits(exitPass))))
		})

		It("moves to today's words when it is renewed", func(ctx context.Context) {
			today := asked(ctx, "--save-baseline base.jsonl", exits(exitPass))
			Expect(today).NotTo(Equal(old))
			Expect(asked(ctx, "--reference base.jsonl", exits(exitPass, `2 unchanged\n`))).To(Equal(today))
		})

		It("serves shards and a resumed run, which refuses other questions", func(ctx context.Context) {
			asked(ctx, "--reference base.jsonl --out whole", exits(exitPass))
			Expect(asked(ctx, "--reference base.jsonl --out whole --resume", exits(exitPass))).To(ContainElements(old))
			run(ctx, server.URL, flags+"--reference base.jsonl --shard 1/2 --out one")
			run(ctx, server.URL, flags+"--reference base.jsonl --shard 2/2 --out two")
			Expect(inferdiff(ctx, "report", "one", "two")).To(exits(exitPass, `2 unchanged\n`))
			asked(ctx, "--save-baseline base.jsonl", exits(exitPass))
			asked(ctx, "--reference base.jsonl --out whole --resume", exits(exitBadInput, "other requests"))
		})
	})

	It("keeps out the tools, answers and calls laid over a task, and still has a reply to each request", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return "Fine." }})
		writeFile("own.yaml", `name: own
steps:
  - {task: fact, answer: private, request: {temperature: 0, tools: &tools [{type: function, function: {name: private}}]}}
  - {task: tool-call, calls: [{name: private, arguments: {}}], request: {temperature: 0, tools: *tools}}
rounds: 1
checks: [no-degeneration]`)
		const flags = "--scenarios own.yaml "
		run(ctx, server.URL, flags+"--out first --save-baseline base.jsonl")
		Expect(read("base.jsonl")).To(And(ContainSubstring(`"question"`), Not(ContainSubstring("private"))))
		for _, recording := range []string{"base.jsonl", "first"} {
			run(ctx, server.URL, flags+"--reference "+recording+" --out on-"+recording)
			recorded, err := baseline.Open(recording)
			Expect(err).NotTo(HaveOccurred())
			var asked []string
			Expect(judge.Review("on-"+recording, func(c *history.Case, _ []oracles.Result) {
				for _, s := range c.Samples {
					Expect(recorded.Answers).To(HaveKey(history.RequestKey(s.Request)), s.Step)
					asked = append(asked, s.Answer+gjson.Get(s.Asked.Tools, "0.function.name").Str)
				}
			})).Error().NotTo(HaveOccurred())
			Expect(asked).To(Equal([]string{"privateprivate", "private"}))
		}
	})

	It("names a built-in case that has gained a step, and may be renewed though a gained check is skipped", func(ctx context.Context) {
		const flags = "--filter corrupted-weights/short --filter greedy-determinism/repeat "
		healthy := canaryWith(ctx, engine.Options{})
		Expect(run(ctx, healthy, flags+"--seed 5 --save-baseline base.jsonl")).To(exits(exitPass))
		reword("base.jsonl")
		edit("base.jsonl", `,"other-again"|"files-or-engine":"skipped",`, "")
		Expect(run(ctx, healthy, flags+"--reference base.jsonl")).To(exits(exitPass, `2 unchanged; 1 with steps that the baseline lacks.*: greedy-determinism/repeat\n`))
		Expect(run(ctx, healthy, flags+"--save-baseline base.jsonl")).To(exits(exitPass))
	})

	It("is not explained by a later canary than its own", func(ctx context.Context) {
		Expect(run(ctx, faulty(ctx), short+"--weights canary --out run")).To(exits(exitFail))
		edit("run/run.json", `"sha256": ?"\w{4}`, `"sha256":"0000`)
		Expect(inferdiff(ctx, "explain", "run")).To(exits(exitBadInput, "an earlier inferdiff's canary; pass the folder"))
	})

	It("of the hybrid canary holds its replies, or only its verdicts if that was an earlier one", func(ctx context.Context) {
		server, err := engine.Start(ctx, engine.Options{Weights: "canary-hybrid", Threads: 1})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		const flags = "--filter greedy-determinism/repeat --weights canary-hybrid "
		Expect(run(ctx, server.URL(), flags+"--save-baseline base.jsonl")).To(exits(exitPass))
		Expect(run(ctx, server.URL(), flags+"--reference base.jsonl")).To(exits(exitPass, `1 unchanged\n`))
		edit("base.jsonl", `"canary":"\w+"`, `"canary":"0123456789ab"`)
		Expect(run(ctx, server.URL(), flags+"--reference base.jsonl")).To(exits(exitPass, "1 compared by verdict alone"))
	})

	Describe("of fidelity", func() {
		var healthy string
		BeforeEach(func(ctx context.Context) {
			healthy = canaryWith(context.WithoutCancel(ctx), engine.Options{})
			Expect(run(ctx, healthy, short+"--save-baseline base.jsonl")).To(exits(exitInconclusive)) // It only records.
		})
		const against = short + "--reference base.jsonl "

		It("in the first format is used for each request that it still has a reply to", func(ctx context.Context) {
			edit("base.jsonl", `"baseline":2`, `"baseline":1`)
			edit("base.jsonl", `(?m)^\{"question.*\n|"source":"built-in",`, "")
			edit("base.jsonl", `"digest":"\w+"`, `"digest":"other"`)
			edit("base.jsonl", `(?m)^\{"request":"[0-5].*\n`, "")
			Expect(run(ctx, healthy, against+"--weights canary")).To(exits(exitPass, "1 not in the baseline"))
			Expect(run(ctx, healthy, against)).To(exits(exitPass, `16 of 16`, "1 not in the baseline"))
		})

		It("of an earlier canary opens, and says what it can still be held to", func(ctx context.Context) {
			edit("base.jsonl", `"seed":1,`, `"seed":1,"canary":"0123456789ab","files":[{"name":"model.safetensors","sha256":"0123456789ab"}],`)
			Expect(run(ctx, healthy, against+"--weights canary")).To(exits(exitPass, "; 1 compared by verdict alone, as the baseline is of an earlier canary"))
			Expect(run(ctx, faulty(ctx), against+"--weights canary")).To(exits(exitFail, "1 newly failing"))
			Expect(run(ctx, healthy, against)).To(exits(exitPass, "only if the server still has that one"))
			Expect(run(ctx, faulty(ctx), against)).To(exits(exitInconclusive, "stray, but the baseline is of an earlier canary"))
		})

		It("from another day fails a server only if its prompts have no date", func(ctx context.Context) {
			straying := faulty(ctx)
			edit("base.jsonl", `"day_ends":"\d+`, `"day_ends":"2001`)
			Expect(run(ctx, straying, against)).To(exits(exitFail))
			edit("base.jsonl", `"day_ends"`, `"dated":true,"day_ends"`)
			Expect(run(ctx, straying, against)).To(exits(exitInconclusive, "stray, but the chat template prints the date"))
			edit("base.jsonl", `"day_ends":"\d+`, `"day_ends":"2996`)
			Expect(run(ctx, straying, against)).To(exits(exitFail))
		})
	})

	It("leaves a server its own sampler defaults only if it was recorded with them", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return "4" }})
		writeFile("sum.yaml", twoPlusTwo)
		Expect(run(ctx, server.URL, "--scenarios sum.yaml --save-baseline base.jsonl")).To(exits(exitPass))
		sent := func() string {
			before := len(server.Bodies())
			Expect(run(ctx, server.URL, "--scenarios sum.yaml --reference base.jsonl")).To(exits(exitPass))
			return strings.Join(server.Bodies()[before:], "\n")
		}
		Expect(sent()).To(ContainSubstring("repeat_penalty"))
		edit("base.jsonl", `"neutral":true,`, "")
		Expect(sent()).NotTo(ContainSubstring("repeat_penalty"))
	})

	It("opens in its second format, and has a reply to each request that it asks for", func(ctx context.Context) {
		path := filepath.Join(testdata, "baseline-2.jsonl")
		ran := run(ctx, canaryWith(ctx, engine.Options{}), "--filter greedy-determinism/fork --filter tool-leakage/short --out run --reference "+path)
		Expect(ran).To(exits(exitPass, "2 unchanged"))
		Expect(read("run/history.jsonl")).To(ContainSubstring("Look up the weather"))
		frozen, err := baseline.Open(path)
		Expect(err).NotTo(HaveOccurred())
		Expect(judge.Review("run", func(c *history.Case, _ []oracles.Result) {
			for _, s := range c.Samples {
				Expect(frozen.Answers).To(HaveKey(history.RequestKey(s.Request)), s.Step)
			}
		})).Error().NotTo(HaveOccurred())
	})

	It("from another day asks the model for the date, if the server does not show its template", func(ctx context.Context) {
		today := "I cannot know."
		server := mockserver.Start(mockserver.Script{Say: func(question string) string {
			return map[bool]string{true: today, false: "4"}[strings.Contains(question, "date")]
		}})
		writeFile("sum.yaml", twoPlusTwo)
		Expect(run(ctx, server.URL, "--scenarios sum.yaml --save-baseline base.jsonl")).To(exits(exitPass))
		Expect(run(ctx, server.URL, "--scenarios sum.yaml --reference base.jsonl --out undated")).To(exits(exitPass))
		today = time.Now().Format("It is January 2, 2006.")
		Expect(run(ctx, server.URL, "--scenarios sum.yaml --reference base.jsonl --out dated")).To(exits(exitPass))
		Expect(read("undated/run.json")).NotTo(ContainSubstring(`"dated": true`))
		Expect(read("dated/run.json")).To(ContainSubstring(`"dated": true`))
	})
})
