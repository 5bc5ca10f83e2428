package runner_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/baseline"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

var _ = Describe("a resumed run", func() {
	const three = `name: say
matrix: {word: [one, two, three]}
steps: [{request: {messages: [{role: user, content: $word}], temperature: 0}, repeat: 2}]
checks: [no-leak]`
	// askedAgain is the one request of a kept case by which the server is known again.
	const askedAgain = 1
	var options runner.Options
	var server *mockserver.Server
	var leaksOn, fine string
	load := func(name, text string) {
		path := filepath.Join(GinkgoT().TempDir(), name)
		Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		loaded, err := scenarios.Load("", []string{path}, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		options.Cases = loaded[0].Cases
	}
	// interrupt ends a run once it has recorded so many exchanges.
	interrupt := func(ctx context.Context, after int, onExchange ...func(sent int)) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		first, sent := options, 0
		first.Observe = func(event history.Event, _ []oracles.Result) {
			if event.Exchange != nil {
				if sent++; sent == after {
					stop()
				}
				for _, hook := range onExchange {
					hook(sent)
				}
			}
		}
		outcome, err := runner.Run(ctx, first)
		Expect(err).To(MatchError("interrupted"))
		Expect(outcome.Results).To(ContainElement(HaveField("Unfinished", true)))
	}
	resume := func(ctx context.Context) (verdicts string) {
		GinkgoHelper()
		outcome, err := runner.Run(ctx, options)
		Expect(err).NotTo(HaveOccurred())
		Expect(judge.Stored(options.Dir)).To(HaveField("Results", outcome.Results))
		for _, result := range outcome.Results {
			Expect(result.Unfinished).To(BeFalse())
			verdicts += string(result.Verdict) + " "
		}
		return verdicts
	}
	asked := func(word string) int { return strings.Count(strings.Join(server.Bodies(), ""), `"content":"`+word+`"`) }
	BeforeEach(func() {
		leaksOn, fine = "", "Fine."
		server = mockserver.Start(mockserver.Script{Say: func(question string) string {
			return map[bool]string{true: "<|im_end|>", false: fine}[question == leaksOn]
		}})
		options = runner.Options{Targets: []runner.Target{{URL: server.URL}}, Seed: 1, Dir: filepath.Join(GinkgoT().TempDir(), "run"), Resume: true}
		load("say.yaml", three)
	})

	It("keeps the cases that ended, and runs the one that was cut from its start", func(ctx context.Context) {
		interrupt(ctx, 3)
		Expect(resume(ctx)).To(Equal("pass pass pass "))
		Expect([]int{asked("one"), asked("two"), asked("three")}).To(Equal([]int{2 + askedAgain, 3, 2}))
	})

	It("tests the server again if it was finished, and keeps its failures", func(ctx context.Context) {
		Expect(resume(ctx)).To(Equal("pass pass pass "))
		leaksOn = "two"
		Expect(resume(ctx)).To(Equal("pass fail pass "))
		leaksOn = "three"
		Expect(resume(ctx)).To(Equal("pass fail fail "))
		Expect(asked("one")).To(Equal(3 * 2))
		Expect(judge.Stored(options.Dir)).To(HaveField("Results", ContainElement(HaveField("Notes", ConsistOf(HavePrefix("an earlier attempt"))))))
	})

	It("leaves no old pass if it is interrupted while it tests the server again", func(ctx context.Context) {
		Expect(resume(ctx)).To(Equal("pass pass pass "))
		interrupt(ctx, 1)
		Expect(judge.Stored(options.Dir)).To(HaveField("Results", HaveEach(HaveField("Verdict", Not(Equal(oracles.Pass))))))
	})

	It("keeps no pass once the server answers any kept case differently", func(ctx context.Context) {
		interrupt(ctx, 5)
		leaksOn = "two"
		Expect(resume(ctx)).To(Equal("pass fail pass "))
		Expect(asked("one")).To(Equal(2 + askedAgain + 2))
	})

	It("keeps no pass that it has no greedy request to check by", func(ctx context.Context) {
		load("sampled.yaml", strings.Replace(three, "temperature: 0", "temperature: 1", 1))
		interrupt(ctx, 3)
		leaksOn = "one"
		Expect(resume(ctx)).To(Equal("fail pass pass "))
	})

	It("keeps the other passes if a failure does not show again", func(ctx context.Context) {
		leaksOn = "one"
		interrupt(ctx, 5)
		leaksOn = ""
		Expect(resume(ctx)).To(Equal("fail pass pass "))
		Expect(asked("two")).To(Equal(2 + askedAgain))
	})

	DescribeTable("goes by how a server was launched, though its replies are the same", func(ctx context.Context, digest string, times int) {
		launched := func(digest string) []runner.Target {
			return []runner.Target{{Name: "mine", Start: func(context.Context, io.Writer) (runner.Server, error) {
				return runner.Server{URL: server.URL, Stop: func() error { return nil }, Digest: digest}, nil
			}}}
		}
		options.Targets = launched("first")
		interrupt(ctx, 3)
		options.Targets = launched(digest)
		Expect(resume(ctx)).To(Equal("pass pass pass "))
		Expect(asked("one")).To(Equal(times))
	}, Entry("as before", "first", 2+askedAgain), Entry("anew", "second", 2+2))

	It("leaves the replies of a server that it set aside out of a baseline", func(ctx context.Context) {
		Expect(resume(ctx)).To(Equal("pass pass pass "))
		fine = "Well."
		Expect(resume(ctx)).To(Equal("pass pass pass "))
		path := filepath.Join(options.Dir, "baseline.jsonl")
		recorded, err := baseline.Open(options.Dir)
		Expect(err).NotTo(HaveOccurred())
		Expect(recorded.Save(path, oracles.Pass)).To(Succeed())
		Expect(os.ReadFile(path)).To(And(ContainSubstring("Well."), Not(ContainSubstring("Fine."))))
	})

	It("goes on with another inferdiff's run whose requests have changed, and keeps its failures", func(ctx context.Context) {
		leaksOn = "one"
		interrupt(ctx, 5)
		leaksOn = "two"
		load("say.yaml", strings.Replace(three, "repeat: 2", "repeat: 3", 1))
		Expect(runner.Run(ctx, options)).Error().To(MatchError(ContainSubstring("other requests")))
		options.Version = "later"
		Expect(resume(ctx)).To(Equal("fail fail pass "))
	})

	It("keeps a failure that the cut case had shown", func(ctx context.Context) {
		leaksOn = "two"
		interrupt(ctx, 3)
		leaksOn = ""
		Expect(resume(ctx)).To(Equal("pass fail pass "))
		Expect(asked("two")).To(Equal(3))
	})

	Describe("of a soak", func() {
		BeforeEach(func() {
			load("soak.yaml", "name: long\nsoak: true\nsteps: [{request: {messages: [{role: user, content: $w}], temperature: 0}, each: {w: [one, two]}}]\nchecks: [no-leak]")
			options.Budget.Requests = 11
		})

		It("shows the failure in its cut round, and goes on to its budget", func(ctx context.Context) {
			interrupt(ctx, 5, func(sent int) { leaksOn = map[int]string{4: "one"}[sent] })
			Expect(judge.Stored(options.Dir)).To(HaveField("Results", ContainElement(HaveField("Verdict", oracles.Fail))))
			Expect(resume(ctx)).To(Equal("fail "))
			Expect(asked("one") + asked("two")).To(Equal(11 + 2*askedAgain))
		})

		It("starts over on another server, and keeps the failure of an earlier round", func(ctx context.Context) {
			interrupt(ctx, 5, func(sent int) { leaksOn = map[int]string{2: "one"}[sent] })
			fine = "Well."
			Expect(resume(ctx)).To(Equal("fail "))
			Expect(asked("one") + asked("two")).To(Equal(5 + 2*askedAgain + 12))
		})
	})

	It("finishes launched targets, and a launched reference that goes before them", func(ctx context.Context) {
		launched := func(name string) runner.Target {
			return runner.Target{Name: name, Start: func(context.Context, io.Writer) (runner.Server, error) {
				return runner.Server{URL: server.URL, Stop: func() error { return nil }}, nil
			}}
		}
		options.Targets, options.ReferenceServer = []runner.Target{launched("a"), launched("b")}, new(launched("trusted"))
		interrupt(ctx, 3)
		interrupt(ctx, 7)
		Expect(resume(ctx)).To(Equal(strings.Repeat("pass ", 6)))
		Expect(asked("one")).To(Equal(3*2 + (2+3)*askedAgain))
		options.ReferenceServer.Name = "another"
		Expect(runner.Run(ctx, options)).Error().To(MatchError(ContainSubstring("another reference")))
	})

	It("works wherever the history was cut", func(ctx context.Context) {
		Expect(resume(ctx)).To(Equal("pass pass pass "))
		path := filepath.Join(options.Dir, "history.jsonl")
		whole, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		for size := len(whole) - 1; size >= 0; size -= 97 {
			Expect(os.WriteFile(path, whole[:size], 0o600)).To(Succeed())
			Expect(resume(ctx)).To(Equal("pass pass pass "), "at %d bytes", size)
		}
	})

	It("goes on with a file of requests, and sends only a sample twice", func(ctx context.Context) {
		var lines string
		for i := range 20 {
			lines += fmt.Sprintf(`{"messages":[{"role":"user","content":"%d"}],"temperature":0}`, i)
		}
		load("requests.jsonl", lines)
		interrupt(ctx, 7)
		Expect(resume(ctx)).To(Equal("skipped pass pass "))
		var times []int
		for i := range 20 {
			times = append(times, asked(fmt.Sprint(i)))
		}
		Expect(slices.Sorted(slices.Values(times))).To(Equal(append(slices.Repeat([]int{1}, 17), 2, 2, 2)))
	})

	It("refuses another seed, other cases, another model or a second writer", func(ctx context.Context) {
		interrupt(ctx, 3)
		refusal := func(change func(*runner.Options)) error {
			changed := options
			change(&changed)
			_, err := runner.Run(ctx, changed)
			return err
		}
		Expect(refusal(func(o *runner.Options) { o.Seed = 2 })).To(MatchError(ContainSubstring("it has seed 1")))
		Expect(refusal(func(o *runner.Options) { o.Cases = o.Cases[1:] })).To(MatchError(ContainSubstring("other cases")))
		Expect(refusal(func(o *runner.Options) { o.Model = "other" })).To(MatchError(ContainSubstring("another server or model")))
		Expect(refusal(func(o *runner.Options) { o.Record = true })).To(MatchError(ContainSubstring("other flags")))
		var second error
		Expect(refusal(func(o *runner.Options) {
			o.Observe = func(history.Event, []oracles.Result) { second = refusal(func(*runner.Options) {}) }
		})).To(Succeed())
		Expect(second).To(MatchError(ContainSubstring("another run is writing")))
	})
})
