package scripting_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/harness/judge"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	"github.com/inferdiff/inferdiff/oracles"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/canary"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
	"github.com/inferdiff/inferdiff/reference-engine/puppet"
	"github.com/inferdiff/inferdiff/runner"
	"github.com/inferdiff/inferdiff/scenarios"
)

func TestScripting(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Scripting")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func serve(ctx context.Context, weights, fault string) string {
	server := must(engine.Start(ctx, engine.Options{Weights: weights, Fault: fault, Threads: 1}))
	DeferCleanup(server.Close)
	return server.URL()
}

func puppetOf(ctx context.Context, template string) string {
	folder := GinkgoT().TempDir()
	Expect(must(puppet.New(ctx, checkpoint.TextFS(canary.Name, canary.Model()), template)).Export(folder)).To(Succeed())
	return folder
}

func realPuppet(ctx context.Context, path string) string {
	asset, file, _ := strings.Cut(path, "/")
	return puppetOf(ctx, string(must(fs.ReadFile(os.DirFS(testassets.Need(asset)), file+".jinja"))))
}

func builtIn(suite string, filters ...string) []scenarios.Case {
	return must(scenarios.Select(must(scenarios.LoadForPuppet(suite, nil, oracles.Checks())), filters, nil))
}

// verdicts gives each case's verdict, with the summary and the notes of the result that decides it. The stored run must be judged alike.
func verdicts(ctx context.Context, target, reference string, cases []scenarios.Case) map[string]string {
	GinkgoHelper()
	ran := must(runner.Run(ctx, runner.Options{
		Targets: []runner.Target{{URL: target}}, ReferenceURL: reference, Cases: cases, Seed: 1, Dir: filepath.Join(GinkgoT().TempDir(), "run"),
	}))
	lines := func(results []oracles.Result) map[string]string {
		worst, byCase := map[string]oracles.Verdict{}, map[string]string{}
		for _, r := range results {
			if r.Verdict.Outranks(worst[r.Case]) {
				worst[r.Case], byCase[r.Case] = r.Verdict, strings.Join(append([]string{string(r.Verdict) + ": " + r.Summary}, r.Notes...), "; ")
			}
		}
		return byCase
	}
	Expect(lines(must(judge.Stored(ran.Dir)).Results)).To(Equal(lines(ran.Results)))
	return lines(ran.Results)
}

var (
	passes = HavePrefix("pass: ")
	some   = []string{"control", "values/words", "turns/text", "turns/reasoning", "way-in/dialogue"}
)

