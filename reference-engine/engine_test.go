package engine_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	openai "github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/testing/testassets"
	engine "github.com/inferdiff/inferdiff/reference-engine"
	"github.com/inferdiff/inferdiff/reference-engine/checkpoint"
)

func TestEngine(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "engine")
}

func start(options engine.Options) *engine.Server {
	GinkgoHelper()
	// The context ends here, and the server must outlive it.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	server, err := engine.Start(ctx, options)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(server.Close)
	return server
}

func clientOf(server *engine.Server) *openai.Client {
	config := openai.DefaultConfig("")
	config.BaseURL = server.URL() + "/v1"
	return openai.NewClientWithConfig(config)
}

func portOf(server *engine.Server) int {
	GinkgoHelper()
	address, err := url.Parse(server.URL())
	Expect(err).NotTo(HaveOccurred())
	port, err := strconv.Atoi(address.Port())
	Expect(err).NotTo(HaveOccurred())
	return port
}

// call posts a body, or gets the address if there is none.
func call(address string, body object) (status int, reply gjson.Result) {
	GinkgoHelper()
	method, content := http.MethodGet, []byte(nil)
	if body != nil {
		method, content = http.MethodPost, toJSON(body)
	}
	request, err := http.NewRequestWithContext(context.Background(), method, address, bytes.NewReader(content))
	Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	data, err := io.ReadAll(response.Body)
	Expect(errors.Join(err, response.Body.Close())).To(Succeed())
	return response.StatusCode, gjson.ParseBytes(data)
}

func ask(server *engine.Server, route string, body object) gjson.Result {
	GinkgoHelper()
	status, reply := call(server.URL()+route, body)
	Expect(status).To(Equal(http.StatusOK), reply.Raw)
	return reply
}

func greedyChat(server *engine.Server, content string, maxTokens int) gjson.Result {
	GinkgoHelper()
	return ask(server, "/v1/chat/completions", object{
		"messages":    []object{{"role": "user", "content": content}},
		"temperature": 0, "max_tokens": maxTokens, "logprobs": true, "top_logprobs": 20, "return_token_ids": true,
	})
}

// expectScoringToReproduce compares JSON text, which for a float32 is as strict as comparing bits.
func expectScoringToReproduce(server *engine.Server, reply gjson.Result) {
	GinkgoHelper()
	positions := ask(server, "/inferdiff/score", object{
		"prompt": reply.Get("prompt_token_ids").Value(), "tokens": reply.Get("choices.0.token_ids").Value(), "top": 20,
	}).Get("positions")
	entries := reply.Get("choices.0.logprobs.content")
	Expect(entries.Array()).NotTo(BeEmpty())
	Expect(positions.Get("#.token").Raw).To(Equal(entries.Get("#.{id,logprob}").Raw))
	Expect(positions.Get("#.top").Raw).To(Equal(entries.Get("#.top_logprobs.#.{id,logprob}").Raw))
}

// readStream returns a stream's text and logprobs, and the error that ended it.
func readStream(stream *openai.ChatCompletionStream) (text string, logprobs []float64, err error) {
	defer func() { Expect(stream.Close()).To(Succeed()) }()
	for {
		chunk, err := stream.Recv()
		if err != nil {
			return text, logprobs, err
		}
		text += chunk.Choices[0].Delta.Content
		if list := chunk.Choices[0].Logprobs; list != nil {
			logprobs = append(logprobs, list.Content[0].Logprob)
		}
	}
}

var hi = []openai.ChatCompletionMessage{{Role: "user", Content: "Hi"}}

