package main

import (
	"context"
	"net/http"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

var _ = Describe("named targets", func() {
	const key = "sk-0123456789abcdef"
	read := func(path string) string {
		data, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		return string(data)
	}
	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		GinkgoT().Setenv("TEAM", key)
		writeFile("sum.yaml", twoPlusTwo)
	})

	It("sends each its own model and key, applies its own known failures, and can be run again", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{
			Say: func(string) string { return "4<|eot_id|>" },
			Intercept: func(w http.ResponseWriter, r *http.Request, _ history.Request) bool {
				refused := r.Header.Get("Authorization") != "Bearer "+key
				if refused {
					w.WriteHeader(http.StatusUnauthorized)
				}
				return refused
			},
		})
		writeFile("ci/known.yaml", "known_failing: [{case: two-plus-two, reason: Prints markers}]")
		writeFile("ci/targets.yaml", "targets:\n  new: &new {url: "+server.URL+", model: m2, api_key_env: TEAM}\n  old: {<<: *new, model: m1, known_failing: known.yaml}")
		ran := inferdiff(ctx, "run", "old", "new", "--config", "ci/targets.yaml", "--scenarios", "sum.yaml", "--out", "run")
		Expect(ran.Stdout).To(And(MatchRegexp(`two-plus-two │ known │ fail`), ContainSubstring("Bearer $TEAM")))
		Expect(server.Bodies()).To(And(ContainElement(ContainSubstring(`"m1"`)), ContainElement(ContainSubstring(`"m2"`))))
		Expect(read("run/run.json") + read("run/history.jsonl") + read("run/results.json")).NotTo(ContainSubstring(key))

		again := regexp.MustCompile(`run it again .* (run new .*)`).FindStringSubmatch(ran.Stdout)
		Expect(again).To(HaveLen(2))
		Expect(inferdiff(ctx, strings.Fields(again[1])...).Code).To(Equal(exitFail))
	})

	It("shows the log of a command that ends, less its secrets, and exits 4", func(ctx context.Context) {
		writeFile("inferdiff.yaml", `targets: {a: {launch: 'echo cannot use $TEAM $LICENCE; : {port}; exit 7', api_key_env: TEAM, env: {LICENCE: abcdefghij}}}`)
		Expect(inferdiff(ctx, "run", "a", "--out", "run")).To(Equal(transcript{Code: exitCouldNotRun, Stderr: `inferdiff: a did not start: it ended before it was ready: exit status 7
its log, run/logs/a.1.log, ends:
    cannot use ${TEAM} ${LICENCE}
`}))
	})

	It("gives each target the reference of its own weights, and judge knows them", func(ctx context.Context) {
		Expect(inferdiff(ctx, "canary", "export", "model").Code).To(Equal(exitPass))
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return "Four." }})
		writeFile("inferdiff.yaml", "targets: {mock: {url: "+server.URL+", weights: model/canary.gguf}}")
		ran := inferdiff(ctx, "run", "engine", "mock", server.URL, "--scenarios", "sum.yaml", "--out", "run")
		Expect(ran.Stdout).To(And(
			ContainSubstring("declared: bit-deterministic"), ContainSubstring("reference  for engine: "),
			MatchRegexp(`reference  for mock: \S*model/canary.gguf`), ContainSubstring("reference  for "+server.URL+": none")))
		Expect(gjson.Get(read("run/run.json"), "targets.1.reference.files.0.sha256").Str).To(HaveLen(64))
		Expect(inferdiff(ctx, "judge", "run").Stdout).To(Equal(ran.Stdout))

		ran = inferdiff(ctx, "run", "mock", "--weights", "canary", "--scenarios", "sum.yaml")
		Expect(ran.Stdout).To(And(ContainSubstring("\nreference  "), Not(ContainSubstring("model/canary.gguf"))))
	})

	It("has the reference's control keep the declared kind of cache", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return "It is four." }})
		writeFile("sum.yaml", strings.Replace(twoPlusTwo, "deterministic, no-leak, no-degeneration", "fidelity", 1))
		writeFile("inferdiff.yaml", "targets: {plain: {url: "+server.URL+"}, coarse: {url: "+server.URL+", kv_cache: q4_0}}")
		inferdiff(ctx, "run", "plain", "coarse", "--weights", "canary", "--scenarios", "sum.yaml", "--out", "run")
		scored := func(target, field string) string {
			return gjson.Get(read("run/history.jsonl"), `..#(target=="`+target+`")#.replay.positions.0.emitted.`+field).Raw
		}
		Expect(scored("coarse", "logprob")).To(Equal(scored("plain", "logprob")))
		Expect(scored("coarse", "control")).NotTo(Equal(scored("plain", "control")))
	})

	It("does not so much as read the file for the engine or a URL", func(ctx context.Context) {
		writeFile("inferdiff.yaml", "targets: [")
		server := mockserver.Start(mockserver.Script{Say: func(string) string { return "Four." }})
		Expect(inferdiff(ctx, "run", server.URL, "--scenarios", "sum.yaml").Code).To(Equal(exitPass))
		Expect(inferdiff(ctx, "run", "--scenarios", "sum.yaml").Stdout).To(HavePrefix("target     engine"))
		Expect(inferdiff(ctx, "list", "targets")).To(And(HaveField("Code", exitBadInput), HaveField("Stderr", ContainSubstring("inferdiff.yaml:1:"))))
	})

	It("lists them without starting any", func(ctx context.Context) {
		writeFile("inferdiff.yaml", "targets: {a: {launch: [touch, started, {port}], kv_cache: f16}}")
		Expect(inferdiff(ctx, "list", "targets").Stdout).To(MatchRegexp(`│ a +│ +│ f16 KV cache +│ touch started \{port\} `))
		Expect("started").NotTo(BeAnExistingFile())
	})

	DescribeTable("refuses bad usage with exit 2, before it starts anything",
		func(ctx context.Context, line, message string) {
			writeFile("inferdiff.yaml", `targets:
  llama: &llama {launch: [touch, started, {port}]}
  lost: {<<: *llama, dir: nowhere}
  locked: {<<: *llama, api_key_env: INFERDIFF_SPEC_ABSENT}`)
			Expect(inferdiff(ctx, strings.Fields(line)...)).To(And(HaveField("Code", exitBadInput), HaveField("Stderr", ContainSubstring(message))))
			Expect("started").NotTo(BeAnExistingFile())
		},
		Entry(nil, "run llama lama", `unknown target "lama"; did you mean "llama"?`),
		Entry(nil, "run llama llama", "given twice"),
		Entry(nil, "run llama lost", "inferdiff.yaml:3:27: there is no folder nowhere"),
		Entry(nil, "run llama locked", "INFERDIFF_SPEC_ABSENT, which is not set"),
		Entry(nil, "run llama --config absent.yaml", "absent.yaml: no such configuration file"),
	)
})
