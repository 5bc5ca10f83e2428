package reduce_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/reduce"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/internal/text/progress"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

func TestReduce(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Reduce")
}

func start(ctx context.Context, options engine.Options) (runner.Server, error) {
	options.Weights, options.Threads = "canary", 1
	server, err := engine.Start(ctx, options)
	if err != nil {
		return runner.Server{}, err
	}
	return runner.Server{URL: server.URL(), Stop: server.Close}, nil
}

func starter(fault string) runner.Starter {
	return func(ctx context.Context, _ io.Writer) (runner.Server, error) {
		return start(ctx, engine.Options{Fault: fault})
	}
}

func running(ctx context.Context, fault string) string {
	server, err := starter(fault)(ctx, nil)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Stop)
	return server.URL
}

func casesOf(suite string, paths []string, filters ...string) []scenarios.Case {
	GinkgoHelper()
	loaded, err := scenarios.Load(suite, paths, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	cases, err := scenarios.Select(loaded, filters, nil)
	Expect(err).NotTo(HaveOccurred())
	return cases
}

func written(scenario string) []scenarios.Case {
	path := filepath.Join(GinkgoT().TempDir(), "scenario.yaml")
	Expect(os.WriteFile(path, []byte(scenario), 0o600)).To(Succeed())
	return casesOf("", []string{path})
}

func run(ctx context.Context, target runner.Target, cases []scenarios.Case) (options runner.Options, failure reduce.Failure) {
	GinkgoHelper()
	options = runner.Options{Targets: []runner.Target{target}, Cases: cases, Seed: 1, Dir: filepath.Join(GinkgoT().TempDir(), "run"), Progress: progress.New(GinkgoWriter)}
	Expect(runner.Run(ctx, options)).NotTo(BeNil())
	Expect(judge.Review(options.Dir, func(c *history.Case, results []oracles.Result) {
		for _, result := range results {
			if failure.Case == nil && result.Verdict == oracles.Fail && !oracles.NeedsInspection(result.Oracle) {
				failure = reduce.Failure{Case: c, Result: result}
			}
		}
	})).NotTo(BeNil())
	return options, failure
}

func reduced(ctx context.Context, target runner.Target, cases []scenarios.Case) (*reduce.Reduction, error) {
	GinkgoHelper()
	options, failure := run(ctx, target, cases)
	Expect(failure.Case).NotTo(BeNil())
	return reduce.Run(ctx, reduce.Options{Failure: failure, Run: options, Patience: 10, Trials: 500})
}

func saved(r *reduce.Reduction) [3]string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "bug.yaml")
	Expect(r.Save(GinkgoWriter, path, "inferdiff run")).To(Succeed())
	return reduce.Files(path)
}

const poisoning = `name: poison
steps:
  - {name: before, task: sum, each: {n: 1..3}, sentinel: true, request: {temperature: 0, max_tokens: 30}}
  - {task: fact, pad: {tokens: 4200, in: system}, request: {temperature: 0, max_tokens: 30}}
  - {again: before}
checks: [no-degeneration]`