var _ = Describe("A server with the built-in puppet", func() {
	var url string
	BeforeEach(func(ctx context.Context) { url = serve(ctx, puppet.Name, "") })
	without := func(key string) string {
		return mockserver.Rewriting(url, func(request []byte) ([]byte, error) { return sjson.DeleteBytes(request, key) })
	}

	DescribeTable("fails only for its template if its prompts end in more tokens", func(ctx context.Context, times int) {
		longer := mockserver.Rewriting(url, func(request []byte) ([]byte, error) {
			path := fmt.Sprintf("messages.%d.content", gjson.GetBytes(request, "messages.#").Int()-1)
			return sjson.SetBytes(request, path, gjson.GetBytes(request, path).Str+strings.Repeat(" Be brief.", times))
		})
		got := verdicts(ctx, longer, url, builtIn("core", some...))
		Expect(got["way-in/dialogue"]).To(HavePrefix("fail: the prompt ends otherwise than the template has it"))
		delete(got, "way-in/dialogue")
		Expect(got).To(HaveEach(passes))
	}, Entry("by a few", 1), Entry("by more than a short count has", 5), Entry("by more than its row has", 14))

	It("passes if it ignores the switch for thinking, or refuses it", func(ctx context.Context) {
		refusing := mockserver.Refusing(url, "unknown field", func(request gjson.Result) bool { return request.Get("chat_template_kwargs").Exists() })
		for _, target := range []string{without("chat_template_kwargs"), refusing} {
			Expect(verdicts(ctx, target, url, builtIn("core", some...))).To(HaveEach(passes))
		}
	})

	It("fails one case if it parses no call, whichever meets that first", func(ctx context.Context) {
		got := verdicts(ctx, without("tools"), url, builtIn("core", some...))
		Expect(got["control"]).To(HavePrefix("fail: even a plain call does not come back: the model was to say \"<tool_call>"))
		Expect(got["values/words"]).To(Equal("skipped: even a plain call does not come back; see control"))
		Expect(got["turns/text"]).To(passes)
		Expect(verdicts(ctx, without("tools"), url, builtIn("core", "values/words", "values/quotes"))).
			To(ConsistOf(HavePrefix("fail: even a plain call"), HaveSuffix("see values/words")))
	})

	It("fails one case if it has another model", func(ctx context.Context) {
		got := verdicts(ctx, serve(ctx, canary.Name, ""), url, builtIn("core", "control", "values/words"))
		Expect(got).To(ConsistOf(HavePrefix("fail: even a plain text does not come back"), HavePrefix("skipped: ")))
	})

	It("is not failed for what its grammar forbids", func(ctx context.Context) {
		forcing := mockserver.Rewriting(url, func(request []byte) ([]byte, error) {
			if !strings.Contains(string(request), `"name":"count"`) {
				return request, nil
			}
			return sjson.SetBytes(request, "tool_choice", "required")
		})
		Expect(verdicts(ctx, forcing, url, builtIn("core", "turns/text-like-call"))).To(ConsistOf(HavePrefix("skipped: the server's grammar forbids")))
	})

	DescribeTable("fails with the fault", func(ctx context.Context, fault, name, summary string) {
		Expect(verdicts(ctx, serve(ctx, puppet.Name, fault), url, builtIn("all", name))).To(ConsistOf(And(HavePrefix("fail: "), ContainSubstring(summary))))
	}, EntryDescription("%[1]s"),
		Entry(nil, "eos-in-draft", "ends-overrun/text", "runs on past the end of the turn"),
		Entry(nil, "eos-in-draft", "ends-overrun/call", "<|im_end|>"),
		Entry(nil, "think-leak", "control", "even a plain text after reasoning, streamed, does not come back"),
		Entry(nil, "length-as-stop", "ends-max-tokens/text/stream", "finish reason"),
		Entry(nil, "stop-not-held", "ends-stop/in-text", "the content of a cut reply is changed"),
		Entry(nil, "stop-not-held", "stop/inside", ""),
		Entry(nil, "stripped-values", "values/leading-space", `"    return x" comes back as "return x"`),
		Entry(nil, "held-text-lost", "turns/broken-call", "text vanishes"),
		Entry(nil, "past-text-dropped", "way-in/text-and-call", "rendered otherwise"),
		Entry(nil, "stop-not-held", "ends-stop-anywhere/text", "the content of a cut reply is changed"),
	)

	It("fails if it drops the reasoning that the template keeps", func(ctx context.Context) {
		dropping := mockserver.Rewriting(url, func(request []byte) ([]byte, error) {
			return []byte(strings.ReplaceAll(string(request), "A greeting fits.", "")), nil
		})
		Expect(verdicts(ctx, dropping, url, builtIn("core", "way-in-reasoning"))).To(HaveEach(MatchRegexp("^fail: .*A greeting fits.* becomes ")))
		Expect(verdicts(ctx, url, url, builtIn("core", "way-in-reasoning"))).To(HaveEach(passes))
	})

	It("may word tools in its own way, but change no letter of a message", func(ctx context.Context) {
		changing := mockserver.Rewriting(url, func(request []byte) ([]byte, error) {
			return []byte(strings.NewReplacer("Stores a value.", "Stores it.", "Be brief.", "Be brisk.").Replace(string(request))), nil
		})
		Expect(verdicts(ctx, changing, url, builtIn("core", "way-in/system", "way-in/call"))).To(And(
			HaveKeyWithValue("way-in/call", And(passes, ContainSubstring("in text"), ContainSubstring("Stores it."))),
			HaveKeyWithValue("way-in/system", MatchRegexp("^fail: .*Be brief.* becomes .*Be brisk")),
		))
	})

	It("says a user's raw text, and leaves a model that is no puppet alone", func(ctx context.Context) {
		path := filepath.Join(GinkgoT().TempDir(), "mine.yaml")
		Expect(os.WriteFile(path, []byte(`name: mine
matrix: {city: [Oslo, Lima]}
steps:
  - request: {messages: [{role: user, content: Go}], tools: [{type: function, function: {name: f}}]}
    say: {raw: '<tool_call>{"arguments":{"a":"Oslo"},"name":"f"}</tool_call>', calls: [{name: f, arguments: {a: $city}}]}
checks: [as-scripted]`), 0o600)).To(Succeed())
		cases := must(scenarios.Load("", []string{path}, oracles.Checks()))[0].Cases
		Expect(verdicts(ctx, url, url, cases)).To(And(HaveKeyWithValue("mine/city=Oslo", passes), HaveKeyWithValue("mine/city=Lima", HavePrefix("fail: "))))
		Expect(verdicts(ctx, url, "", cases)).To(HaveEach(HavePrefix("skipped: only a puppet's replies can be scripted")))
	})
})

