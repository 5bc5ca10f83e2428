package explain_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/commands/explain"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

func TestExplain(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Explain")
}

func start(ctx context.Context, options engine.Options) string {
	GinkgoHelper()
	options.Weights, options.Threads = cmp.Or(options.Weights, "canary"), 1
	server, err := engine.Start(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server.URL()
}

// causeOn runs cases on a server up to the first that fails, and explains that one.
func causeOn(ctx context.Context, target, filter string) explain.Cause {
	GinkgoHelper()
	return causeWith(ctx, start(ctx, engine.Options{}), target, filter)
}

// causeWith is causeOn with the engine at reference, or with none if that is "".
func causeWith(ctx context.Context, reference, target, filter string) explain.Cause {
	GinkgoHelper()
	return causeAgainst(ctx, runner.Options{ReferenceURL: reference}, target, filter)
}

func selected(filter string) []scenarios.Case {
	GinkgoHelper()
	var loaded []scenarios.Scenario
	for _, suite := range []string{"all", "soak"} {
		some, err := scenarios.Load(suite, nil, oracles.Checks())
		Expect(err).NotTo(HaveOccurred())
		loaded = append(loaded, some...)
	}
	cases, err := scenarios.Select(loaded, []string{filter}, nil)
	Expect(err).NotTo(HaveOccurred())
	return cases
}

// causeAgainst is causeOn with the reference of the options. The cause must be where the run said to look.
func causeAgainst(ctx context.Context, o runner.Options, target, filter string) explain.Cause {
	GinkgoHelper()
	var advice *oracles.Diagnosis
	dir := filepath.Join(GinkgoT().TempDir(), "run")
	running, stop := context.WithCancel(ctx)
	defer stop()
	o.Targets, o.Cases, o.Seed, o.Dir = []runner.Target{{URL: target, Declared: history.Declared{Dedicated: true}}}, selected(filter), 1, dir
	o.Budget.Requests = 800
	o.Observe = func(_ history.Event, results []oracles.Result) {
		if oracles.Overall(results) == oracles.Fail {
			for _, result := range results {
				advice = cmp.Or(advice, result.Diagnosis)
			}
			stop()
		}
	}
	_, _ = runner.Run(running, o) // It ends with an interruption.
	causes, err := explain.Run(ctx, explain.Options{
		Dir: dir, Wanted: func(r oracles.Result) bool { return r.Verdict == oracles.Fail }, Status: func(string) {},
		Engine: func(c *history.Case) (string, error) {
			if o.ReferenceURL == "" && c.Reference != nil && c.Reference.Server == nil {
				return start(ctx, engine.Options{Weights: c.Reference.Path}), nil
			}
			return o.ReferenceURL, nil
		},
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(causes).To(HaveLen(1))
	if advice != nil && (advice.Settled() || causes[0].Stage != explain.Unknown) {
		Expect(advice.Stages).To(ContainElement(causes[0].Stage))
	}
	return causes[0]
}

// faultsOf has the stage that each fault damages. kv-quant-broken is a 4-bit cache with a short window, and so is under two.
var faultsOf = map[oracles.Stage]string{
	oracles.Template:  "reasoning-runaway compress-drops-tools compress-ignores-threshold middle-dropped",
	oracles.Tokenizer: "split-characters squeezed-spaces",
	oracles.Weights:   "nan-weights",
	oracles.ForwardPass: "nan-long-prompt poison-after-long-prompt tree-mask attention-window rope-base block-boundary third-seat " +
		"poison-after-hang-up collapse-after-decoding kv-quant-broken wrong-expert unweighted-experts",
	oracles.Cache:     "kv-quant-broken stale-kv cached-not-counted match-rounded-up neighbours-slot kv-scale-overflow state-not-rolled-back state-past-fork state-inherited",
	oracles.Sampler:   "hidden-penalty tool-controls-ignored draft-logprobs top-k-ignored greedy-after-first grammar-never-starts lenient-drafts",
	oracles.StopLogic: "eos-in-draft eos-in-bonus eos-on-reject eos-in-output no-stop-token length-as-stop stop-not-held cap-per-block mtp-eos-on-reject",
	oracles.Parser:    "spec-skips-parser think-leak empty-choices merged-calls trimmed-arguments reasoning-as-content mtp-spec-skips-parser",
}

var _ = Describe("explain", func() {
	It("names the stage of eight faults in ten, and no wrong one", Label("nightly"), func(ctx context.Context) {
		var lines, wrong []string
		var right, confirmed int
		for _, fault := range engine.Faults() {
			// The faults of one API's grammar, or of a route that is not chat, lie in no stage.
			if fault.Puppet || !slices.ContainsFunc(slices.Collect(maps.Values(faultsOf)), func(names string) bool { return slices.Contains(strings.Fields(names), fault.Name) }) {
				continue
			}
			weights := map[bool]string{true: "canary-hybrid"}[fault.Hybrid]
			cause := causeWith(ctx, start(ctx, engine.Options{Weights: weights}), start(ctx, engine.Options{Weights: weights, Fault: fault.Name}), fault.Scenario)
			isRight := slices.Contains(strings.Fields(faultsOf[cause.Stage]), fault.Name)
			lines = append(lines, fmt.Sprintf("%-27s right=%-5t confirmed=%-5t %s: %s", fault.Name, isRight, cause.Confirmed, cause.Stage, cause.Reason))
			if isRight {
				right++
			}
			if cause.Confirmed && isRight {
				confirmed++
			} else if !isRight && cause.Stage != explain.Unknown {
				wrong = append(wrong, fault.Name)
			}
		}
		AddReportEntry("causes", fmt.Sprintf("%d of %d right, %d of them confirmed\n%s", right, len(lines), confirmed, strings.Join(lines, "\n")))
		Expect(wrong).To(BeEmpty())
		Expect(10 * right).To(BeNumerically(">=", 8*len(lines)))
	})

	DescribeTable("finds the hypothesis for an engine with", func(ctx context.Context, options engine.Options, filter string, stage oracles.Stage, match string) {
		Expect(causeOn(ctx, start(ctx, options), filter)).To(And(HaveField("Stage", stage), HaveField("Match", match), HaveField("Confirmed", true)))
	},
		Entry("a wrong RoPE base", engine.Options{Fault: "rope-base"}, "fidelity/short", oracles.ForwardPass, "at RoPE base 10000000"),
		Entry("a penalty", engine.Options{Fault: "hidden-penalty"}, "fidelity/short", oracles.Sampler, "with a repetition penalty of 1.1 over the last 64 tokens"),
		Entry("a window", engine.Options{Window: 32}, "fidelity/dialogue", oracles.ForwardPass, "with an attention window of 32 tokens"),
		Entry("a 4-bit cache", engine.Options{KV: "q4_0"}, "fidelity/short", oracles.Cache, "with a q4_0 KV cache"),
	)

	It("finds the hypothesis with a reference that runs layer by layer", func(ctx context.Context) {
		cause := causeWith(ctx, start(ctx, engine.Options{LayerByLayer: true}), start(ctx, engine.Options{Window: 32}), "fidelity/dialogue")
		Expect(cause).To(And(HaveField("Match", "with an attention window of 32 tokens"), HaveField("Confirmed", true)))
	})

	DescribeTable("finds the hypothesis for a server that", func(ctx context.Context, edit func(request []byte) ([]byte, error), filter string, stage oracles.Stage, match string) {
		Expect(causeOn(ctx, mockserver.Rewriting(start(ctx, engine.Options{}), edit), filter)).To(And(HaveField("Stage", stage), HaveField("Match", ContainSubstring(match))))
	},
		Entry("samples", func(r []byte) ([]byte, error) { return sjson.SetBytes(r, "temperature", 0.8) }, "fidelity/short", oracles.Sampler, "at a temperature of about"),
		Entry("drops the tools", func(r []byte) ([]byte, error) { return sjson.DeleteBytes(r, "tools") }, "tool-leakage/short", oracles.Template, "without the tools"),
	)

	Describe("with no logprobs", func() {
		textOnly := func(ctx context.Context, edit func(request []byte) ([]byte, error)) string {
			return mockserver.Rewriting(start(ctx, engine.Options{}), func(request []byte) ([]byte, error) {
				for _, field := range []string{"logprobs", "top_logprobs", "return_token_ids"} {
					request, _ = sjson.DeleteBytes(request, field)
				}
				return edit(request)
			})
		}
		It("finds a penalty", func(ctx context.Context) {
			target := textOnly(ctx, func(r []byte) ([]byte, error) { return sjson.SetBytes(r, "repetition_penalty", 1.2) })
			Expect(causeOn(ctx, target, "fidelity/short")).To(And(HaveField("Stage", oracles.Sampler), HaveField("Match", ContainSubstring("repetition penalty of 1.2"))))
		})
		It("infers no temperature from replies that were never repeated", func(ctx context.Context) {
			target := textOnly(ctx, func(r []byte) ([]byte, error) { return sjson.SetBytes(r, "temperature", 0.8) })
			Expect(causeOn(ctx, target, "fidelity/short")).To(And(HaveField("Stage", explain.Unknown), HaveField("Candidates", ContainElement("sampler"))))
		})
	})

	DescribeTable("calls as witnesses", func(ctx context.Context, options engine.Options, count OmegaMatcher) {
		reference, dir := start(ctx, engine.Options{}), filepath.Join(GinkgoT().TempDir(), "run")
		Expect(runner.Run(ctx, runner.Options{Targets: []runner.Target{{URL: start(ctx, options)}}, ReferenceURL: reference, Cases: selected("fidelity/short"), Seed: 1, Dir: dir})).Error().NotTo(HaveOccurred())
		Expect(explain.Witnesses(ctx, explain.Options{
			Dir: dir, Wanted: func(r oracles.Result) bool { return r.Oracle == "fidelity" }, Engine: func(*history.Case) (string, error) { return reference, nil },
		})).To(count)
	},
		Entry("the other replies of a case whose tokens and logprobs are wrong", engine.Options{Window: 32}, BeNumerically(">", 0)),
		Entry("none whose logprobs are right", engine.Options{Fault: "hidden-penalty"}, BeZero()),
	)

	It("does not blame the parser for calls that go missing, when no reference can vouch for the tokens", func(ctx context.Context) {
		cause := causeWith(ctx, "", start(ctx, engine.Options{Fault: "tree-mask"}), "tool-loss/tokens=400/tools=2")
		Expect(cause.Stage).To(Equal(explain.Unknown))
	})

	It("says that no hypothesis fits a stale cache, and does not confirm its guess", func(ctx context.Context) {
		cause := causeOn(ctx, start(ctx, engine.Options{Fault: "stale-kv"}), "greedy-determinism")
		Expect(cause).To(And(HaveField("Stage", oracles.Cache), HaveField("Match", ""), HaveField("Confirmed", false)))
		var text strings.Builder
		Expect(explain.Write(&text, []explain.Cause{cause, cause})).To(Succeed())
		Expect(text.String()).To(MatchRegexp(`(?s)stage +cache \(likely\).*none of the \d+ that were tried.*likewise +greedy-determinism/\w+\n$`))
	})
})
