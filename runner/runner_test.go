package runner_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

func TestRunner(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Runner")
}

// optionsFor runs the scenarios in text, or the core suite if there is none.
func optionsFor(server *mockserver.Server, text string, filters ...string) runner.Options {
	GinkgoHelper()
	suite, paths := "core", []string(nil)
	if text != "" {
		suite, paths = "", []string{filepath.Join(GinkgoT().TempDir(), "scenario.yaml")}
		Expect(os.WriteFile(paths[0], []byte(text), 0o600)).To(Succeed())
	}
	loaded, err := scenarios.Load(suite, paths, oracles.Checks())
	Expect(err).NotTo(HaveOccurred())
	cases, err := scenarios.Select(loaded, filters, nil)
	Expect(err).NotTo(HaveOccurred())
	return runner.Options{Targets: []runner.Target{{URL: server.URL}}, Cases: cases, Seed: 1, Dir: filepath.Join(GinkgoT().TempDir(), "run")}
}

func run(ctx context.Context, options runner.Options) *runner.Outcome {
	GinkgoHelper()
	outcome, err := runner.Run(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	return outcome
}

// byCase gives each case's verdict, with the summary of the result that decides it.
func byCase(outcome *runner.Outcome) map[string]string {
	leaders := map[string]oracles.Result{}
	for _, result := range outcome.Results {
		if leader, known := leaders[result.Case]; !known || result.Verdict.Outranks(leader.Verdict) {
			leaders[result.Case] = result
		}
	}
	lines := map[string]string{}
	for name, leader := range leaders {
		lines[name] = string(leader.Verdict) + ": " + leader.Summary
	}
	return lines
}

// copying does the copying tasks right, and says something sound to anything else.
func copying(question string) string {
	if _, words, found := strings.Cut(question, ": "); found {
		return strings.ReplaceAll(words, " -", "")
	}
	return "I would rather not say."
}

func bytesOver(n int) func(string) int { return func(prompt string) int { return len(prompt) / n } }

const threeCases = `
name: s
matrix: {n: [one, two, three]}
steps: [{request: {messages: [{role: user, content: $n}], temperature: 0}, repeat: 2}]
checks: [deterministic]`

var _ = Describe("Run", func() {
	BeforeEach(func() {
		GinkgoT().Setenv("INFERDIFF_API_KEY", "")
		GinkgoT().Setenv("OPENAI_API_KEY", "")
	})

	It("sends a verbatim request to the letter, adding only the model", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: copying, Streams: true, CountPrompt: bytesOver(4)})
		options := optionsFor(server, `
name: exact
steps:
  - request: {zeta: {b: 1, a: 0.50}, messages: [{role: user, content: "<a> & é"}], temperature: 0, stream: true}
    verbatim: true
checks: [no-leak]`)
		options.Model = "m"
		run(ctx, options)
		Expect(server.Bodies()).To(ContainElement(
			`{"zeta":{"b":1,"a":0.50},"messages":[{"role":"user","content":"<a> & é"}],"temperature":0,"stream":true,"model":"m"}`))
	})

	It("does what it can on a server that gives nothing but unstreamed text", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: copying})
		options := optionsFor(server, "")
		options.Targets[0].Declared.Unsupported = []string{"streaming"}
		verdicts := byCase(run(ctx, options))
		Expect(verdicts).To(HaveKeyWithValue("eos-overrun/easy/plain", HavePrefix("pass: 24 of 24")))
		Expect(verdicts).To(HaveKeyWithValue("eos-overrun/easy/stream", "skipped: the server does not stream"))
		Expect(verdicts).To(HaveKeyWithValue("greedy-determinism/fork", HavePrefix("fail: 9 different requests get one reply")))
		Expect(verdicts).To(HaveKeyWithValue("degeneration/plain/tokens=6500", HavePrefix("inconclusive: only 8 of 40")))
		Expect(verdicts).To(HaveKeyWithValue("fidelity/short", HavePrefix("skipped: there is no reference")))
		Expect(verdicts).To(HaveKeyWithValue("corrupted-weights/short", HavePrefix("inconclusive: only 0 of 12 answers right")))
		Expect(server.Bodies()).NotTo(ContainElement(And(ContainSubstring("logprobs"), ContainSubstring("system"))))
	})

	It("sends nothing for a case that needs the missing reference", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: copying})
		run(ctx, optionsFor(server, "", "fidelity"))
		Expect(server.Bodies()).NotTo(ContainElement(ContainSubstring(`"max_tokens":40`)))
	})

	It("owns up to the streamed steps that it leaves out, so that they can be required", func(ctx context.Context) {
		options := optionsFor(mockserver.Start(mockserver.Script{Say: strings.ToLower}), "", "greedy-determinism/repeat")
		options.Required = []history.Feature{history.FeatureStreaming}
		Expect(byCase(run(ctx, options))).To(HaveEach("fail: streaming is required, but the server does not stream, so 2 requests were left out"))
	})

	DescribeTable("skips tool cases, with the reason, on a server that",
		func(ctx context.Context, script mockserver.Script, reason string) {
			script.Say = copying
			outcome := run(ctx, optionsFor(mockserver.Start(script), "", "tool-loss", "tool-leakage"))
			Expect(outcome.Results).To(HaveEach(And(HaveField("Lacks", history.FeatureTools), HaveField("Summary", ContainSubstring(reason)))))
		},
		Entry("leaves tools out", mockserver.Script{CountPrompt: func(prompt string) int { return strings.Index(prompt, "\n") }}, "leaves tools out of the prompt"),
		Entry("refuses them", mockserver.Script{Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
			if asked.Tools != "" {
				http.Error(w, `{"error":"m does not support tools"}`, http.StatusInternalServerError)
			}
			return asked.Tools != ""
		}}, "does not support tools"),
	)

	It("skips the reasoning cases on a model that does not reason", func(ctx context.Context) {
		Expect(byCase(run(ctx, optionsFor(mockserver.Start(mockserver.Script{Say: copying}), "", "*/efforts")))).To(HaveEach("skipped: the model does not reason"))
	})

	It("sizes padding by the server's own count, and catches a silent cut", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: copying, Streams: true, CountPrompt: func(prompt string) int { return min(5+len(prompt)*3/10, 4096) }})
		outcome := run(ctx, optionsFor(server, "", "degeneration/plain"))
		Expect(outcome.Results).To(ContainElement(HaveField("Summary", MatchRegexp(`read whole, the longest of 19\d\d tokens`))))
		Expect(byCase(outcome)).To(HaveKeyWithValue("degeneration/plain/tokens=6500", HavePrefix("fail: the server silently cut 2 prompts, keeping 4096")))
	})

	It("skips prompts that are over the user's limit, and those that the server openly refuses", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: copying, Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
			if len(asked.Text()) > 4000 {
				http.Error(w, `{"error":{"message":"This model's maximum context length is 1000 tokens"}}`, http.StatusBadRequest)
			}
			return len(asked.Text()) > 4000
		}})
		options := optionsFor(server, "", "degeneration/plain")
		options.MaxPromptTokens = 3000
		Expect(byCase(run(ctx, options))).To(And(
			HaveKeyWithValue("degeneration/plain/tokens=400", Not(HavePrefix("skipped"))),
			HaveKeyWithValue("degeneration/plain/tokens=2000", HavePrefix("skipped: the server refuses a prompt this long")),
			HaveKeyWithValue("degeneration/plain/tokens=6500", HaveSuffix("is over --max-prompt-tokens 3000")),
		))
	})

	It("runs further rounds, on fresh values, until an oracle can decide", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: func(question string) string {
			return map[bool]string{true: "I forget.", false: copying(question)}[strings.Contains(question, "secret")]
		}})
		outcome := run(ctx, optionsFor(server, `
name: s
steps: [{task: echo, sentinel: true}, {task: needle}]
checks: [known-answer]`))
		Expect(byCase(outcome)).To(HaveKeyWithValue("s", "fail: 7 of 7 requests miss their answer, against 0 of the 7 easy ones before them"))
	})

	DescribeTable("gives room to reach the answer only to a model that reasons",
		func(ctx context.Context, reasoning, limit string) {
			server := mockserver.Start(mockserver.Script{Say: func(question string) string { return reasoning + copying(question) }})
			Expect(byCase(run(ctx, optionsFor(server, "", "eos-overrun/easy/plain")))).To(HaveEach(HavePrefix("pass")))
			Expect(server.Bodies()).To(ContainElement(MatchRegexp(`"max_tokens":%s\b`, limit)))
		},
		Entry("no reasoning", "", "40"),
		Entry("reasoning that the template opened", "Easy.</think>", "1064"),
	)

	It("fails the case that crashes a server, and does not blame the later ones", func(ctx context.Context) {
		var server *mockserver.Server
		server = mockserver.Start(mockserver.Script{Say: copying, Intercept: func(_ http.ResponseWriter, _ *http.Request, asked history.Request) bool {
			if asked.Text() == "one\n" {
				_ = server.Listener.Close()
				panic(http.ErrAbortHandler)
			}
			return false
		}})
		Expect(byCase(run(ctx, optionsFor(server, threeCases)))).To(And(
			HaveKeyWithValue("s/n=one", HavePrefix("fail")),
			HaveKeyWithValue("s/n=two", HavePrefix("error: not run, as the server stopped answering earlier")),
		))
	})

	It("goes on after one request that hangs", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: copying, Intercept: func(_ http.ResponseWriter, r *http.Request, asked history.Request) bool {
			if asked.Text() == "two\n" {
				<-r.Context().Done()
			}
			return asked.Text() == "two\n"
		}})
		options := optionsFor(server, threeCases)
		options.Timeout = 2 * time.Second
		Expect(byCase(run(ctx, options))).To(And(HaveKeyWithValue("s/n=two", HavePrefix("error")), HaveKeyWithValue("s/n=three", HavePrefix("pass"))))
	})

	It("keeps what it saw when it is interrupted, and judge says the same", func(spec context.Context) {
		ctx, interrupt := context.WithCancel(spec)
		defer interrupt()
		server := mockserver.Start(mockserver.Script{Say: func(question string) string {
			if question == "two" {
				interrupt()
			}
			return "Yes."
		}})
		options := optionsFor(server, threeCases)
		outcome, err := runner.Run(ctx, options)
		Expect(err).To(MatchError("interrupted"))
		Expect(byCase(outcome)).To(And(
			HaveKeyWithValue("s/n=one", HavePrefix("pass")),
			HaveKeyWithValue("s/n=three", "error: the run stopped before this case ended"),
		))
		Expect(judge.Stored(options.Dir)).To(HaveField("Results", outcome.Results))
	})

	It("judges several targets apart, and judge reaches the same results offline", func(ctx context.Context) {
		var calls atomic.Int32
		sound := mockserver.Start(mockserver.Script{Say: copying})
		stale := mockserver.Start(mockserver.Script{Say: func(string) string { return []string{"Four.", "Четыре \xff<|im_end?|>"}[calls.Add(1)%2] }})
		options := optionsFor(sound, threeCases, "s/n=one")
		options.Targets = append(options.Targets, runner.Target{URL: stale.URL + "/v1/"})
		outcome := run(ctx, options)
		Expect(outcome.Results).To(HaveExactElements(
			And(HaveField("Target", sound.URL), HaveField("Verdict", oracles.Pass)),
			And(HaveField("Target", stale.URL), HaveField("Verdict", oracles.Fail)),
			And(HaveField("Target", stale.URL), HaveField("Oracle", "no-leak")),
		))
		sound.Close()
		stale.Close()
		Expect(judge.Stored(options.Dir)).To(HaveField("Results", outcome.Results))
	})

	It("sends the API key from the environment, and records only the variable's name", func(ctx context.Context) {
		const key = "sk-0123456789abcdef"
		GinkgoT().Setenv("INFERDIFF_API_KEY", key)
		server := mockserver.Start(mockserver.Script{
			Say: func(string) string { return "Your key is " + key },
			Intercept: func(w http.ResponseWriter, r *http.Request, _ history.Request) bool {
				refused := r.Header.Get("Authorization") != "Bearer "+key
				if refused {
					w.WriteHeader(http.StatusUnauthorized)
				}
				return refused
			},
		})
		outcome := run(ctx, optionsFor(server, threeCases))
		Expect(oracles.Overall(outcome.Results)).To(Equal(oracles.Pass))
		Expect(outcome.Run.Targets[0].KeyVariable).To(Equal("INFERDIFF_API_KEY"))
		for _, name := range []string{"run.json", "history.jsonl"} {
			Expect(os.ReadFile(filepath.Join(outcome.Dir, name))).NotTo(ContainSubstring(key))
		}
	})

	It("refuses to overwrite a run, or to test one server twice", func(ctx context.Context) {
		options := optionsFor(mockserver.Start(mockserver.Script{Say: copying}), threeCases)
		run(ctx, options)
		_, err := runner.Run(ctx, options)
		Expect(err).To(MatchError(ContainSubstring("already holds a run")))
		Expect(errors.As(err, new(runner.InputError))).To(BeTrue())

		options.Targets = append(options.Targets, runner.Target{URL: options.Targets[0].URL + "/v1"})
		Expect(options.Check()).To(MatchError(HaveSuffix("is given twice")))
	})
})
