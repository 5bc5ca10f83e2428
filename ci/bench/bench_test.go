package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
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
	)

	// fake counts a token for each word, and ends its stream with what last returns.
	fake := func(name, text string, last func(promptTokens int, request gjson.Result) string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			prompt := strings.Fields(gjson.GetBytes(body, "prompt").String())
			asked = append(asked, name+" "+prompt[0])
			fmt.Fprintln(w, text)
			w.(http.Flusher).Flush()
			time.Sleep(time.Millisecond)
			fmt.Fprintln(w, text)
			fmt.Fprintln(w, last(len(prompt), gjson.ParseBytes(body)))
		}))
		DeferCleanup(server.Close)
		return server.URL
	}
	measureFakes := func(ctx context.Context) ([]comparison, error) {
		ours := fake("engine", `data: {"choices":[{"text":"a"}]}`, func(promptTokens int, request gjson.Result) string {
			return fmt.Sprintf(`data: {"usage":{"prompt_tokens":%d,"completion_tokens":%s,"prompt_tokens_details":{"cached_tokens":%d}}}`+
				"\n\ndata: [DONE]", promptTokens, request.Get("max_tokens"), cached)
		})
		theirs := fake("ollama", `{"response":"a"}`, func(promptTokens int, request gjson.Result) string {
			return fmt.Sprintf(`{"prompt_eval_count":%d,"eval_count":%s,"prompt_eval_duration":2000000000}`,
				promptTokens-lostWords, request.Get("options.num_predict"))
		})
		torch := fake("pytorch", "", func(promptTokens int, _ gjson.Result) string {
			return fmt.Sprintf(`{"prompt_eval_count":%d,"prompt_eval_duration":4000000000}`, promptTokens+added)
		})
		return measure(ctx, options{trials: 2, lengths: []int{100}, decodeTokens: 20},
			[]side{engineSide(ours), ollamaSide(theirs, "any"), pytorchSide(torch)}, func(string) {})
	}

	BeforeEach(func() { asked, cached, lostWords, added = nil, 0, 0, 0 })

	It("takes turns on new prompts, drops the warm-up, and times the peers' prefill by their own clocks", func(ctx context.Context) {
		comparisons, err := measureFakes(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(asked[:9]).To(Equal([]string{
			"engine year", "ollama year", "pytorch year", "ollama people", "pytorch people", "engine people",
			"pytorch way", "engine way", "ollama way",
		}))
		Expect(fmt.Sprint(comparisons)).To(Equal("[prefill of 100 prefill of 100, whole request decode of 20]"))
		Expect(comparisons[0].rates[ollama:]).To(Equal([][]float64{{50, 50}, {25, 25}}))
		Expect(comparisons[0].rates[engine]).To(Equal(comparisons[1].rates[engine]))
		Expect(comparisons[2].rates).To(HaveLen(2))
	})

	It("refuses sides that count a prompt differently", func(ctx context.Context) {
		added = 1
		Expect(measureFakes(ctx)).Error().To(MatchError("warming up: inferdiff counted 100 prompt tokens and PyTorch 101"))
	})

	It("refuses a prompt that came from a cache", func(ctx context.Context) {
		cached = 1
		Expect(measureFakes(ctx)).Error().To(MatchError("warming up: inferdiff: took 1 prompt tokens from its cache"))
	})

	It("refuses a prompt that was cut", func(ctx context.Context) {
		lostWords = 40
		Expect(measureFakes(ctx)).Error().To(MatchError("warming up: Ollama: read 60 prompt tokens, not 100"))
	})

	It("times decoding from the first token to the last", func() {
		Expect(decodeRate(reply{generated: 21, firstText: time.Second, lastText: 3 * time.Second, whole: time.Minute})).To(Equal(10.0))
	})
})

var _ = Describe("The options", func() {
	It("name a model's files by type, unless files are given", func() {
		Expect(parseOptions([]string{"--model", "m", "--types", "BF16,Q8_0"})).
			To(WithTransform(func(o options) []string { return o.weights }, Equal([]string{"m-BF16.gguf", "m-Q8_0.gguf"})))
		Expect(parseOptions([]string{"--model", "m", "--weights", "a,b.gguf"})).
			To(WithTransform(func(o options) []string { return o.weights }, Equal([]string{"a,b.gguf"})))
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

var _ = Describe("memory", func() {
	It("refuses a text that was not scored to its end", func(ctx context.Context) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"positions":[{}%s]}`, strings.Repeat(`,{"tail":0}`, 7999))
		}))
		defer server.Close()
		Expect(score(ctx, server.URL, 8000)).To(Succeed())
		Expect(score(ctx, server.URL, 8001)).To(MatchError("the reply has 8000 positions"))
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
