package runner_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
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

var _ = Describe("a target that the run starts", func() {
	var journal []string
	BeforeEach(func() { journal = nil })

	// fragile is poisoned by the prompt "poison", and dies of "crash".
	fragile := func(name string) runner.Target {
		return runner.Target{Name: name, Start: func(_ context.Context, log io.Writer) (runner.Server, error) {
			journal = append(journal, "start "+name)
			fmt.Fprintln(log, "loaded")
			var poisoned, dead atomic.Bool
			var server *mockserver.Server
			server = mockserver.Start(mockserver.Script{
				Say: func(question string) string {
					if poisoned.CompareAndSwap(false, question == "poison"); poisoned.Load() {
						return "Yes<|im_end?|>"
					}
					return "Yes."
				},
				Intercept: func(_ http.ResponseWriter, _ *http.Request, asked history.Request) bool {
					if asked.Text() == "crash\n" {
						fmt.Fprintln(log, "assertion failed")
						dead.Store(true)
						_ = server.Listener.Close()
						panic(http.ErrAbortHandler)
					}
					return false
				},
			})
			return runner.Server{
				URL:   server.URL,
				Stop:  func() error { journal = append(journal, "stop "+name); server.Close(); return nil },
				Ended: func(time.Duration) string { return map[bool]string{true: "signal: aborted"}[dead.Load()] },
			}, nil
		}}
	}
	broken := runner.Target{Name: "broken", Start: func(_ context.Context, log io.Writer) (runner.Server, error) {
		fmt.Fprintln(log, "no such model")
		return runner.Server{}, errors.New("exit status 1")
	}}
	// asking has a case s/N for each prompt.
	asking := func(order string, prompts []string, targets ...runner.Target) runner.Options {
		text := "name: s\n" + order + "\nsteps: [{request: {messages: [{role: user, content: $p}]}}]\nchecks: [no-leak]\nmatrix:\n  p:\n"
		for i, prompt := range prompts {
			text += fmt.Sprintf("    c%d: %s\n", i+1, prompt)
		}
		options := optionsFor(mockserver.Start(mockserver.Script{}), text)
		options.Targets = targets
		return options
	}
	verdicts := func(outcome *runner.Outcome) (all []oracles.Verdict) {
		for _, result := range outcome.Results {
			all = append(all, result.Verdict)
		}
		return all
	}

	It("runs only during its own cases, and judge knows what the probe found", func(ctx context.Context) {
		outcome := run(ctx, asking("", []string{"hi", "poison"}, fragile("a"), fragile("b")))
		Expect(journal).To(HaveExactElements("start a", "stop a", "start b", "stop b"))
		Expect(outcome.Run.Targets).To(HaveEach(And(HaveField("Unprobed", false), HaveField("ChatURL", ""))))
		Expect(outcome.Results[3]).To(And(HaveField("Verdict", oracles.Fail), HaveField("Log", "logs/b.1.log")))
		Expect(os.ReadFile(filepath.Join(outcome.Dir, "logs/b.1.log"))).To(BeEquivalentTo("loaded\n"))
		Expect(judge.Stored(outcome.Dir)).To(And(HaveField("Results", outcome.Results), HaveField("Run.Targets", outcome.Run.Targets)))
	})

	It("is restarted after a case that may poison it, if that did not pass and another follows", func(ctx context.Context) {
		outcome := run(ctx, asking("order: last", []string{"hi", "poison", "hi", "poison"}, fragile("a")))
		Expect(verdicts(outcome)).To(HaveExactElements(oracles.Pass, oracles.Fail, oracles.Pass, oracles.Fail))
		Expect(journal).To(HaveExactElements("start a", "stop a", "start a", "stop a"))
		Expect(outcome.Results[2].Notes).To(ConsistOf("ran on a restarted server, as s/c2 did not pass and may have damaged it"))
		Expect(outcome.Results[3].Log).To(Equal("logs/a.2.log"))
	})

	It("is not restarted after an ordinary failure", func(ctx context.Context) {
		Expect(verdicts(run(ctx, asking("", []string{"poison", "hi"}, fragile("a"))))).To(HaveEach(oracles.Fail))
		Expect(journal).To(HaveLen(2))
	})

	It("fails the case that crashes it, with the end of its log, and is restarted for the next", func(ctx context.Context) {
		outcome := run(ctx, asking("", []string{"crash", "hi"}, fragile("a")))
		Expect(verdicts(outcome)).To(HaveExactElements(oracles.Fail, oracles.Pass))
		Expect(outcome.Results[0].Summary).To(HavePrefix("the server's process ended (signal: aborted)"))
		Expect(outcome.Results[0].Evidence[0].Facts).To(ContainElement(oracles.Fact{Label: "its log ends", Text: "assertion failed"}))
		Expect(outcome.Results[1].Notes).To(ConsistOf(HaveSuffix("it stopped answering in s/c1")))
		Expect(judge.Stored(outcome.Dir)).To(HaveField("Results", outcome.Results))
	})

	It("is not restarted for ever", func(ctx context.Context) {
		outcome := run(ctx, asking("", []string{"crash", "crash", "crash", "crash", "crash", "crash", "hi"}, fragile("a")))
		Expect(journal).To(HaveLen(12))
		Expect(byCase(outcome)).To(HaveKeyWithValue("s/c7", "error: not run, as the server stopped answering 6 times, and is not restarted again"))
	})

	It("leaves the rest as errors if it does not come back", func(ctx context.Context) {
		once := fragile("a")
		outcome, err := runner.Run(ctx, asking("", []string{"crash", "hi", "hi"}, runner.Target{Name: "a", Start: func(ctx context.Context, log io.Writer) (runner.Server, error) {
			defer func() { once = broken }()
			return once.Start(ctx, log)
		}}))
		Expect(err).To(MatchError(And(HavePrefix("a did not start again"), HaveSuffix("a.2.log, ends:\n    no such model"))))
		Expect(verdicts(outcome)).To(HaveExactElements(oracles.Fail, oracles.Error, oracles.Error))
	})

	It("gives way to the other targets if it does not start", func(ctx context.Context) {
		outcome, err := runner.Run(ctx, asking("", []string{"hi"}, broken, fragile("a")))
		Expect(err).To(MatchError(HaveSuffix("no such model")))
		Expect(verdicts(outcome)).To(HaveExactElements(oracles.Error, oracles.Pass))
		Expect(outcome.Results[0].Summary).To(Equal("not run, as the server did not start: exit status 1"))
	})

	It("leaves only its log if it is alone and does not start, so that the folder can be used again", func(ctx context.Context) {
		options := asking("", []string{"hi"}, broken)
		outcome, err := runner.Run(ctx, options)
		Expect(err).To(MatchError(HavePrefix("broken did not start: exit status 1")))
		Expect(outcome).To(BeNil())
		Expect(filepath.Join(options.Dir, "logs/broken.1.log")).To(BeARegularFile())
		Expect(options.Check()).To(Succeed())
	})

	It("is stopped when the run is interrupted, and the next is not started", func(spec context.Context) {
		ctx, interrupt := context.WithCancel(spec)
		defer interrupt()
		options := asking("", []string{"hi", "hi"}, fragile("a"), fragile("b"))
		options.Progress = afterCase(interrupt)
		outcome, err := runner.Run(ctx, options)
		Expect(err).To(MatchError("interrupted"))
		Expect(journal).To(HaveExactElements("start a", "stop a"))
		Expect(judge.Stored(outcome.Dir)).To(HaveField("Results", outcome.Results))
	})

	It("is refused before it starts if its API key is missing", func() {
		target := fragile("a")
		target.KeyVariable = "INFERDIFF_SPEC_ABSENT"
		Expect(asking("", []string{"hi"}, target).Check()).To(MatchError("a takes its API key from INFERDIFF_SPEC_ABSENT, which is not set"))
	})
})

// afterCase is a Progress that acts when a case has ended.
type afterCase func()

func (afterCase) Status(string)              {}
func (afterCase) Bytes(string, int64, int64) {}
func (f afterCase) Println(string)           { f() }

var _ = It("sends no prompt that is too long for the declared context", func(ctx context.Context) {
	server := mockserver.Start(mockserver.Script{Say: copying})
	options := optionsFor(server, `
name: s
matrix: {n: [400, 2000]}
steps: [{task: echo, pad: {tokens: $n}}]
checks: [no-leak]`)
	options.Targets[0].Declared.ContextLength = 1024
	Expect(run(ctx, options).Results).To(HaveExactElements(
		HaveField("Verdict", oracles.Pass),
		And(HaveField("Lacks", history.FeatureLongPrompts), HaveField("Summary", HaveSuffix("the declared context of 1024")))))
	Expect(server.Bodies()).To(HaveEach(Satisfy(func(body string) bool { return len(body) < 4096 })))
})
