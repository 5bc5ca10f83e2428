package server_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

func TestServer(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "server")
}

const (
	chatRoute  = "/v1/chat/completions"
	textRoute  = "/v1/completions"
	scoreRoute = "/inferdiff/score"
)

// hiPrompt is what the default request of either route comes to, but for the plain route's BOS.
var hiPrompt = []int32{user, 'H', 'i', bot}

// object is a JSON object.
type object = map[string]any

// toy is a server for a scripted model.
type toy struct {
	*script
	url string
}

// saying starts a server whose model replies with the given text.
func saying(reply string, adjust ...func(*server.Config)) toy {
	s := &script{reply: encode(reply)}
	config := server.Config{
		Name:      "toy",
		Info:      server.Info{Architecture: "script", VocabSize: vocabSize, ContextLength: contextLength},
		Tokenizer: toyTokenizer{},
		Template:  toyTemplate{},
		Scheduler: scheduler.New(s, 4),
	}
	for _, change := range adjust {
		change(&config)
	}
	s.contextLength = config.Info.ContextLength
	listener := httptest.NewServer(server.New(config))
	DeferCleanup(listener.Close)
	return toy{s, listener.URL}
}

// request returns a greedy request for "Hi", changed by each of the overrides.
func request(route string, overrides ...object) object {
	body := object{"temperature": 0}
	if route == chatRoute {
		body["messages"] = []object{{"role": "user", "content": "Hi"}}
	} else {
		body["prompt"] = "<user>Hi<bot>"
	}
	for _, override := range overrides {
		maps.Copy(body, override)
	}
	return body
}

func toJSON(value any) string {
	GinkgoHelper()
	if text, ok := value.(string); ok {
		return text
	}
	data, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

type response struct {
	status int
	header http.Header
	body   string
}

func (r response) get(path string) gjson.Result { return gjson.Get(r.body, path) }

func (t toy) try(ctx context.Context, method, route string, body any) (response, error) {
	req, err := http.NewRequestWithContext(ctx, method, t.url+route, strings.NewReader(toJSON(body)))
	if err != nil {
		return response{}, err
	}
	reply, err := http.DefaultClient.Do(req)
	if err != nil {
		return response{}, err
	}
	data, err := io.ReadAll(reply.Body)
	return response{reply.StatusCode, reply.Header, string(data)}, errors.Join(err, reply.Body.Close())
}

func (t toy) send(method, route string, body any) response {
	GinkgoHelper()
	r, err := t.try(context.Background(), method, route, body)
	Expect(err).NotTo(HaveOccurred())
	Expect(utf8.ValidString(r.body)).To(BeTrue())
	return r
}

// post expects the request to succeed.
func (t toy) post(route string, body any) response {
	GinkgoHelper()
	r := t.send(http.MethodPost, route, body)
	Expect(r.status).To(Equal(http.StatusOK), r.body)
	return r
}

// events splits a stream, and insists on its framing.
func (r response) events() []string {
	GinkgoHelper()
	Expect(r.header.Get("Content-Type")).To(Equal("text/event-stream"))
	Expect(r.body).To(MatchRegexp(`^(data: [^\n]+\n\n)+$`))
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(r.body, "data: "), "\n\n"), "\n\ndata: ")
}

// reply is what a client learns from either route in either mode.
type reply struct {
	Reasoning                      string
	Calls                          [][2]string // name and arguments
	ReasoningTokens                int64
	Text, Finish                   string
	PromptTokens, CompletionTokens int64
	PromptIDs, IDs                 []int32
	Logprobs                       map[string][]any // by the name of the list
}

func (r *reply) add(chunk gjson.Result) {
	GinkgoHelper()
	choice := chunk.Get("choices.0")
	r.Text += choice.Get("text").Str + choice.Get("message.content").Str + choice.Get("delta.content").Str
	r.Reasoning += choice.Get("message.reasoning_content").Str + choice.Get("delta.reasoning_content").Str
	for _, call := range slices.Concat(choice.Get("message.tool_calls").Array(), choice.Get("delta.tool_calls").Array()) {
		index := len(r.Calls)
		if call.Get("index").Exists() {
			index = int(call.Get("index").Int())
		}
		if call.Get("id").Exists() {
			r.Calls = append(r.Calls, [2]string{call.Get("function.name").Str})
		}
		r.Calls[index][1] += call.Get("function.arguments").Str
	}
	r.Finish += choice.Get("finish_reason").Str
	r.IDs = append(r.IDs, ids(choice.Get("token_ids"))...)
	r.PromptIDs = slices.Concat(r.PromptIDs, ids(chunk.Get("prompt_token_ids")), ids(choice.Get("prompt_token_ids")))
	for name, list := range choice.Get("logprobs").Map() {
		if name == "refusal" {
			continue
		}
		if r.Logprobs == nil {
			r.Logprobs = map[string][]any{}
		}
		r.Logprobs[name] = append(r.Logprobs[name], list.Value().([]any)...)
	}
	if usage := chunk.Get("usage"); usage.IsObject() {
		r.PromptTokens, r.CompletionTokens = usage.Get("prompt_tokens").Int(), usage.Get("completion_tokens").Int()
		r.ReasoningTokens = usage.Get("completion_tokens_details.reasoning_tokens").Int()
		Expect(usage.Get("total_tokens").Int()).To(Equal(r.PromptTokens + r.CompletionTokens))
	}
}

func ids(list gjson.Result) (ids []int32) {
	for _, id := range list.Array() {
		ids = append(ids, int32(id.Int()))
	}
	return ids
}

// complete sends a request in both modes, and insists that they agree on everything.
func (t toy) complete(route string, overrides ...object) reply {
	GinkgoHelper()
	body := request(route, overrides...)
	var whole, joined reply
	whole.add(t.post(route, body).get("@this"))

	body["stream"], body["stream_options"] = true, object{"include_usage": true}
	events := t.post(route, body).events()
	Expect(events[len(events)-1]).To(Equal("[DONE]"))
	for _, event := range events[:len(events)-1] {
		Expect(gjson.Valid(event)).To(BeTrue(), event)
		joined.add(gjson.Parse(event))
	}
	Expect(joined).To(Equal(whole), "the stream differs from the whole reply")
	return whole
}

// logprobs computes a scripted distribution with the standard library, apart from the engine's code.
func (t toy) logprobs(tokens []int32, mode model.Mode, temperature float64) []float64 {
	logits := t.logits(context.Background(), tokens, mode)
	var total float64
	for _, logit := range logits {
		total += math.Exp(float64(logit) / temperature)
	}
	logprobs := make([]float64, len(logits))
	for id, logit := range logits {
		logprobs[id] = float64(logit)/temperature - math.Log(total)
	}
	return logprobs
}

// likeliest returns the ids of the highest logprobs.
func likeliest(logprobs []float64, count int) []int32 {
	order := make([]int32, len(logprobs))
	for id := range order {
		order[id] = int32(id)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return cmp.Compare(logprobs[b], logprobs[a]) })
	return order[:count]
}
