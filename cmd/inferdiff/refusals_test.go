package main

import (
	"context"
	"os"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
)

var _ = Describe("A server that refuses or drops something", Ordered, ContinueOnFailure, func() {
	var healthy string
	BeforeAll(func(ctx context.Context) {
		server, err := engine.Start(context.WithoutCancel(ctx), engine.Options{Weights: canary.Name, Device: "cpu"})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(server.Close)
		healthy = server.URL()
	})
	BeforeEach(func() { GinkgoT().Chdir(GinkgoT().TempDir()) })

	// Each run has a case that passes, whatever the server lacks.
	run := func(ctx context.Context, url, flags string) transcript {
		return inferdiff(ctx, append([]string{"run", url, "--device", "cpu", "--filter", "eos-overrun/misleading/plain"}, strings.Fields(flags)...)...)
	}
	ends := func(code int, pattern string) types.GomegaMatcher {
		return And(HaveField("Stdout", MatchRegexp(pattern)), HaveField("Code", code))
	}
	refusing := func(refuses func(gjson.Result) bool) string {
		return mockserver.Refusing(healthy, "Bad Request", refuses)
	}
	having := func(path string) func(gjson.Result) bool {
		return func(request gjson.Result) bool { return request.Get(path).Exists() && request.Get(path).Raw != "false" }
	}
	afterRequests := func(count int32) func(gjson.Result) bool {
		var seen atomic.Int32
		return func(gjson.Result) bool { return seen.Add(1) > count }
	}

	DescribeTable("is inconclusive by itself, fails against any reference, and passes with one declaration",
		func(ctx context.Context, refuses func(gjson.Result) bool, name, advice, declaration, untested string) {
			url, filter := refusing(refuses), "--filter "+name
			Expect(run(ctx, url, filter)).To(ends(exitInconclusive, `nothing explains why[^\n]*pass --declare `+advice+`\n`))
			Expect(run(ctx, url, filter+" --git-bisect").Code).To(Equal(125))
			Expect(run(ctx, url, filter+" --weights canary")).To(ends(exitFail, `fail `+name))
			Expect(run(ctx, url, filter+" --reference "+healthy)).To(ends(exitFail, `fail `+name))
			Expect(run(ctx, healthy, filter+" --save-baseline base.jsonl").Code).To(Equal(exitPass))
			Expect(run(ctx, url, filter+" --reference base.jsonl")).To(ends(exitFail, `fail `+name))
			Expect(run(ctx, url, filter+" --reference base.jsonl --declare "+declaration)).To(ends(exitPass, `\npass: 1 passed, 0 failed, 1 skipped; not tested: `+untested+` \(`))
		},
		Entry("tools", having("tools"), "tool-leakage/two-calls", "unsupported=tools", "unsupported=tools", "tools"),
		Entry("streams", having("stream"), "eos-overrun/misleading/stream", "unsupported=streaming", "unsupported=streaming", "streaming"),
		Entry("tools' results", having(`messages.#(role=="tool")`), "tool-leakage/short", "unsupported=tool-results", "unsupported=tool-results", "tool-results"),
		Entry("a field", having("seed"), "tool-loss/tokens=400/tools=1", "unsupported=seed", "unsupported=seed", "seed"),
		Entry("long prompts", func(r gjson.Result) bool { return len(r.Raw) > 4000 }, "corrupted-weights/long", "context_length=N", "context_length=1000", "long prompts"),
	)

	It("fails for a tool's result under --require tools", func(ctx context.Context) {
		Expect(run(ctx, refusing(having(`messages.#(role=="tool")`)), "--filter tool-leakage/short --require tools")).To(ends(exitFail, "tools is required"))
	})

	It("fails once it refuses everything, also where the step is optional, and judge agrees", func(ctx context.Context) {
		ran := run(ctx, refusing(afterRequests(25)), "--filter eos-overrun/misleading/stream --filter eos-overrun/efforts/plain --out run")
		Expect(ran).To(ends(exitFail, `(?s)now refuses even the trivial request.*\nfail: 1 passed, 2 failed`))
		Expect(inferdiff(ctx, "judge", "run")).To(Equal(transcript{Code: exitFail, Stdout: ran.Stdout}))
		Expect(os.ReadFile("run/history.jsonl")).To(ContainSubstring(`"case":"","probe":{"request":"{\"messages\":[{\"role\":\"user\",\"content\":\"Count from one`))
	})

	It("fails a soak for a single refusal of what it serves otherwise", func(ctx context.Context) {
		writeFile("soak.yaml", "{name: s, soak: true, steps: [{task: sum, request: {temperature: 0, seed: 1}}], checks: [known-answer]}")
		var seen atomic.Int32
		url := refusing(func(r gjson.Result) bool { return r.Get("seed").Exists() && seen.Add(1) == 20 })
		Expect(inferdiff(ctx, "run", url, "--scenarios", "soak.yaml", "--requests", "40")).To(
			ends(exitFail, `2.5% of requests fail[^\n]*refuses a request`))
	})

	It("does not pass a soak in which a rare kind of request is always refused", func(ctx context.Context) {
		writeFile("soak.yaml", "{name: s, soak: true, steps: [{task: sum}, {task: sum, chance: 0.04, request: {top_k: 3}}], checks: [no-leak]}")
		Expect(inferdiff(ctx, "run", refusing(having("top_k")), "--scenarios", "soak.yaml", "--requests", "100")).To(
			ends(exitInconclusive, `in \d of \d+ rounds: [^\n]*--declare unsupported=top_k`))
	})

	It("fails for dropped tools if the template or a trusted server has them", func(ctx context.Context) {
		url := mockserver.Rewriting(healthy, func(request []byte) ([]byte, error) { return sjson.DeleteBytes(request, "tools") })
		Expect(inferdiff(ctx, "canary", "export", "files").Code).To(Equal(exitPass))
		const filter = "--filter tool-leakage/two-calls "
		Expect(run(ctx, url, filter+"--files files/canary.gguf")).To(ends(exitFail, "leaves tools out of the prompt, although the model's chat template has them"))
		Expect(run(ctx, url, filter+"--reference "+healthy)).To(ends(exitFail, "leaves tools out of the prompt, although the reference takes them"))
		By("passing where nothing says that the model has any")
		Expect(run(ctx, url, filter)).To(ends(exitPass, "not tested: tools"))
		Expect(run(ctx, url, filter+"--reference "+mockserver.Refusing(healthy, "no", having("tools")))).To(ends(exitPass, "not tested: tools"))
		Expect(run(ctx, mockserver.Refusing(healthy, "library/smol:latest does not support tools", having("tools")), filter+"--model smol")).To(ends(exitPass, "not tested: tools"))
	})

	It("skips tools, forced ones too, if it names the flags that it was started without", func(ctx context.Context) {
		url := mockserver.Refusing(healthy, "auto requires --enable-auto-tool-choice", having("tools"))
		const flags = "--suite all --filter tool-leakage/two-calls --filter tool-choice-forced --weights canary"
		Expect(run(ctx, url, flags)).To(ends(exitPass, `(?s)started without.*--enable-auto-tool-choice.*not tested: tools`))
		Expect(run(ctx, url, flags+" --require tools")).To(ends(exitFail, "tools is required"))
	})

	It("fails for reasoning that the reference has", func(ctx context.Context) {
		url := mockserver.Rewriting(healthy, func(request []byte) ([]byte, error) {
			request, _ = sjson.DeleteBytes(request, "reasoning_effort")
			return sjson.SetBytes(request, "chat_template_kwargs.enable_thinking", false)
		})
		Expect(inferdiff(ctx, "run", url, "--filter", "eos-overrun/efforts/plain", "--reference", healthy)).To(ends(exitFail, "although the model reasons on the reference"))
	})

	It("passes without an optional field that it never takes, and says so", func(ctx context.Context) {
		url := mockserver.Refusing(healthy, "response_format is not supported", having("response_format"))
		Expect(run(ctx, url, "--filter degeneration/plain/tokens=400 --weights canary")).To(ends(exitPass, `\npass: 2 passed, 0 failed; not tested: response_format`))
	})

	It("does not excuse an optional step for a field that it took before", func(ctx context.Context) {
		const filter = "--filter eos-overrun/efforts/plain"
		high := func(r gjson.Result) bool { return r.Get("reasoning_effort").Str == "high" }
		Expect(run(ctx, refusing(high), filter)).To(ends(exitInconclusive, "nothing explains why"))
		openly := mockserver.Refusing(healthy, "reasoning_effort must be low or medium", high)
		Expect(run(ctx, openly, filter)).To(ends(exitPass, "not tested: reasoning_effort=high"))
		Expect(run(ctx, openly, filter+" --require requests").Code).To(Equal(exitFail))
	})

	It("fails for an optional stream that the baseline or a trusted server has", func(ctx context.Context) {
		const filter = "--suite all --filter schema/object "
		url := mockserver.Refusing(healthy, "not supported", func(r gjson.Result) bool { return r.Get("stream").Bool() && r.Get("response_format").Exists() })
		Expect(run(ctx, url, filter+"--save-baseline lacking.jsonl").Code).To(Equal(exitPass))
		Expect(run(ctx, url, filter+"--reference lacking.jsonl").Code).To(Equal(exitPass))
		Expect(run(ctx, healthy, filter+"--save-baseline base.jsonl").Code).To(Equal(exitPass))
		Expect(run(ctx, url, filter+"--reference base.jsonl")).To(ends(exitFail, "passed in the baseline"))
		Expect(run(ctx, url, filter+"--reference "+healthy)).To(ends(exitFail, "that the reference serves"))
		Expect(run(ctx, url, filter+"--save-baseline base.jsonl").Stderr).To(ContainSubstring("tests less"))
	})

	It("needs one declaration if it takes tools only unstreamed", func(ctx context.Context) {
		url := refusing(func(r gjson.Result) bool { return r.Get("stream").Bool() && r.Get("tools").Exists() })
		Expect(run(ctx, url, "--filter tool-leakage/two-calls")).To(ends(exitInconclusive, "--declare unsupported=streamed-tools"))
		Expect(run(ctx, url, "--filter tool-leakage/two-calls --declare unsupported=streamed-tools")).To(ends(exitPass, "2 passed, 0 failed; not tested: streamed-tools"))
	})

	It("is tested without system messages if its model takes none", func(ctx context.Context) {
		system := having(`messages.#(role=="system")`)
		gemma := mockserver.Refusing(healthy, "System role not supported", system)
		Expect(run(ctx, gemma, "--save-baseline without.jsonl")).To(ends(exitPass, `\npass: 1 passed, 0 failed; not tested: system messages`))
		Expect(run(ctx, gemma, "--reference without.jsonl").Code).To(Equal(exitPass))
		By("failing if the model is known to take them")
		Expect(run(ctx, healthy, "--save-baseline with.jsonl").Code).To(Equal(exitPass))
		Expect(run(ctx, gemma, "--reference with.jsonl").Code).To(Equal(exitFail))
		Expect(run(ctx, gemma, "--weights canary").Code).To(Equal(exitFail))
		By("asking if the refusal does not say why")
		Expect(run(ctx, mockserver.Refusing(healthy, "failed to cache the system prompt", system), "")).To(ends(exitInconclusive, "--declare unsupported=system"))
		Expect(run(ctx, refusing(system), "--declare unsupported=system").Code).To(Equal(exitPass))
	})

	It("is tested on a scenario that sends none of the parameters that it refuses", func(ctx context.Context) {
		writeFile("plain.yaml", `{name: plain, steps: [{request: {messages: [{role: user, content: "What is 2+2?"}]}}], checks: [no-leak]}`)
		url := refusing(func(r gjson.Result) bool {
			return r.Get("temperature").Exists() || r.Get("max_tokens").Exists() || r.Get("max_completion_tokens").Exists() && r.Get("max_completion_tokens").Int() < 16
		})
		Expect(inferdiff(ctx, "run", url, "--scenarios", "plain.yaml")).To(ends(exitPass, "1 passed"))
	})

	It("is sent the limit's other name once max_tokens is declared", func(ctx context.Context) {
		url := refusing(having("max_tokens"))
		Expect(run(ctx, url, "")).To(ends(exitInconclusive, "--declare unsupported=max_tokens"))
		Expect(run(ctx, url, "--declare unsupported=max_tokens")).To(ends(exitPass, "1 passed"))
	})

	It("passes an empty shard, which leaves the verdict to the others", func(ctx context.Context) {
		Expect(run(ctx, healthy, "--shard 1/2 --out one --junit one.xml").Code).To(Equal(exitPass))
		Expect(run(ctx, healthy, "--shard 2/2 --out two --junit two.xml")).To(ends(exitPass, "skipped: this shard has no case"))
		Expect(os.ReadFile("two.xml")).To(ContainSubstring(`errors="0"`))
		Expect(inferdiff(ctx, "report", "one", "two")).To(ends(exitPass, "1 passed"))
	})

	DescribeTable("has a bad declaration refused",
		func(ctx context.Context, word, message string) {
			Expect(inferdiff(ctx, "run", healthy, "--declare", word)).To(And(HaveField("Code", exitBadInput), HaveField("Stderr", ContainSubstring(message))))
		},
		Entry(nil, "kv-cache=q4_0", `did you mean "kv_cache"?`),
		Entry(nil, "kv_cache=q4", `unknown value "q4"`),
		Entry(nil, "context_length", "context_length must be"),
		Entry(nil, "unsupported=tool-result", `did you mean "tool-results"?`),
		Entry(nil, "unsupported=", "is not KEY=VALUE"),
	)
})
