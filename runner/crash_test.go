package runner_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
)

// death is how a server takes the request that kills it, and those after.
type death struct {
	killer, later http.HandlerFunc
	// stopsListening makes later requests find nobody there. outlives is how many it answers first.
	stopsListening bool
	outlives       int32
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func engineDead(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, `{"error":{"message":"the engine is dead"}}`, http.StatusInternalServerError)
}

func errorEvent(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, "data: {\"error\":{\"message\":\"the engine is dead\"}}\n\ndata: [DONE]\n\n")
}

// mortal serves until a request has the fatal text.
func mortal(fatal string, d death) runner.Server {
	var dead atomic.Bool
	var since atomic.Int32
	var server *mockserver.Server
	server = mockserver.Start(mockserver.Script{
		Say: func(string) string { return "Yes." },
		Intercept: func(w http.ResponseWriter, r *http.Request, asked history.Request) bool {
			answer := d.later
			if !dead.Load() && strings.Contains(fmt.Sprint(asked.Text(), "stream=", asked.Stream), fatal) {
				if dead.Store(true); d.stopsListening {
					_ = server.Listener.Close()
				}
				answer = d.killer
			} else if !dead.Load() || since.Add(1) <= d.outlives {
				return false
			}
			if answer != nil {
				answer(w, r)
			}
			return answer != nil
		},
	})
	return runner.Server{
		URL: server.URL, Stop: func() error { server.Close(); return nil },
		Ended: func(time.Duration) string { return map[bool]string{true: "exit status 1"}[dead.Load()] },
	}
}