var _ = It("Under Qwen's XML, only a value with no twin that fits its schema is demanded", func(ctx context.Context) {
	weights := realPuppet(ctx, "trl/trl/chat_templates/qwen3_6")
	cases := builtIn("core", "values/text-like-null", "schemas/type-list", "values/closing-tag")
	got := verdicts(ctx, serve(ctx, weights, "guessed-types"), serve(ctx, weights, ""), cases)
	Expect(got["values/text-like-null"]).To(HavePrefix("fail: a string becomes null"))
	Expect(got["values/closing-tag"]).To(HavePrefix("pass: the text has no one reading"))
	Expect(got["schemas/type-list"]).To(HavePrefix("fail: a string becomes a number"))
	Expect(verdicts(ctx, serve(ctx, weights, ""), serve(ctx, weights, ""), builtIn("core", "values/null"))).To(ConsistOf(And(passes, ContainSubstring("either may come"))))
})

var _ = DescribeTable("The engine passes every case of a puppet", Label("nightly"), func(ctx context.Context, template string, fewest int) {
	url := serve(ctx, realPuppet(ctx, template), "")
	passed := 0
	for name, verdict := range verdicts(ctx, url, url, builtIn("core")) {
		Expect(verdict).To(Or(passes, MatchRegexp("^skipped: the (template|format) ")), name)
		passed += strings.Count(verdict[:len("pass")], "pass")
	}
	Expect(passed).To(BeNumerically(">=", fewest))
}, EntryDescription("of %[1]s"),
	Entry(nil, "trl/trl/chat_templates/qwen3_6", 80),
	Entry(nil, "trl/trl/chat_templates/llama3_1", 65),
	Entry(nil, "trl/trl/chat_templates/gptoss", 70),
	Entry(nil, "llama-models/templates/GLM-4.7-Flash", 80),
	Entry(nil, "llama-models/templates/mistralai-Ministral-3-14B-Reasoning-2512", 75),
	Entry(nil, "llama-models/templates/deepseek-ai-DeepSeek-V3.2", 75),
	Entry(nil, "llama-models/templates/Kimi-K2-Thinking", 75),
	Entry(nil, "llama-models/templates/google-gemma-4-31B-it", 75),
	Entry(nil, "llama-models/templates/MiniMax-M2", 75),
	Entry(nil, "llama-models/templates/ibm-granite-granite-4.0", 70),
)

var _ = DescribeTable("A server that always thinks is held to the template's thinking prompt after a result too", func(ctx context.Context, served, verdict string) {
	const templates = "trl/trl/chat_templates/"
	thinking := mockserver.Rewriting(serve(ctx, realPuppet(ctx, templates+served), ""), func(request []byte) ([]byte, error) {
		return sjson.SetBytes(request, "chat_template_kwargs.enable_thinking", true)
	})
	got := verdicts(ctx, thinking, serve(ctx, realPuppet(ctx, templates+"gemma4_v8"), ""), builtIn("core", "way-in/call"))
	Expect(got["way-in/call"]).To(HavePrefix(verdict))
},
	Entry("and passes with that template", "gemma4_v8", "pass: "),
	Entry("and fails with one that opens the reasoning there", "gemma4_v10", "fail: the prompt ends otherwise"),
)

var _ = It("lets a server drop reasoning that the template reads only as a part of the content", Label("nightly"), func(ctx context.Context) {
	url := serve(ctx, realPuppet(ctx, "llama-models/templates/mistralai-Ministral-3-14B-Reasoning-2512"), "")
	dropping := mockserver.Rewriting(url, func(request []byte) ([]byte, error) {
		return []byte(strings.ReplaceAll(string(request), "A greeting fits.", "")), nil
	})
	cases := builtIn("core", "way-in-reasoning")
	Expect(verdicts(ctx, dropping, url, cases)).To(HaveEach(And(HavePrefix("skipped: "), ContainSubstring("does not read reasoning_content"))))
	Expect(verdicts(ctx, url, url, cases)).To(HaveEach(passes))
})
