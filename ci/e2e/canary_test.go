package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/ci/internal/servers"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

var (
	atAnyLength = []string{"--max-prompt-tokens", "0"}
	ngram       = []string{"--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "3", "--spec-ngram-simple-size-m", "8"}
)

var _ = Describe("the canary", func() {
	var folder string
	BeforeEach(func(ctx context.Context) {
		folder = exportedCanary(ctx)
	})
	onLlama := func(ctx context.Context, flags ...string) string {
		return started(servers.Llama{
			Program: testassets.Need("llama/bin/llama-server"), Weights: filepath.Join(folder, "canary.gguf"),
			ContextLength: 10240, Flags: append(flags, "--jinja", "--parallel", "1"),
		}.Start(ctx)).URL()
	}
	onOllama := func(ctx context.Context, parameters map[string]string) string {
		return started(servers.Ollama{
			Program: testassets.Need("ollama/bin/ollama"), Modelfile: filepath.Join(folder, "Modelfile"), Parameters: parameters,
		}.Start(ctx)).URL()
	}
	withWeights := func(ctx context.Context, url string, flags ...string) outcome {
		return run(ctx, url, slices.Concat(atAnyLength, []string{"--weights", "canary"}, flags)...)
	}

	It("passes all seven scenarios with no arguments, none skipped, and says what to do next", slow, func(ctx context.Context) {
		o := execute(ctx, program, "run")
		o.expectPass()
		Expect(o.Stdout).To(And(
			MatchRegexp(`\npass: \d+ passed, 0 failed \(`), Not(ContainSubstring("skipped")), ContainSubstring("run http://127.0.0.1:8080 --weights")))
		for _, scenario := range []string{"tool-leakage", "eos-overrun", "greedy-determinism", "degeneration", "tool-loss", "corrupted-weights", "fidelity"} {
			Expect(o.Stdout).To(ContainSubstring("│ " + scenario))
		}
	})

	It("shows that damage lasts, though other scenarios have prompts as long", func(ctx context.Context) {
		o := withWeights(ctx, canaryWith(ctx, "poison-after-long-prompt"), "--filter", "eos-overrun/efforts-6500/plain", "--filter", "degeneration/plain/tokens=6500", "--filter", "tool-leakage/short")
		Expect(o.Results).To(ContainElement(HaveField("Summary", ContainSubstring("the damage lasts"))))
		Expect(o.cases("pass")).To(ContainElement("tool-leakage/short"))
	})

	// The nightly run has these with the long cases too.
	DescribeTableSubtree("on", slow, notAtNight, func(server string, start func(context.Context) string, skips []string) {
		flags := []string{"--weights", "canary", "--timeout", "1m"}
		It("passes the core suite", func(ctx context.Context) {
			o := run(ctx, start(ctx), flags...)
			o.expectPass()
			Expect(o.Results).NotTo(ContainElement(HaveField("Lacks", Not(BeElementOf("", "long-prompts", "drafts", "files")))))
		})

		It("passes the contract suite but for its known failures", func(ctx context.Context) {
			o := run(ctx, start(ctx), slices.Concat(flags, knownTo(server), skips, []string{"--suite", "contract"})...)
			o.expectPass()
			Expect(o.cases("fail")).To(ContainElement("tool-choice-forced/named"))
		})
	},
		EntryDescription("%[1]s"),
		// The first two take half of its time. In the third, a hot sample may be invalid UTF-8, which it answers with a 500.
		Entry(nil, "llama.cpp", func(ctx context.Context) string { return onLlama(ctx) }, []string{"--skip", "{cross-talk,batch,sampler}"}),
		Entry(nil, "ollama", func(ctx context.Context) string { return onOllama(ctx, nil) }, nil),
	)

	It("finds Ollama's deadlock after a hang-up", Label("nightly"), slow, func(ctx context.Context) {
		url := onOllama(ctx, nil)
		var o outcome
		for try := 0; try < 500 && o.Code == 0; try++ {
			o = run(ctx, url, "--suite", "contract", "--filter", hangUps, "--timeout", "20s")
		}
		o.expectFailure("well-formed", "after a client hung up, the server stopped answering")
	})

	It("fails tool-loss on llama.cpp with a template that drops the tools", func(ctx context.Context) {
		settings, err := os.ReadFile(filepath.Join(folder, "tokenizer_config.json"))
		Expect(err).NotTo(HaveOccurred())
		template := filepath.Join(folder, "no-tools.jinja")
		Expect(os.WriteFile(template, []byte(strings.Replace(gjson.GetBytes(settings, "chat_template").Str, "(tool | tojson) + ", "", 1)), 0o600)).To(Succeed())
		o := withWeights(ctx, onLlama(ctx, "--chat-template-file", template), "--filter", "tool-loss/tokens=400")
		o.expectFailure("tool-calls", "it fails without the padding too")
	})

	It("fails tool-loss on Ollama with a 2,048-token window, and only beyond that", func(ctx context.Context) {
		o := withWeights(ctx, onOllama(ctx, map[string]string{"num_ctx": "2048"}), "--filter", "tool-loss/tokens=400/tools=2", "--filter", "tool-loss/tokens=6500/tools=2")
		o.expectFailure("whole-prompt", "silently cut")
		Expect(o.cases("pass")).To(ConsistOf("tool-loss/tokens=400/tools=2"))
	})

	It("raises no alarm on llama.cpp with speculation, on tonight's seed", Label("nightly"), slow, func(ctx context.Context) {
		reference := map[int64][]string{1: {"--weights", "canary"}}[GinkgoRandomSeed()%2]
		run(ctx, onLlama(ctx, ngram...), append(reference, "--seed", tonightsSeed())...).expectPass()
	})

	DescribeTable("raises no alarm on llama.cpp in 20 seeds, half of them with no reference", weekly, slowest,
		func(ctx context.Context, flags []string) {
			url := onLlama(ctx, flags...)
			for seed := 1; seed <= 20; seed++ {
				reference := map[int][]string{1: {"--weights", "canary"}}[seed%2]
				o := run(ctx, url, slices.Concat(atAnyLength, reference, []string{"--seed", strconv.Itoa(seed)})...)
				Expect(o.Code).To(Equal(0), "seed %d", seed)
			}
		},
		Entry("without speculation", nil), Entry("with speculation", ngram),
	)
})

var _ = Describe("SmolLM2, which cannot call tools, is skipped with the reason", func() {
	expectSkip := func(o outcome, reason string) {
		GinkgoHelper()
		Expect(o.Code).To(Equal(3), "nothing is tested")
		Expect(o.Results).To(HaveEach(And(HaveField("Verdict", "skipped"), HaveField("Summary", ContainSubstring(reason)))))
	}
	withTools := only([]string{"tool-loss", "tool-leakage", "eos-overrun/calls*", "degeneration/tools"})

	It("on llama.cpp", func(ctx context.Context) {
		url := llama(ctx, smolLM2("Q8_0"))
		expectSkip(run(ctx, url, withTools...), "its chat template has no place for them")
		expectSkip(run(ctx, url, append(withTools, "--weights", smolLM2("Q8_0"))...), "the model cannot call tools")
	})

	It("on Ollama", Label("nightly"), func(ctx context.Context) {
		expectSkip(run(ctx, ollama(ctx, smolLM2("Q8_0"), 1024, nil), withTools...), "does not support tools")
	})
})

var _ = Describe("selftest", func() {
	expectPass := func(ctx context.Context, flags ...string) {
		o := execute(ctx, program, append([]string{"selftest"}, flags...)...)
		AddReportEntry("selftest "+strings.Join(flags, " "), "\n"+o.Stdout)
		o.expectPass()
	}
	It("catches every fault, and passes a healthy engine", slow, notAtNight, func(ctx context.Context) { expectPass(ctx, "--evidence", "reference") })

	It("does so on tonight's seed, with tonight's level of evidence", Label("nightly"), slow, func(ctx context.Context) {
		expectPass(ctx, "--evidence", []string{"reference", "logprobs", "text"}[GinkgoRandomSeed()%3], "--seed", tonightsSeed())
	})

	It("passes the hybrid canary on both suites, with its MTP head or without by turns", Label("nightly"), slow, func(ctx context.Context) {
		expectPass(ctx, "--healthy", []string{"hybrid-mtp", "hybrid"}[GinkgoRandomSeed()%2], "--evidence", "reference", "--seed", tonightsSeed())
	})

	It("catches the faults that lie in the kernels on a GPU back end", Label("nightly"), slow, func(ctx context.Context) {
		GinkgoT().Setenv("LD_LIBRARY_PATH", testassets.Need("pocl/lib"))
		expectPass(ctx, "--device", "opencl", "--fault", "tree-mask,nan-weights,nan-long-prompt", "--evidence", "reference")
	})

	DescribeTable("at length", weekly, slowest, func(ctx context.Context, flags string) { expectPass(ctx, strings.Fields(flags)...) },
		Entry(nil, "--full"),
		Entry(nil, "--fault all --seeds 20 --evidence reference,text"),
		Entry(nil, "--healthy all --seeds 20 --evidence reference,text"),
	)
})
