package runner_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
)

// progressLog keeps the statuses and the lines of a run.
type progressLog struct {
	runner.Progress
	lines []string
}

func (p *progressLog) Status(text string)  { p.lines = append(p.lines, text) }
func (p *progressLog) Println(text string) { p.lines = append(p.lines, text) }

var _ = Describe("a run on a server that takes a minute for each request", func() {
	var server *mockserver.Server
	var leaks string
	// scenario has cases of two requests each.
	scenario := func(name string, cases int) string {
		label, _, _ := strings.Cut(name, ",")
		return fmt.Sprintf("{name: %s, matrix: {n: 1..%d}, rounds: 1, checks: [no-leak], steps: [{request: {messages: [{role: user, content: 'Say: %s'}]}, repeat: 2}]}\n---\n", name, cases, label)
	}
	within := func(minutes float64, text string) runner.Options {
		options := optionsFor(server, text)
		options.TimeLimit = time.Duration(minutes * float64(time.Minute))
		return options
	}
	ended := func(options *runner.Options) *[]string {
		var names []string
		options.Observe = func(event history.Event, _ []oracles.Result) {
			if event.End != nil {
				names = append(names, event.Case)
			}
		}
		return &names
	}

	BeforeEach(func() {
		var minutes atomic.Int64
		DeferCleanup(runner.UseClock(func() time.Time { return time.Unix(60*minutes.Load(), 0) }))
		leaks = "nothing"
		server = mockserver.Start(mockserver.Script{Say: func(question string) string {
			if minutes.Add(1); strings.Contains(question, leaks) {
				return "Hi<|im_end|>"
			}
			return copying(question)
		}})
	})

	It("spends a time limit on each scenario in turn, stores what it left out, and finishes that when resumed", func(ctx context.Context) {
		options := within(8, scenario("a", 3)+scenario("b", 3))
		order := ended(&options)
		outcome := run(ctx, options)
		Expect(*order).To(HaveExactElements("a/n=1", "b/n=1", "a/n=2", "b/n=2"))
		Expect(byCase(outcome)).To(HaveKeyWithValue("b/n=3", "inconclusive: --time-limit 8m0s left no time for it"))
		Expect(judge.Stored(outcome.Dir)).To(WithTransform(byCase, Equal(byCase(outcome))))

		options.Resume, options.TimeLimit = true, 0
		Expect(run(ctx, options)).To(And(HaveField("Run.Stopped", ""), WithTransform(byCase, HaveEach(HavePrefix("pass")))))
	})

	It("keeps time for a scenario that must run last, and gives back what that leaves", func(ctx context.Context) {
		options := within(10, scenario("a", 9)+scenario("z, order: last", 1))
		order := ended(&options)
		run(ctx, options)
		Expect(*order).To(HaveExactElements("a/n=1", "a/n=2", "a/n=3", "z/n=1", "a/n=4"))
	})

	It("gives nothing back to a server that the last scenario may have damaged", func(ctx context.Context) {
		leaks = "Say: z"
		options := within(10, scenario("a", 9)+scenario("z, order: last", 1))
		Expect(byCase(run(ctx, options))).To(And(HaveKeyWithValue("z/n=1", HavePrefix("fail")), HaveKeyWithValue("a/n=4", HavePrefix("inconclusive: --time-limit"))))
	})

	It("shares the limit among the targets", func(ctx context.Context) {
		options := within(8, scenario("a", 3))
		options.Targets = []runner.Target{{Name: "one", URL: server.URL}, {Name: "two", URL: server.URL}}
		order := ended(&options)
		run(ctx, options)
		Expect(*order).To(HaveExactElements("a/n=1", "a/n=2", "a/n=1", "a/n=2"))
	})

	It("leaves nothing out if all fits", func(ctx context.Context) {
		Expect(run(ctx, within(60, scenario("a", 3)+scenario("z, order: last", 1)))).To(
			And(HaveField("Run.Stopped", ""), WithTransform(byCase, HaveEach(HavePrefix("pass")))))
	})

	It("cuts short a request that outlasts the limit, and blames no one", func(ctx context.Context) {
		server = mockserver.Start(mockserver.Script{Say: copying, Intercept: func(_ http.ResponseWriter, r *http.Request, asked history.Request) bool {
			hangs := strings.Contains(asked.Text(), "Say: a")
			if hangs {
				<-r.Context().Done()
			}
			return hangs
		}})
		Expect(byCase(run(ctx, within(0.001, scenario("a", 2))))).To(HaveEach("inconclusive: --time-limit 60ms left no time for it"))
	})

	It("ends a soak at its first failing round if that stops the run", func(ctx context.Context) {
		leaks = "Say: s"
		options := optionsFor(server, "{name: s, soak: true, checks: [no-leak], steps: [{request: {messages: [{role: user, content: 'Say: s'}]}}]}")
		options.StopAt = func(_ *history.Run, results []oracles.Result) bool { return oracles.Overall(results) == oracles.Fail }
		Expect(run(ctx, options).Results).To(ContainElement(And(HaveField("Verdict", oracles.Fail), HaveField("Figures", HaveKeyWithValue("requests", 1.0)))))
	})

	It("tells the time left from its first reply on", func(ctx context.Context) {
		options, log := within(0, scenario("a", 5)), &progressLog{Progress: progress.Discard}
		options.Progress = log
		run(ctx, options)
		Expect(log.lines).To(ContainElements(
			"[1/5] a/n=1: round 1, request 2 of 2; about 9 min left", MatchRegexp(`^\[3/5\] a/n=3: pass \(.*\); about 4 min left$`), MatchRegexp(`^\[5/5\] a/n=5: pass \(.*\)$`)))
	})
})
