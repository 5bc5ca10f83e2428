package runner_test

import (
	"context"
	"fmt"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = Describe("a pass is earned", func() {
	builtIn := func(ctx context.Context, server *mockserver.Server, name string) []oracles.Result {
		GinkgoHelper()
		suite, err := scenarios.Load("all", nil, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		options := runner.Options{Targets: []runner.Target{{URL: server.URL}}, Dir: GinkgoT().TempDir()}
		options.Cases, err = scenarios.Select(suite, []string{name}, nil)
		Expect(err).NotTo(HaveOccurred())
		return run(ctx, options).Results
	}
	// about tells requests apart, as any model that reads them does.
	about := func(question string) string { return fmt.Sprintf("That has %d letters.", len(question)) }

	It("greedy-determinism fails a server that has given one reply to everything since before the run", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Streams: true, Say: func(string) string { return "Hello! How can I help?" }})
		Expect(builtIn(ctx, server, "greedy-determinism/repeat")).To(ContainElement(And(HaveField("Verdict", oracles.Fail), HaveField("Summary", ContainSubstring("get one reply")))))
	})

	DescribeTable("is skipped where the server shows none of what it is about", func(ctx context.Context, name string, lacks history.Feature) {
		server := mockserver.Start(mockserver.Script{Streams: true, Say: about, CountPrompt: func(prompt string) int { return len(prompt) / 4 }})
		results := builtIn(ctx, server, name)
		Expect(results).To(ContainElement(HaveField("Lacks", lacks)))
		Expect(results).NotTo(ContainElement(HaveField("Verdict", oracles.Pass)))
	}, Entry(nil, "batch/3", history.FeatureBatching), Entry(nil, "cache/short", history.FeaturePrefixCache))

	It("frame/choices gets its choices from a server that refuses several at temperature 0", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Streams: true, Say: about, Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
			if asked.Choices > 1 && asked.Greedy() {
				http.Error(w, `{"error":{"message":"n must be 1 when using greedy sampling"}}`, http.StatusBadRequest)
			}
			return asked.Choices > 1 && asked.Greedy()
		}})
		Expect(builtIn(ctx, server, "frame/choices")).To(ContainElement(HaveField("Summary", ContainSubstring("1 choice for a request of 3"))))
	})

	It("records when the text of concurrent streams came, and not their opening chunks", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Streams: true, Say: about, Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
			if asked.Text() != "silent\n" {
				return false
			}
			fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":"stop"}]}`+"\n\n")
			return true
		}})
		options := optionsFor(server, "name: s\nchecks: [framing]\nsteps: [{each: {text: [silent, speak]}, concurrent: true, request: {stream: true, messages: [{role: user, content: $text}]}}]")
		timed := map[string]bool{}
		options.Observe = func(event history.Event, _ []oracles.Result) {
			if e := event.Exchange; e != nil {
				timed[gjson.GetBytes(e.Request, "messages.0.content").Str] = e.Response.FirstToken > 0 && e.Response.LastToken <= e.Response.Elapsed
			}
		}
		run(ctx, options)
		Expect(timed).To(Equal(map[string]bool{"silent": false, "speak": true}))
	})

	DescribeTable("what a step expects is checked, though its check is not listed", func(ctx context.Context, step string, verdict oracles.Verdict) {
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return "It is 5." }})
		const request = "request: {messages: [{role: user, content: Sum}], tools: [{type: function, function: {name: add}}]}"
		outcome := run(ctx, optionsFor(server, "name: s\nchecks: [no-degeneration]\nrounds: 1\nsteps: [{task: fact}, {"+step+", "+request+"}]"))
		Expect(oracles.Overall(outcome.Results)).To(Equal(verdict))
		Expect(judge.Stored(outcome.Dir)).To(HaveField("Results", outcome.Results))
	},
		Entry(nil, "answer: 5", oracles.Pass), Entry(nil, "answer: 4", oracles.Inconclusive), Entry(nil, "answer: 4, cut: true", oracles.Inconclusive),
		Entry(nil, "calls: []", oracles.Pass), Entry(nil, "calls: [{name: add, arguments: {}}]", oracles.Inconclusive),
	)
})