var _ = Describe("a request that kills the server", func() {
	BeforeEach(func() { DeferCleanup(runner.StretchMoments()) })
	dropping, erring := death{killer: drop, later: drop}, death{killer: engineDead, later: engineDead}
	afterReply, droppingNext := death{stopsListening: true}, death{later: drop}

	// cases has a case s/cN for each list of prompts.
	cases := func(keys string, prompts ...string) runner.Options {
		text := "name: s\nsteps: [{name: ask, each: {p: $c.prompts}, " + keys + "request: {messages: [{role: user, content: $p}]}}]\nchecks: [no-leak]\nmatrix:\n  c:\n"
		for i, list := range prompts {
			text += fmt.Sprintf("    c%d: {prompts: [%s]}\n", i+1, list)
		}
		return optionsFor(mockserver.Start(mockserver.Script{}), text)
	}
	launched := func(options runner.Options, fatal string, d death) runner.Options {
		options.Targets = []runner.Target{{Name: "a", Start: func(context.Context, io.Writer) (runner.Server, error) { return mortal(fatal, d), nil }}}
		return options
	}
	running := func(options runner.Options, fatal string, d death) runner.Options {
		options.Targets = []runner.Target{{URL: mortal(fatal, d).URL}}
		return options
	}
	// blamed returns the first result that shows a request, and checks that it shows the killer, and that judge agrees.
	blamed := func(outcome *runner.Outcome) (result oracles.Result) {
		GinkgoHelper()
		Expect(judge.Stored(outcome.Dir)).To(HaveField("Results", outcome.Results))
		Expect(outcome.Results).To(ContainElement(HaveField("Evidence", Not(BeEmpty())), &result))
		Expect(string(result.Evidence[0].Request)).To(ContainSubstring("fatal"))
		return result
	}
	passes, fails := HavePrefix("pass"), HavePrefix("fail")

	for _, shape := range []struct {
		name string
		death
	}{
		{"drops the connection", dropping}, {"gets a 500, as do all after it", erring}, {"gets an error event", death{killer: errorEvent, stopsListening: true}},
		{"gets its whole reply", afterReply}, {"leaves the next one to be dropped", droppingNext}, {"takes effect two requests later", death{later: drop, outlives: 2}},
	} {
		DescribeTable("fails its own case alone on a launched server, if it "+shape.name, func(ctx context.Context, keys, prompts string) {
			outcome := run(ctx, launched(cases(keys, "a, b", prompts, "c, d, e"), "fatal", shape.death))
			Expect(byCase(outcome)).To(And(HaveKeyWithValue("s/c1", passes), HaveKeyWithValue("s/c2", fails), HaveKeyWithValue("s/c3", passes)))
			Expect(blamed(outcome).Case).To(Equal("s/c2"))
		},
			Entry("first", "", "fatal, f"), Entry("last", "", "f, fatal"), Entry("among several in flight", "concurrent: true, ", "f, fatal, g"),
		)
	}

	It("is found as the last of the run, and is all that reduce is given", func(ctx context.Context) {
		outcome := run(ctx, launched(cases("", "a, fatal"), "fatal", afterReply))
		Expect(blamed(outcome)).To(And(HaveField("Verdict", oracles.Fail), HaveField("Summary", HaveSuffix("request 2 (ask), which also kills a restarted server"))))
		var shown []*history.Sample
		Expect(judge.Review(outcome.Dir, func(c *history.Case, results []oracles.Result) {
			if oracles.Overall(results) == oracles.Fail {
				shown = append(shown, c.Samples...)
			}
		})).Error().NotTo(HaveOccurred())
		Expect(shown).To(ConsistOf(HaveField("Number", 2)))
	})

	DescribeTable("on a server that is not ours", func(ctx context.Context, d death, second string, verdict oracles.Verdict, of, summary string) {
		options := cases("", "a, fatal", second)
		options.Cases = options.Cases[:map[bool]int{true: 1, false: 2}[second == "none"]]
		outcome := run(ctx, running(options, "fatal", d))
		Expect(blamed(outcome)).To(And(HaveField("Verdict", verdict), HaveField("Case", of), HaveField("Summary", ContainSubstring(summary))))
		Expect(byCase(outcome)).NotTo(HaveKeyWithValue("s/c2", fails))
	},
		Entry("fails for a 500", erring, "b", oracles.Fail, "s/c1", `"the engine is dead"; it came with request 2 (ask)`),
		Entry("fails for a dropped connection", dropping, "b", oracles.Fail, "s/c1", "it came with request 2 (ask)"),
		Entry("is named when the next finds nobody there", afterReply, "b", oracles.Error, "s/c2", "suspect request 2 (ask) of s/c1"),
		Entry("is named as the last of the run", afterReply, "none", oracles.Error, "s/c1", "suspect request 2 (ask)"),
	)

	It("fails its case though a time limit ends the search for it", func(ctx context.Context) {
		options, starts := cases("", "a, fatal"), 0
		options.TimeLimit = 2 * time.Second
		options.Targets = []runner.Target{{Name: "a", Start: func(ctx context.Context, _ io.Writer) (runner.Server, error) {
			if starts++; starts > 1 {
				<-ctx.Done()
				return runner.Server{}, ctx.Err()
			}
			return mortal("fatal", dropping), nil
		}}}
		Expect(byCase(run(ctx, options))).To(HaveKeyWithValue("s/c1", fails))
	})

	It("fails no case if either of two may be to blame", func(ctx context.Context) {
		Expect(byCase(run(ctx, running(cases("", "fatal", "b"), "fatal", droppingNext)))).To(And(
			HaveKeyWithValue("s/c1", passes), HaveKeyWithValue("s/c2", MatchRegexp(`^error: .*request 1 \(ask\), or request 1 \(ask\) of s/c1$`))))
	})

	It("is not made of a 500 that the server outlives", func(ctx context.Context) {
		outcome := run(ctx, running(cases("", "fatal", "b"), "fatal", death{killer: engineDead}))
		Expect(byCase(outcome)).To(And(HaveKeyWithValue("s/c1", HavePrefix("fail: an error in place of the reply, with HTTP 500")), HaveKeyWithValue("s/c2", passes)))
	})

	DescribeTable("is named if it is a probe", func(ctx context.Context, d death) {
		_, err := runner.Run(ctx, running(cases("", "a"), "stream=true", d))
		Expect(err).To(MatchError(MatchRegexp(`because of .*the (probe|one before it,) [^ ]* from one to ten[^ ]*"stream":true`)))
	}, Entry(nil, dropping), Entry(nil, erring), Entry(nil, afterReply), Entry(nil, droppingNext))
})
