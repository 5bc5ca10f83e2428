package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
)

func TestBench(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "bench")
}

var _ = Describe("measure", func() {
	var (
		asked                    []string // such as "engine word", by the prompt's first word
		cached, lostWords, added int
		cpuTime                  bool
	)

	// fake counts a token for each word, and answers with what reply returns. By the clock that it returns, a request
	// takes a second, and a tenth more for each token after the first.
	fake := func(newSide func(url, model string) side, tokensPath string, reply func(promptTokens int, tokens int64) string) side {
		var spent atomic.Int64
		name := newSide("", "").name
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			prompt, tokens := strings.Fields(gjson.GetBytes(body, "prompt").String()), gjson.GetBytes(body, tokensPath).Int()
			asked = append(asked, name+" "+prompt[0])
			spent.Add(int64(time.Second) + max(0, tokens-1)*int64(time.Second/10))
			fmt.Fprintln(w, reply(len(prompt), tokens))
		}))
		DeferCleanup(server.Close)
		s := newSide(server.URL, "any")
		s.clock = func() (time.Duration, error) { return time.Duration(spent.Load()), nil }
		return s
	}
	measureFakes := func(ctx context.Context) ([]comparison, error) {
		return measure(ctx, options{trials: 2, lengths: []int{100}, decodeTokens: 20, cpuTime: cpuTime}, []side{
			fake(engineSide, "max_tokens", func(promptTokens int, tokens int64) string {
				return fmt.Sprintf(`data: {"usage":{"prompt_tokens":%d,"completion_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`+
					"\n\ndata: [DONE]", promptTokens, tokens, cached)
			}),
			fake(ollamaSide, "options.num_predict", func(promptTokens int, tokens int64) string {
				return fmt.Sprintf(`{"prompt_eval_count":%d,"eval_count":%d,"prompt_eval_duration":2000000000}`, promptTokens-lostWords, tokens)
			}),
			fake(pytorchSide, "none", func(promptTokens int, _ int64) string {
				return fmt.Sprintf(`{"prompt_eval_count":%d,"prompt_eval_duration":4000000000}`, promptTokens+added)
			}),
			fake(llamaSide, "n_predict", func(promptTokens int, tokens int64) string {
				return fmt.Sprintf(`data: {"tokens_evaluated":%d,"tokens_predicted":%d,"timings":{"prompt_ms":500.0}}`, promptTokens, tokens)
			}),
		}, func(string) {})
	}

	BeforeEach(func() { asked, cached, lostWords, added, cpuTime = nil, 0, 0, 0, false })

	It("takes turns on new prompts, drops the warm-up, and times the peers' prefill by their own clocks", func(ctx context.Context) {
		comparisons, err := measureFakes(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(asked[:12]).To(Equal([]string{
			"inferdiff year", "Ollama year", "PyTorch year", "llama.cpp year", "Ollama people", "PyTorch people", "llama.cpp people", "inferdiff people",
			"PyTorch way", "llama.cpp way", "inferdiff way", "Ollama way",
		}))
		Expect(fmt.Sprint(comparisons)).To(Equal("[prefill of 100 prefill of 100, whole request decode of 20]"))
		Expect(comparisons[0].rates).To(Equal([][]float64{{100, 100}, {50, 50}, {25, 25}, {200, 200}}))
		Expect(comparisons[1].rates).To(HaveEach([]float64{100, 100}))
		Expect(comparisons[2].rates).To(Equal([][]float64{{10, 10}, {10, 10}, nil, {10, 10}}))
	})

	It("trusts no server's timer when it counts processor time", func(ctx context.Context) {
		cpuTime = true
		comparisons, err := measureFakes(ctx)
		Expect(fmt.Sprint(comparisons), err).To(Equal("[prefill of 100 decode of 20]"))
		Expect(comparisons[0].rates).To(HaveEach([]float64{100, 100}))
	})

	It("refuses sides that count a prompt differently", func(ctx context.Context) {
		added = 1
		Expect(measureFakes(ctx)).Error().To(MatchError("warming up: inferdiff counted 48 prompt tokens and PyTorch 49"))
	})

	It("refuses a prompt that came from a cache", func(ctx context.Context) {
		cached = 1
		Expect(measureFakes(ctx)).Error().To(MatchError("warming up: inferdiff: took 1 prompt tokens from its cache"))
	})

	It("refuses a prompt that was cut", func(ctx context.Context) {
		lostWords = 40
		Expect(measureFakes(ctx)).Error().To(MatchError("warming up: Ollama: read 8 prompt tokens, not 48"))
	})
})

