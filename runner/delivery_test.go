package runner_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
)

var _ = Describe("a step", func() {
	scenario := func(steps string) string { return "name: s\nchecks: [no-degeneration]\nsteps:\n" + steps }
	asking := func(text string) string { return "request: {messages: [{role: user, content: " + text + "}]}" }

	It("that is concurrent is sent together with its neighbours", func(ctx context.Context) {
		var arrived sync.WaitGroup
		arrived.Add(3)
		server := mockserver.Start(mockserver.Script{Say: func(question string) string {
			if question == "wait" {
				arrived.Done()
				arrived.Wait()
			}
			return "Yes."
		}})
		options := optionsFor(server, scenario("- {concurrent: true, repeat: 2, "+asking("wait")+"}\n- {concurrent: true, "+asking("wait")+"}\n- {"+asking("then")+"}"))
		var widths []int
		options.Observe = func(event history.Event, _ []oracles.Result) {
			if event.Exchange != nil {
				widths = append(widths, event.Exchange.Concurrent)
			}
		}
		Expect(run(ctx, options).Results).To(HaveEach(HaveField("Verdict", oracles.Pass)))
		Expect(widths).To(HaveExactElements(3, 3, 3, 0))
	})

	DescribeTable("hangs up, and the case goes on", func(ctx context.Context, when string) {
		var left atomic.Bool
		server := mockserver.Start(mockserver.Script{Streams: true, Say: copying, Intercept: func(w http.ResponseWriter, r *http.Request, asked history.Request) bool {
			if asked.Text() != "endless\n" {
				return false
			}
			if asked.Stream {
				_, _ = w.Write([]byte(strings.Repeat(`data: {"choices":[{"index":0,"delta":{"content":"!"}}]}`+"\n\n", 9)))
				_ = http.NewResponseController(w).Flush()
			}
			<-r.Context().Done()
			left.Store(true)
			return true
		}})
		outcome := run(ctx, optionsFor(server, scenario("- {hang_up: "+when+", "+asking("endless")+"}\n- {"+asking("then")+"}")))
		Expect(outcome.Results).To(ConsistOf(And(HaveField("Verdict", oracles.Pass), HaveField("Summary", HaveSuffix("in 1 reply")))))
		Eventually(left.Load).Should(BeTrue())
	}, Entry(nil, "early"), Entry(nil, "midway"))

	DescribeTable("that times out after a hang-up is marked as stuck", func(ctx context.Context, recovers bool) {
		var left atomic.Bool
		server := mockserver.Start(mockserver.Script{Streams: true, Say: copying, Intercept: func(_ http.ResponseWriter, r *http.Request, asked history.Request) bool {
			if text := asked.Text(); text == "endless\n" || text == "then\n" {
				left.Store(true)
			} else if !left.Load() || recovers {
				return false
			}
			<-r.Context().Done()
			return true
		}})
		options := optionsFor(server, scenario("- {hang_up: early, "+asking("endless")+"}\n- {"+asking("then")+"}"))
		options.Timeout = time.Second
		var failure *history.Failure
		options.Observe = func(event history.Event, _ []oracles.Result) {
			if event.Exchange != nil {
				failure = event.Exchange.Response.Failure
			}
		}
		run(ctx, options)
		Expect(failure).To(HaveField("Stuck", !recovers))
	}, Entry("if a trivial request times out too", false), Entry("and not if that is answered", true))

	DescribeTable("takes its stop strings from an earlier reply", func(ctx context.Context, how, stops string) {
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return "red river stone cloud table" }})
		run(ctx, optionsFor(server, scenario("- {name: a, "+asking("go")+"}\n- {again: a, from_reply: "+how+"}")))
		Expect(server.Bodies()).To(ContainElement(ContainSubstring(`"stop":` + stops)))
	},
		Entry(nil, "stop-word", `["stone"]`), Entry(nil, "stop-inside", `["to"]`), Entry(nil, "stop-across", `["iver stone cl"]`),
		Entry(nil, "stop-last", `["table"]`), Entry(nil, "stop-near-miss", `["iver stone cl#@","table#@"]`),
	)

	It("of a soak is left out if the server cannot take it, and the rest run until the budget is spent", func(ctx context.Context) {
		var served atomic.Int64
		server := mockserver.Start(mockserver.Script{Say: func(question string) string {
			if question == "a" && served.Add(1) > 20 {
				return strings.Repeat("!", 50)
			}
			return "Yes."
		}})
		options := optionsFor(server, "soak: true\n"+scenario("- {"+asking("a")+"}\n- {chance: 0.5, "+asking("b")+"}\n- {task: sum, pad: {context: 0.9}}"))
		options.Budget.Requests = 60
		outcome := run(ctx, options)
		Expect(outcome.Results).To(ConsistOf(And(
			HaveField("Verdict", oracles.Fail), HaveField("Figures", HaveKeyWithValue("requests", BeNumerically("~", 60, 1))),
			HaveField("Figures", HaveKeyWithValue("failed", BeNumerically("==", served.Load()-20))),
			HaveField("Notes", ContainElement(ContainSubstring("does not tell its context length"))))))
		Expect(served.Load()).To(BeNumerically("~", 40, 9))
		Expect(judge.Stored(outcome.Dir)).To(HaveField("Results", outcome.Results))
	})
})