var _ = Describe("The engine, on a tiny model,", func() {
	var folder string
	var server *engine.Server
	BeforeEach(func() {
		folder = newTinyModel().write()
		server = start(engine.Options{Weights: folder, Threads: 2})
	})

	It("describes itself", func(ctx context.Context) {
		Expect(server.URL()).To(HavePrefix("http://127.0.0.1:"))
		Expect(clientOf(server).ListModels(ctx)).To(HaveField("Models", ConsistOf(HaveField("ID", "tiny"))))
		described := ask(server, "/inferdiff/model", nil).Value()
		Expect(described).To(HaveKeyWithValue("backend", ContainSubstring("2 threads")))
		Expect(described).To(HaveKeyWithValue("chat_format", HaveKeyWithValue("end_of_turn", ConsistOf("<|over|>"))))
		delete(described.(object), "backend")
		delete(described.(object), "chat_format")
		Expect(toJSON(described)).To(MatchJSON(toJSON(object{
			"path": folder, "format": "safetensors", "architecture": "llama", "quantization": "F32", "quantized": false, "quantizes_activations": false,
			"parameters": 27232, "tensor_bytes": 4 * 27232, "vocab_size": tinyVocabSize, "context_length": 1 << 16, "rope_base": 10000, "norm_epsilon": 1e-6,
			"chat": true, "dated": false, "tools": false, "reasoning": false, "stop_tokens": []int{257}, "markers": []string{"<|over|>", "<|start|>"},
			"roles": []string{"assistant", "system", "tool", "user"},
		})))
	})

	It("gives go-openai the same chat streamed and whole", func(ctx context.Context) {
		request := openai.ChatCompletionRequest{Messages: hi, MaxTokens: 40, Seed: new(5), LogProbs: true, TopLogProbs: 3}
		whole, err := clientOf(server).CreateChatCompletion(ctx, request)
		Expect(err).NotTo(HaveOccurred())
		Expect(whole.Usage.PromptTokens).To(Equal(len("<user\nHi><assistant\n")))
		Expect(whole.Choices[0].LogProbs.Content).To(HaveLen(whole.Usage.CompletionTokens))
		var want []float64
		for _, entry := range whole.Choices[0].LogProbs.Content {
			want = append(want, entry.LogProb)
		}

		stream, err := clientOf(server).CreateChatCompletionStream(ctx, request)
		Expect(err).NotTo(HaveOccurred())
		text, logprobs, err := readStream(stream)
		Expect(err).To(MatchError(io.EOF))
		Expect(text).To(Equal(whole.Choices[0].Message.Content))
		Expect(logprobs).To(Equal(want))
	})

	It("gives go-openai plain completions and errors", func(ctx context.Context) {
		reply, err := clientOf(server).CreateCompletion(ctx, openai.CompletionRequest{Prompt: "abc", Echo: true, MaxTokens: 1, LogProbs: 2})
		Expect(err).NotTo(HaveOccurred())
		Expect(reply.Choices[0].Text).To(HavePrefix("abc"))
		Expect(reply.Choices[0].LogProbs.TextOffset).To(Equal([]int{0, 1, 2, 3}))

		_, err = clientOf(server).CreateCompletion(ctx, openai.CompletionRequest{Prompt: strings.Repeat("a ", 1<<15)})
		Expect(err).To(And(BeAssignableToTypeOf(&openai.APIError{}), HaveField("Code", "context_length_exceeded")))
	})

	It("scores its own reply to the same bits", func() {
		expectScoringToReproduce(server, greedyChat(server, "Hi", 40))
	})

	It("gives the same bits whatever prefix it reuses, alone or among others", func() {
		shared := strings.Repeat("Many replies begin like this. ", 10)
		contents := []string{shared, shared, shared + "And go on.", shared + "And fork.", shared[:40], "Another", shared}
		results := func(server *engine.Server, content string) string {
			reply := greedyChat(server, content, 5)
			scores := ask(server, "/inferdiff/score", object{
				"prompt": reply.Get("prompt_token_ids").Value(), "tokens": []int{1, 2, 263}, "control": "int8",
			})
			return reply.Get("choices").Raw + scores.Raw
		}
		var cold []string
		for _, content := range contents {
			cold = append(cold, results(start(engine.Options{Weights: folder}), content))
			Expect(results(server, content)).To(Equal(cold[len(cold)-1]))
		}
		Expect(greedyChat(server, shared+"!", 1).Get("usage.prompt_tokens_details.cached_tokens").Int()).
			To(BeEquivalentTo(len("<user\n" + shared)))

		var clients sync.WaitGroup
		for i, content := range contents {
			clients.Go(func() {
				defer GinkgoRecover()
				Expect(results(server, content)).To(Equal(cold[i]))
			})
		}
		clients.Wait()
	})

	DescribeTable("runs a control that differs a little", func(control string) {
		token := ask(server, "/inferdiff/score", object{"prompt": []int{1, 2, 3}, "tokens": []int{4}, "control": control}).Get("positions.0.token")
		Expect(token.Get("control").Num).To(And(Not(Equal(token.Get("logprob").Num)), BeNumerically("~", token.Get("logprob").Num, 0.2)))
	}, Entry(nil, "int8"), Entry(nil, "bf16"))

	It("tells a stream in progress that it is closing, and frees its port", func(ctx context.Context) {
		model := newTinyModel()
		delete(model.config, "eos_token_id")
		delete(model.tokenizerConfig, "eos_token")
		endless := start(engine.Options{Weights: model.write()})
		Expect(ask(endless, "/inferdiff/model", nil).Get("stop_tokens").Raw).To(Equal("[]"))
		stream, err := clientOf(endless).CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{Messages: hi})
		Expect(err).NotTo(HaveOccurred())

		closed := make(chan error)
		go func() { closed <- endless.Close() }()
		_, _, err = readStream(stream)
		Expect(err).To(MatchError(ContainSubstring("shutting down")))
		Expect(<-closed).To(Succeed())
		Expect(start(engine.Options{Weights: folder, Port: portOf(endless)}).URL()).To(Equal(endless.URL()))
	})

	It("reports a busy port as its own failure", func(ctx context.Context) {
		_, err := engine.Start(ctx, engine.Options{Weights: folder, Port: portOf(server)})
		Expect(err).To(MatchError(ContainSubstring(strings.TrimPrefix(server.URL(), "http://"))))
		Expect(err).NotTo(MatchError(engine.ErrBadWeights))
	})

	It("reports progress, and answers 503 until it is ready", func() {
		port := portOf(server)
		Expect(server.Close()).To(Succeed())
		var last [2]int64
		start(engine.Options{Weights: folder, Port: port, Progress: func(task string, done, total int64) {
			Expect(task).To(Equal("loading tiny"))
			status, _ := call(server.URL()+"/health", nil)
			Expect(status).To(Equal(http.StatusServiceUnavailable))
			last = [2]int64{done, total}
		}})
		Expect(last).To(HaveEach(BeEquivalentTo(4 * 27232)))
		Expect(ask(server, "/health", nil).Get("status").Str).To(Equal("ok"))
	})
})

