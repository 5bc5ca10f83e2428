package main

import (
	"context"
	"encoding/binary"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/testing/mockserver"
)

const twoPlusTwo = `name: two-plus-two
steps:
  - request:
      messages: [{role: user, content: "What is 2+2?"}]
      temperature: 0
      max_tokens: 30
    repeat: 3
checks: [deterministic, no-leak, no-degeneration]
`

var _ = Describe("run", func() {
	// saying answers the scenario's question with each text in turn, and then keeps to the last.
	saying := func(texts ...string) *mockserver.Server {
		var asked atomic.Int32
		return mockserver.Start(mockserver.Script{Say: func(question string) string {
			if question != "What is 2+2?" {
				return "Hello."
			}
			return texts[min(int(asked.Add(1)), len(texts))-1]
		}})
	}

	BeforeEach(func() {
		GinkgoT().Chdir(GinkgoT().TempDir())
		GinkgoT().Setenv("INFERDIFF_API_KEY", "")
		GinkgoT().Setenv("OPENAI_API_KEY", "")
		writeFile("sum.yaml", twoPlusTwo)
	})

	DescribeTable("exits by the verdict, and judge does the same",
		func(ctx context.Context, texts []string, flags string, code int, verdict string) {
			ran := inferdiff(ctx, append([]string{"run", saying(texts...).URL, "--out", "run"}, strings.Fields(flags)...)...)
			Expect(ran.Code).To(Equal(code))
			Expect(ran.Stdout).To(MatchRegexp(`\n%s: [^\n]*run folder run\)\n$`, verdict))
			Expect(ran.Stderr).To(ContainSubstring("[1/"))

			Expect(os.Remove("run/results.json")).To(Succeed())
			Expect(inferdiff(ctx, "judge", "run")).To(Equal(transcript{Code: code, Stdout: ran.Stdout}))
			results, err := os.ReadFile("run/results.json")
			Expect(err).NotTo(HaveOccurred())
			Expect(gjson.GetBytes(results, "[format,verdict]").Raw).To(Equal(`[1,"` + verdict + `"]`))
		},
		Entry("a sound server", []string{"Four."}, "--scenarios sum.yaml", exitPass, "pass"),
		Entry("a stale cache", []string{"Four.", "Это четыре<|im_end?|>"}, "--scenarios sum.yaml", exitFail, "fail"),
		Entry("a change that nothing explains", []string{"Four.", "It is four."}, "--scenarios sum.yaml", exitInconclusive, "inconclusive"),
		Entry("nothing exercised", nil, "--filter fidelity", exitInconclusive, "inconclusive"),
		Entry("a required feature missing", nil, "--filter fidelity --require reference", exitFail, "fail"),
	)

	It("judges a run whose results cannot be saved, with a warning", func(ctx context.Context) {
		ran := inferdiff(ctx, "run", saying("Four.").URL, "--scenarios", "sum.yaml", "--out", "run")
		// Unlike a file's mode, a folder in its place also stops root.
		Expect(os.Remove("run/results.json")).To(Succeed())
		writeFile("run/results.json/in-the-way", "")
		Expect(inferdiff(ctx, "judge", "run")).To(And(
			HaveField("Code", exitPass), HaveField("Stdout", ran.Stdout), HaveField("Stderr", ContainSubstring("results.json is left as it was"))))
	})

	It("passes in spite of a known failure, and judge does too without the list", func(ctx context.Context) {
		url := saying("4<|eot_id|>").URL + "/v1"
		writeFile("known.yaml", "known_failing: [{case: two-plus-two, target: '"+url+"', reason: Prints markers}]")
		ran := inferdiff(ctx, "run", url, "--scenarios", "sum.yaml", "--known-failing", "known.yaml", "--out", "run")
		Expect(ran).To(And(HaveField("Code", exitPass), HaveField("Stdout", ContainSubstring("known to fail: Prints markers"))))
		Expect(os.Remove("known.yaml")).To(Succeed())
		Expect(inferdiff(ctx, "judge", "run")).To(Equal(transcript{Stdout: ran.Stdout}))
	})

	It("exits 4 when a case could not run", func(ctx context.Context) {
		server := mockserver.Start(mockserver.Script{
			Say: func(string) string { return "Hello." },
			Intercept: func(w http.ResponseWriter, _ *http.Request, asked history.Request) bool {
				if asked.Cap == 30 {
					http.Error(w, "Bad Gateway", http.StatusBadGateway)
				}
				return asked.Cap == 30
			},
		})
		Expect(inferdiff(ctx, "run", server.URL, "--scenarios", "sum.yaml")).To(And(
			HaveField("Code", exitCouldNotRun), HaveField("Stdout", ContainSubstring("0 passed, 0 failed, 1 could not run"))))
	})

	It("ends a failure with a command that fails in the same way", func(ctx context.Context) {
		ran := inferdiff(ctx, "run", saying("4<|eot_id|>").URL, "--scenarios", "sum.yaml", "--model", "m", "--seed", "9", "--out", "run")
		command := regexp.MustCompile(`run it again .* (run .*)`).FindStringSubmatch(ran.Stdout)
		Expect(command).To(HaveLen(2))
		Expect(command[1]).To(HaveSuffix("--model m --scenarios sum.yaml --seed 9 --filter two-plus-two"))
		Expect(inferdiff(ctx, strings.Fields(command[1])...)).To(And(HaveField("Code", exitFail), HaveField("Stdout", ContainSubstring("<|eot_id|>"))))
		Expect("inferdiff-runs/latest/results.json").To(BeARegularFile())
	})

	It("says in one line that a server is dead, and exits 4", func(ctx context.Context) {
		server := saying()
		server.Close()
		ran := inferdiff(ctx, "run", server.URL)
		Expect(ran).To(And(HaveField("Code", exitCouldNotRun), HaveField("Stdout", "")))
		Expect(ran.Stderr).To(MatchRegexp(`^inferdiff: [^\n]*%s[^\n]*refused[^\n]*\n$`, strings.TrimPrefix(server.URL, "http://")))
		Expect("inferdiff-runs").NotTo(BeAnExistingFile())
	})

	It("points at a mistyped scenario, and exits 2 before it sends anything", func(ctx context.Context) {
		writeFile("sum.yaml", strings.Replace(twoPlusTwo, "repeat", "repaet", 1))
		server := saying()
		Expect(inferdiff(ctx, "run", server.URL, "--scenarios", "sum.yaml")).To(Equal(transcript{Code: exitBadInput, Stderr: `inferdiff: sum.yaml:7:5: unknown key "repaet" in a step; did you mean "repeat"?
        repaet: 3
        ^
`}))
		Expect(server.Bodies()).To(BeEmpty())
	})

	It("names an unknown architecture in one line, and exits 2", func(ctx context.Context) {
		header := `{"weight":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}`
		writeFile("model/model.safetensors", string(binary.LittleEndian.AppendUint64(nil, uint64(len(header))))+header+"\x00\x00\x00\x00")
		writeFile("model/config.json", `{"model_type":"mamba","architectures":["MambaForCausalLM"]}`)
		ran := inferdiff(ctx, "run", saying().URL, "--weights", "model")
		Expect(ran.Code).To(Equal(exitBadInput))
		Expect(ran.Stderr).To(MatchRegexp(`^inferdiff: [^\n]*(?i:mamba)[^\n]*qwen3[^\n]*\n$`))
	})

	DescribeTable("refuses bad usage with exit 2",
		func(ctx context.Context, line, message string) {
			ran := inferdiff(ctx, strings.Fields(strings.ReplaceAll(line, "URL", saying().URL))...)
			Expect(ran).To(And(HaveField("Code", exitBadInput), HaveField("Stdout", ""), HaveField("Stderr", ContainSubstring(message))))
		},
		Entry(nil, "rnu", `unknown command "rnu"`),
		Entry(nil, "run URL --weight x", "unknown flag: --weight"),
		Entry(nil, "run URL --known-failing absent.yaml", "absent.yaml: no such known-failing list"),
		Entry(nil, "run ftp://127.0.0.1", "ftp"),
		Entry(nil, "run URL --weights ./absent.gguf", "absent.gguf"),
		Entry(nil, "run URL --weights=", "--weights is empty"),
		Entry(nil, "run URL --filter fidelty", `did you mean "fidelity"?`),
		Entry(nil, "run URL --skip *", "every case is left out"),
		Entry(nil, "run URL --suite cor", `did you mean "core"?`),
		Entry(nil, "run URL --scenarios absent.yaml", "absent.yaml: no such"),
		Entry(nil, "run URL --require logprob", `did you mean "logprobs"?`),
		Entry(nil, "run URL --control fp8", "expected int8, bf16 or activations"),
		Entry(nil, "run URL --seed -1", "--seed"),
		Entry(nil, "run URL --max-prompt-tokens -1", "cannot be negative"),
		Entry(nil, "run URL --out sum.yaml", "is a file"),
		Entry(nil, "selftest --fault stale-vk", `did you mean "stale-kv"?`),
		Entry(nil, "selftest --evidence txt", `did you mean "text"?`),
		Entry(nil, "selftest --fault=", "--fault is empty"),
		Entry(nil, "serve --draft-tree 8 --fault stale-kv", "needs a drafter"),
		Entry(nil, "selftest --seeds 0", "--seeds must be"),
		Entry(nil, "judge", "accepts 1 arg"),
		Entry(nil, "judge .", "is not a run folder"),
		Entry(nil, "list faces", `invalid argument "faces"`),
	)
})