var _ = Describe("The options", func() {
	It("name a model's files by type, unless files are given", func() {
		Expect(parseOptions([]string{"--model", "m", "--types", "BF16,Q8_0"})).
			To(WithTransform(func(o options) []string { return o.weights }, Equal([]string{"m-BF16.gguf", "m-Q8_0.gguf"})))
		Expect(parseOptions([]string{"--model", "m", "--weights", "a,b.gguf"})).
			To(WithTransform(func(o options) []string { return o.weights }, Equal([]string{"a,b.gguf"})))
	})

	It("refuse processor time on several threads", func() {
		_, err := parseOptions([]string{"--model", "m", "--cpu-time", "--threads", "2"})
		Expect(err).To(MatchError(HavePrefix("--cpu-time needs --threads 1")))
	})

	It("refuse too few tokens", func() {
		_, err := parseOptions([]string{"--model", "m", "--memory", "15"})
		Expect(err).To(MatchError(HaveSuffix("must be at least 16")))
	})
})

var _ = Describe("The machine", func() {
	It("is measured in every trial", func(ctx context.Context) {
		GinkgoT().Chdir("../..")
		m, err := measureMachine(ctx, options{threads: 1, trials: 2, attentionTokens: 200})
		Expect(err).NotTo(HaveOccurred())
		Expect([][]float64{m.Peak, m.Bandwidth, m.Attention}).To(HaveEach(And(HaveLen(2), HaveEach(BeNumerically(">", 0)))))
	})
})

var _ = Specify("processor time includes that of a running child", func(ctx context.Context) {
	if runtime.GOOS != "linux" {
		Skip("needs /proc")
	}
	parent := exec.CommandContext(ctx, "sh", "-c", `sh -c 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; echo; read -r _'; :`)
	in, _ := parent.StdinPipe()
	out, _ := parent.StdoutPipe()
	Expect(parent.Start()).To(Succeed())
	Expect(out.Read(make([]byte, 1))).To(Equal(1))
	spent, err := cpuClock(parent.Process.Pid)()
	Expect(errors.Join(err, in.Close(), parent.Wait())).To(Succeed())
	Expect(spent).To(BeNumerically(">", (parent.ProcessState.UserTime()+parent.ProcessState.SystemTime())/2))
})

var _ = Describe("memory", func() {
	It("refuses a text that was not scored to its end", func(ctx context.Context) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"positions":[{}%s]}`, strings.Repeat(`,{"tail":0}`, 7999))
		}))
		defer server.Close()
		Expect(score(ctx, server.URL, 0, 8000, map[string]any{"control": "int8"})).To(MatchError("the reply has 0 positions"))
		Expect(score(ctx, server.URL, 0, 8000, map[string]any{})).To(Succeed())
		Expect(score(ctx, server.URL, 0, 8001, map[string]any{})).To(MatchError("the reply has 8000 positions"))
	})

	It("sizes the KV cache and a prompt's arithmetic from the file", func() {
		m, err := readModel(testassets.Need("models/SmolLM2-135M-Instruct-Q8_0.gguf"))
		Expect(err).NotTo(HaveOccurred())
		const layers, keyValueHeads, headSize = 30, 3, 64
		Expect(m.cacheBytesPerToken).To(BeEquivalentTo(2 * layers * keyValueHeads * headSize * 4))
		Expect(m.weightBytes).To(BeNumerically("~", 143*megabyte, megabyte))

		const hidden, feedForward, vocabulary = 576, 1536, 49152
		const keysAndValues, rest = 2 * keyValueHeads * headSize * hidden, 2*hidden*hidden + 3*hidden*feedForward
		multiplyAdds := vocabulary * hidden
		for layer := 1; layer <= layers; layer++ {
			for position := 1; position <= 512; position++ {
				multiplyAdds += keysAndValues
				if layer < layers || position == 512 {
					multiplyAdds += rest + 2*hidden*position
				}
			}
		}
		Expect(m.prefillOperations(512)).To(BeNumerically("~", 2*multiplyAdds, 1))
	})

	DescribeTable("counts only the experts that a token uses", func(weights string) {
		m, err := readModel("../../reference-engine/internal/model/testdata/tiny/granitemoe/" + weights)
		Expect(err).NotTo(HaveOccurred())
		const keysAndValues, rest = 2 * 16 * 32, 2*32*32 + 7*32 + 3*3*16*32
		Expect(m.layerWeights).To(BeNumerically("~", 2*(keysAndValues+rest), 0.01))
		Expect(m.finalWeights).To(BeNumerically("~", rest, 0.01))
	}, Entry(nil, "safetensors"), Entry(nil, "model.gguf"))

	It("reads a process's peak", func() {
		if runtime.GOOS != "linux" {
			Skip("needs /proc")
		}
		const size = 100 * megabyte
		ballast := strings.Repeat("x", size)
		Expect(peakResidentBytes(os.Getpid())).To(And(BeNumerically(">", size), BeNumerically("<", 10*size)))
		runtime.KeepAlive(ballast)
	})
})