var _ = Describe("Start", func() {
	unknownTokenizer := func(m *tinyModel) { m.tokenizer["model"].(object)["type"] = "Unigram" }

	DescribeTable("blames the weights",
		func(ctx context.Context, spoil func(*tinyModel), message string) {
			model := newTinyModel()
			spoil(model)
			_, err := engine.Start(ctx, engine.Options{Weights: model.write()})
			Expect(err).To(And(MatchError(engine.ErrBadWeights), MatchError(ContainSubstring(message))))
		},
		Entry("for an unknown tokenizer", unknownTokenizer, "Unigram"),
		Entry("for an unknown architecture before its tokenizer", func(m *tinyModel) {
			unknownTokenizer(m)
			m.config["model_type"] = "gemma2"
		}, `architecture "gemma2"`),
		Entry("for a broken template", func(m *tinyModel) { m.tokenizerConfig["chat_template"] = "{% if %}" }, "template"),
		Entry("for a tensor of the wrong shape", func(m *tinyModel) { m.config["intermediate_size"] = 96 }, "gate_proj"),
		Entry("for a NaN", func(m *tinyModel) { m.firstWeight = float32(math.NaN()) }, "lm_head"),
	)

	It("blames the weights when they are missing or cut short", func(ctx context.Context) {
		folder := newTinyModel().write()
		Expect(os.Truncate(filepath.Join(folder, "model.safetensors"), 5000)).To(Succeed())
		for _, weights := range []string{folder, filepath.Join(folder, "absent.gguf")} {
			_, err := engine.Start(ctx, engine.Options{Weights: weights})
			Expect(err).To(And(MatchError(engine.ErrBadWeights), MatchError(ContainSubstring(folder))))
		}
	})

	It("does not blame them when the hub is out of reach", func(ctx context.Context) {
		hub := httptest.NewServer(http.NotFoundHandler())
		DeferCleanup(hub.Close)
		GinkgoT().Setenv("HF_ENDPOINT", hub.URL)
		GinkgoT().Setenv("HF_HUB_CACHE", GinkgoT().TempDir())
		GinkgoT().Setenv("HF_HUB_OFFLINE", "1")
		_, err := engine.Start(ctx, engine.Options{Weights: "owner/model"})
		Expect(err).To(And(MatchError(checkpoint.ErrUnavailable), Not(MatchError(engine.ErrBadWeights))))
	})

	It("does not blame them for an interruption", func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		_, err := engine.Start(ctx, engine.Options{Weights: newTinyModel().write(), Progress: func(string, int64, int64) { cancel() }})
		Expect(err).To(And(MatchError(context.Canceled), Not(MatchError(engine.ErrBadWeights))))
	})

	It("serves a base model, which has no chat", func() {
		model := newTinyModel()
		delete(model.tokenizerConfig, "chat_template")
		server := start(engine.Options{Weights: model.write()})
		Expect(ask(server, "/inferdiff/model", nil).Get("[chat,markers]").Raw).To(MatchJSON(`[false, ["<|start|>", "<|over|>"]]`))
		Expect(ask(server, "/v1/completions", object{"prompt": "a", "max_tokens": 1}).Get("usage.total_tokens").Int()).To(BeEquivalentTo(2))
	})
})

var _ = DescribeTable("SmolLM2-135M greets, and scores its own reply to the same bits",
	func(asset, quantization string, quantized bool) {
		server := start(engine.Options{Weights: testassets.Need(asset)})
		Expect(ask(server, "/inferdiff/model", nil).Get("[quantization,quantized,parameters]").Value()).
			To(Equal([]any{quantization, quantized, 134515008.0}))

		reply := greedyChat(server, "Hi", 20)
		Expect(reply.Get("[choices.0.message.content,choices.0.finish_reason,choices.0.logprobs.content.9.token]").Value()).
			To(Equal([]any{"Hello! How can I help you today?", "stop", "<|im_end|>"}))
		Expect(reply.Get("usage.[prompt_tokens,completion_tokens]").Raw).To(Equal("[31,10]"))
		expectScoringToReproduce(server, reply)
	},
	Entry("from its folder", "models/SmolLM2-135M-Instruct", "BF16", false),
	Entry("from a GGUF file", "models/SmolLM2-135M-Instruct-Q8_0.gguf", "Q8_0", true),
)