var _ = Describe("reduce", func() {
	It("turns tree-mask into one request with two tools, which a healthy engine passes", func(ctx context.Context) {
		target := runner.Target{Name: "faulty", Start: starter("tree-mask"), ReferenceURL: running(ctx, "")}
		r, err := reduced(ctx, target, casesOf("core", nil, "tool-loss/tokens=400/tools=6"))
		Expect(err).NotTo(HaveOccurred())
		Expect(r.After).To(And(HaveField("Requests", 1), HaveField("Tools", 2), HaveField("Bytes", BeNumerically("<", 1200))))
		cases := casesOf("", []string{saved(r)[0]})
		_, failure := run(ctx, target, cases)
		Expect(failure.Result.Oracle).To(Equal("tool-calls"))
		target.Start = starter("")
		_, failure = run(ctx, target, cases)
		Expect(failure.Case).To(BeNil())
	})

	It("turns poison-after-long-prompt into two requests, by restarting the server", Label("nightly"), func(ctx context.Context) {
		r, err := reduced(ctx, runner.Target{Name: "faulty", Start: starter("poison-after-long-prompt")}, casesOf("core", nil, "degeneration/plain/tokens=6500"))
		Expect(err).NotTo(HaveOccurred())
		Expect(r).To(And(HaveField("After.Requests", 2), HaveField("Failed", r.Checked)))
	})

	Describe("on a mock that a long prompt poisons", func() {
		poisonable := func() string {
			poisoned := false
			return mockserver.Start(mockserver.Script{Say: func(question string) string {
				defer func() { poisoned = poisoned || len(question) > 2000 }()
				return map[bool]string{true: strings.Repeat("!", 100), false: "Fine."}[poisoned]
			}}).URL
		}
		cases := func() []scenarios.Case { return written(strings.Replace(poisoning, ", in: system", "", 1)) }

		It("keeps the stressor and one victim, and little more padding than it takes", func(ctx context.Context) {
			r, err := reduced(ctx, runner.Target{Name: "mock", Start: func(context.Context, io.Writer) (runner.Server, error) {
				return runner.Server{URL: poisonable(), Stop: func() error { return nil }}, nil
			}}, cases())
			Expect(err).NotTo(HaveOccurred())
			Expect(r.After).To(And(HaveField("Requests", 2), HaveField("Bytes", BeNumerically("~", 2400, 300))))
		})

		It("refuses to go on if it cannot restart the server", func(ctx context.Context) {
			Expect(reduced(ctx, runner.Target{URL: poisonable()}, cases())).Error().To(MatchError(ContainSubstring("the damage lasts")))
		})
	})

	const awkward = `name: awkward
steps:
  - request:
      messages:
        - {role: system, content: "Be brief."}
        - {role: user, content: "One. Two. $(touch pwned) it's ` + "```" + ` $x 你好 🦄\u0007 trigger. Three."}
      temperature: 0.0
      max_tokens: 30
      seed: 7
      "odd.key": {"true": 1.50}
    repeat: 8
checks: [no-leak]`
	leaking := func(chance float64) *mockserver.Server {
		random := rand.New(rand.NewPCG(3, 4))
		return mockserver.Start(mockserver.Script{Say: func(question string) string {
			return map[bool]string{true: "<b>@all</b> [a](b)<|im_end|>", false: "Fine."}[strings.Contains(question, "trigger") && random.Float64() < chance]
		}})
	}

	It("keeps odd text as it is, in the scenario, the script and the report", func(ctx context.Context) {
		server := leaking(1)
		r, err := reduced(ctx, runner.Target{URL: server.URL}, written(awkward))
		Expect(err).NotTo(HaveOccurred())
		const body = `{"messages":[{"role":"user","content":"$(touch pwned) it's ` + "```" + ` $x 你好 🦄\u0007 trigger. "}],"temperature":0.0,"max_tokens":30}`
		files := saved(r)
		Expect(casesOf("", files[:1])[0].Round(1, 0, nil)[0].Body).To(MatchJSON(body))
		Expect(os.ReadFile(files[2])).To(And(ContainSubstring("\n````sh\n"), ContainSubstring(`"&lt;\|im\_end\|&gt;"`)))

		if _, err := exec.LookPath("curl"); err != nil {
			Skip("curl is not installed")
		}
		script, before := exec.CommandContext(ctx, files[1]), len(server.Bodies())
		script.Dir = GinkgoT().TempDir()
		Expect(script.Output()).To(ContainSubstring("im_end"))
		Expect(server.Bodies()[before:]).To(ConsistOf(MatchJSON(strings.TrimSuffix(body, "}") + `,"presence_penalty":0,"frequency_penalty":0,"repetition_penalty":1,"repeat_penalty":1}`)))
		Expect(os.ReadDir(script.Dir)).To(BeEmpty())
	})

	It("shrinks a failure that comes and goes, and says how often the result fails", func(ctx context.Context) {
		r, err := reduced(ctx, runner.Target{URL: leaking(0.3).URL}, written(awkward))
		Expect(err).NotTo(HaveOccurred())
		Expect(r.After).To(And(HaveField("Requests", 1), HaveField("Messages", 1)))
		Expect(r.Failed).To(And(BeNumerically(">", 0), BeNumerically("<", r.Checked)))
	})

	launching := func(start func() (url string, _ error)) runner.Target {
		return runner.Target{Name: "mock", Start: func(context.Context, io.Writer) (runner.Server, error) {
			url, err := start()
			return runner.Server{URL: url, Stop: func() error { return nil }}, err
		}}
	}

	It("keeps the trigger of a single request that damages the server for good", func(ctx context.Context) {
		r, err := reduced(ctx, launching(func() (string, error) {
			damaged := false
			return mockserver.Start(mockserver.Script{Say: func(question string) string {
				damaged = damaged || strings.Contains(question, "trigger")
				return map[bool]string{true: "<|im_end|>", false: "Fine."}[damaged]
			}}).URL, nil
		}), written(awkward))
		Expect(err).NotTo(HaveOccurred())
		Expect(r).To(And(HaveField("After.Messages", 1), HaveField("Failed", r.Checked)))
		Expect(os.ReadFile(saved(r)[0])).To(And(ContainSubstring("trigger"), Not(ContainSubstring("Three"))))
	})

	It("returns the smallest so far if the server no longer starts", func(ctx context.Context) {
		starts := 0
		r, err := reduced(ctx, launching(func() (string, error) {
			if starts++; starts > 5 {
				return "", errors.New("out of memory")
			}
			return leaking(1).URL, nil
		}), written(awkward))
		Expect(err).To(MatchError(ContainSubstring("out of memory")))
		Expect(r).To(And(HaveField("After.Requests", BeNumerically("<", 8)), HaveField("Unfinished", ContainSubstring("out of memory"))))
	})

	It("says so if the failure does not come again", func(ctx context.Context) {
		options, failure := run(ctx, runner.Target{URL: leaking(1).URL}, written(awkward))
		options.Targets[0].URL = leaking(0).URL
		Expect(reduce.Run(ctx, reduce.Options{Failure: failure, Run: options, Patience: 4, Trials: 9})).Error().To(MatchError(ContainSubstring("did not fail again in 4 runs")))
	})
})
