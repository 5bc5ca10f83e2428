package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	engine "github.com/inferdiff/inferdiff/reference-engine"
)

func canaryWith(ctx context.Context, options engine.Options) string {
	GinkgoHelper()
	options.Weights, options.Threads = "canary", 1
	server, err := engine.Start(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server.URL()
}

func withholding(url string, fields ...string) string {
	return mockserver.Rewriting(url, func(request []byte) (_ []byte, err error) {
		for _, field := range fields {
			request, err = sjson.DeleteBytes(request, field)
		}
		return request, err
	})
}

func exits(code int, output ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Code", code)}
	for _, pattern := range output {
		matchers = append(matchers, WithTransform(func(t transcript) string { return t.Stdout + t.Stderr }, MatchRegexp(pattern)))
	}
	return And(matchers...)
}

var _ = Describe("--reference", func() {
	BeforeEach(func() { GinkgoT().Chdir(GinkgoT().TempDir()) })
	noIDs, textOnly := []string{"return_token_ids"}, []string{"return_token_ids", "logprobs", "top_logprobs"}

	DescribeTableSubtree("as a server", func(hiddenByReference, hiddenByTarget []string) {
		DescribeTable("judges", func(ctx context.Context, options engine.Options, filter string, outcome OmegaMatcher) {
			reference, target := canaryWith(ctx, engine.Options{}), canaryWith(ctx, options)
			if hiddenByReference != nil {
				reference, target = withholding(reference, hiddenByReference...), withholding(target, hiddenByTarget...)
			}
			Expect(inferdiff(ctx, "run", target, "--reference", reference, "--filter", filter)).To(outcome)
		},
			Entry("a healthy lossy cache", engine.Options{KV: "q8_0", NGram: true}, "fidelity/short", exits(exitPass, `16 of 16 prompts`, `\(live; `)),
			Entry("a penalty", engine.Options{Fault: "hidden-penalty"}, "fidelity/short", exits(exitFail, `stray from the reference`, `first bad token`)),
			Entry("an overrun", engine.Options{Fault: "eos-in-bonus"}, "eos-overrun/easy/plain", exits(exitFail, `ran past the end`)),
			Entry("calls that are never reached", engine.Options{Fault: "kv-quant-broken"}, "tool-leakage/short", exits(exitFail, `the reference makes a call`)),
		)
	},
		Entry("with a scoring route", nil, nil),
		Entry("with logprobs", noIDs, noIDs),
		Entry("with logprobs, for a target with none", noIDs, textOnly),
	)

	It("weighs every token through a scoring route", func(ctx context.Context) {
		ran := inferdiff(ctx, "run", canaryWith(ctx, engine.Options{Fault: "hidden-penalty"}), "--reference", canaryWith(ctx, engine.Options{}), "--filter", "fidelity/short", "--out", "run")
		Expect(ran).To(exits(exitFail, "stray from the reference"))
		Expect(os.ReadFile("run/history.jsonl")).To(And(ContainSubstring(`"source":"token ids"`), Not(ContainSubstring(`"partial"`))))
	})

	It("finds a fault that is far below the noise of other servers, live and by a baseline", func(ctx context.Context) {
		sound, faulty := canaryWith(ctx, engine.Options{}), canaryWith(ctx, engine.Options{Fault: "rope-base"})
		Expect(inferdiff(ctx, "run", sound, "--weights", "canary", "--filter", "fidelity/short", "--save-baseline", "base.jsonl")).To(exits(exitPass))
		for i, reference := range []string{sound, "base.jsonl"} {
			folder := fmt.Sprint("run", i)
			ran := inferdiff(ctx, "run", faulty, "--reference", reference, "--filter", "fidelity/short", "--out", folder)
			Expect(ran).To(exits(exitFail, "the differences recur"))
			Expect(inferdiff(ctx, "judge", folder).Stdout).To(Equal(ran.Stdout))
		}
	})

	It("goes by tool calls, and skips fidelity, if the server gives no logprobs", func(ctx context.Context) {
		reference := withholding(canaryWith(ctx, engine.Options{}), textOnly...)
		Expect(inferdiff(ctx, "run", canaryWith(ctx, engine.Options{Fault: "kv-quant-broken"}), "--reference", reference, "--filter", "fidelity/short", "--filter", "tool-leakage/arguments")).
			To(exits(exitFail, `fidelity/short +│ skipped`, `the reference gets it right`))
	})

	It("pads as a baseline did, whatever counted its tokens, and finds a penalty by its replies", func(ctx context.Context) {
		Expect(inferdiff(ctx, "run", "--filter", "fidelity/long", "--seed", "5", "--save-baseline", "base.jsonl")).To(exits(exitPass))
		Expect(inferdiff(ctx, "run", canaryWith(ctx, engine.Options{}), "--reference", "base.jsonl", "--filter", "fidelity/long")).To(exits(exitPass, `unchanged +│ 16 of 16`, `seed 5`))
		Expect(inferdiff(ctx, "run", canaryWith(ctx, engine.Options{Fault: "hidden-penalty"}), "--reference", "base.jsonl", "--filter", "fidelity/long")).To(exits(exitFail, `newly failing`))
	})

	It("is inconclusive on a case that needs replies which the baseline lacks", func(ctx context.Context) {
		writeFile("sum.yaml", twoPlusTwo)
		server := canaryWith(ctx, engine.Options{})
		Expect(inferdiff(ctx, "run", server, "--scenarios", "sum.yaml", "--save-baseline", "base.jsonl")).To(exits(exitPass))
		ran := inferdiff(ctx, "run", server, "--scenarios", "sum.yaml", "--suite", "core", "--filter", "two-plus-two", "--filter", "fidelity/short", "--reference", "base.jsonl", "--out", "run")
		Expect(ran).To(exits(exitInconclusive, `fidelity/short +│ inconclusive`, "1 unchanged", "record the baseline anew"))
		Expect(inferdiff(ctx, "judge", "run").Stdout).To(Equal(ran.Stdout))
	})

	It("opens the first format of a baseline", func(ctx context.Context) {
		ran := inferdiff(ctx, "run", canaryWith(ctx, engine.Options{}), "--reference", filepath.Join(testdata, "baseline-1.jsonl"), "--scenarios", filepath.Join(testdata, "baseline-1.yaml"))
		Expect(ran).To(exits(exitPass, "0 newly failing, 0 fixed, 1 unchanged", "recorded; inferdiff"))
	})

	Describe("as a run", func() {
		const three = `name: say
matrix: {word: [one, two, three]}
steps: [{request: {messages: [{role: user, content: $word}], temperature: 0}}, {request: {messages: [{role: user, content: Hi}], stream: true}}]
checks: [no-leak]`
		leakingOn := func(streams bool, words ...string) string {
			return mockserver.Start(mockserver.Script{Streams: streams, Say: func(question string) string {
				return "Fine." + map[bool]string{true: "<|im_end|>"}[strings.Contains(strings.Join(words, " "), question)]
			}}).URL
		}
		against := func(ctx context.Context, target string, flags ...string) transcript {
			return inferdiff(ctx, append([]string{"run", target, "--scenarios", "say.yaml", "--reference", "base"}, flags...)...)
		}
		BeforeEach(func(ctx context.Context) {
			writeFile("say.yaml", three)
			Expect(inferdiff(ctx, "run", leakingOn(true, "one", "two"), "--scenarios", "say.yaml", "--out", "base", "--save-baseline", "base.jsonl")).
				To(exits(exitFail, "keeps only the verdicts of these cases.*: say/word=one, say/word=two\n"))
		})

		It("shows what is newly failing, fixed and unchanged, and judge needs no baseline to agree", func(ctx context.Context) {
			ran := against(ctx, leakingOn(true, "one", "three"), "--out", "run")
			Expect(ran).To(exits(exitFail, `one +│ known +│ unchanged`, `two +│ pass +│ fixed`, `three +│ fail +│ newly failing`, `1 newly failing, 1 fixed, 1 unchanged`))
			Expect(os.RemoveAll("base")).To(Succeed())
			Expect(inferdiff(ctx, "judge", "run").Stdout).To(Equal(ran.Stdout))
			results, err := os.ReadFile("run/results.json")
			Expect(gjson.GetBytes(results, "results.#.change").String(), err).To(Equal(`["unchanged","fixed","newly failing"]`))
		})

		It("has explain and reduce look into what is new, and not what is known", func(ctx context.Context) {
			Expect(against(ctx, leakingOn(true, "one", "three"), "--out", "run")).To(exits(exitFail))
			Expect(inferdiff(ctx, "explain", "run").Stdout).To(And(ContainSubstring("word=three"), Not(ContainSubstring("word=one"))))
			Expect(inferdiff(ctx, "explain", "run", "--filter", "say/word=one")).To(exits(exitInconclusive, "word=one"))
			Expect(inferdiff(ctx, "reduce", "run")).To(exits(exitPass, "whole case .* --filter say/word=three"))
		})

		It("has explain call a lost or required feature missing, and blame no stage", func(ctx context.Context) {
			Expect(against(ctx, leakingOn(false), "--filter", "say/word=three", "--out", "lost")).To(exits(exitFail))
			Expect(inferdiff(ctx, "run", leakingOn(false), "--scenarios", "say.yaml", "--require", "streaming", "--out", "required")).To(exits(exitFail))
			for _, run := range []string{"lost", "required"} {
				Expect(inferdiff(ctx, "explain", run)).To(exits(exitPass, "missing feature", "lacks this: streaming"))
				Expect(inferdiff(ctx, "reduce", run)).To(exits(exitInconclusive, "no such failure"))
			}
		})

		It("has explain look into a case that the run did not finish", func(ctx context.Context) {
			events, err := os.ReadFile("base/history.jsonl")
			Expect(err).NotTo(HaveOccurred())
			writeFile("base/history.jsonl", regexp.MustCompile(`(?s)^.*?"exchange":[^\n]*\n`).FindString(string(events)))
			Expect(inferdiff(ctx, "explain", "base")).To(exits(exitInconclusive, "word=one", "no-leak"))
		})

		It("passes if only the old failures are left", func(ctx context.Context) {
			Expect(against(ctx, leakingOn(true, "one", "two"))).To(exits(exitPass, "3 unchanged"))
		})

		It("fails a feature that is gone", func(ctx context.Context) {
			Expect(against(ctx, leakingOn(false), "--filter", "say/word=three")).To(exits(exitFail, "passed in the baseline, and can no longer be tested: the server does not stream"))
		})

		It("reads a file that an editor has saved", func(ctx context.Context) {
			text, err := os.ReadFile("base.jsonl")
			Expect(err).NotTo(HaveOccurred())
			writeFile("edited.jsonl", "\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n\r\n"))
			Expect(against(ctx, leakingOn(true, "one"), "--reference", "edited.jsonl")).To(exits(exitPass, "1 fixed"))
			writeFile("merged.jsonl", string(text)+"<<<<<<< HEAD\n")
			Expect(against(ctx, leakingOn(true), "--reference", "merged.jsonl")).To(exits(exitBadInput, `merged.jsonl:\d+: invalid character`))
		})

		It("refuses another seed", func(ctx context.Context) {
			Expect(against(ctx, leakingOn(true), "--seed", "2")).To(exits(exitBadInput, "has seed 1, and this run 2"))
		})

		It("compares the cases that it has, and names the others", func(ctx context.Context) {
			writeFile("say.yaml", strings.Replace(three, "three]", "three, four]", 1))
			Expect(against(ctx, leakingOn(true, "one"))).To(exits(exitPass, `four +│ pass +│ not in the baseline`, "1 fixed, 2 unchanged; 1 not in the baseline, so judged without it: say/word=four\n"))
			Expect(against(ctx, leakingOn(true, "four"))).To(exits(exitFail, `four +│ fail`))
		})

		It("lets no verdict on other requests excuse a failure, or make one of a skip", func(ctx context.Context) {
			writeFile("say.yaml", strings.Replace(three, "Hi", "Hello", 1))
			Expect(against(ctx, leakingOn(true, "one"))).To(exits(exitFail, `one +│ fail +│ not in the baseline`))
			Expect(against(ctx, leakingOn(false)).Stdout).To(And(ContainSubstring("3 not in the baseline"), Not(ContainSubstring("passed in the baseline"))))
		})
	})

	It("keeps the replies of a baseline whose only fault is in their wrapping", func(ctx context.Context) {
		upstream, err := url.Parse(canaryWith(ctx, engine.Options{}))
		Expect(err).NotTo(HaveOccurred())
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream.Host})
		proxy.ModifyResponse = func(response *http.Response) error {
			body, err := io.ReadAll(response.Body)
			response.Body = io.NopCloser(bytes.NewReader(regexp.MustCompile(`"total_tokens":\d`).ReplaceAll(body, []byte(`"total_tokens":1`))))
			return err
		}
		miscounting := httptest.NewServer(proxy)
		DeferCleanup(miscounting.Close)
		Expect(inferdiff(ctx, "run", miscounting.URL, "--filter", "fidelity/short", "--save-baseline", "base.jsonl")).To(exits(exitFail, "usage"))
		Expect(inferdiff(ctx, "run", canaryWith(ctx, engine.Options{Fault: "hidden-penalty"}), "--reference", "base.jsonl", "--filter", "fidelity/short")).
			To(exits(exitFail, "stray from the reference"))
	})

	It("keeps the password in its URL out of the run", func(ctx context.Context) {
		writeFile("sum.yaml", twoPlusTwo)
		reference := strings.Replace(canaryWith(ctx, engine.Options{}), "://", "://me:hunter2@", 1)
		Expect(inferdiff(ctx, "run", "--scenarios", "sum.yaml", canaryWith(ctx, engine.Options{}), "--reference", reference, "--out", "run")).To(exits(exitPass))
		Expect(os.ReadFile("run/run.json")).To(And(ContainSubstring("--reference"), Not(ContainSubstring("hunter2"))))
	})

	It("refuses a baseline of other weights", func(ctx context.Context) {
		writeFile("sum.yaml", twoPlusTwo)
		Expect(inferdiff(ctx, "canary", "export", "model").Code).To(Equal(exitPass))
		Expect(inferdiff(ctx, "run", "--scenarios", "sum.yaml", "--weights", "model", "--out", "base")).To(exits(exitPass))
		Expect(inferdiff(ctx, "run", "--scenarios", "sum.yaml", "--weights", "model/canary.gguf", "--reference", "base")).To(exits(exitBadInput, "is of other weights: canary.gguf has the SHA-256"))
	})

	DescribeTable("is refused", func(ctx context.Context, line, message string) {
		Expect(inferdiff(ctx, strings.Fields("run http://127.0.0.1:1 "+line)...)).To(exits(exitBadInput, message))
	},
		Entry(nil, "--reference http://127.0.0.1:1", "its own reference"),
		Entry(nil, "--reference http://127.0.0.1:2 --weights canary", "two references"),
		Entry(nil, "--reference missing.jsonl", "missing.jsonl: no such file"),
		Entry(nil, "--reference engine", "pass --weights"),
		Entry(nil, "--save-baseline nowhere/base.jsonl", "a folder that exists"),
	)
})

var testdata, _ = filepath.Abs("testdata")
