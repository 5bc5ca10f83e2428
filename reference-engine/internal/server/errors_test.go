package server_test

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/inferdiff/inferdiff/reference-engine/internal/server"
)

func expectError(r response, status int, code, message string) {
	GinkgoHelper()
	Expect(r.status).To(Equal(status), r.body)
	Expect(r.get("error.code").Str).To(Equal(code))
	Expect(r.get("error.type").Str).To(HaveSuffix("_error"))
	Expect(r.get("error.message").Str).To(ContainSubstring(message))
}

// withField returns a sound request for the route, but for one field given as JSON.
func withField(route, name, value string) object {
	body := request(route)
	if route == scoreRoute {
		body = object{"prompt": hiPrompt, "tokens": []int32{1, 2}}
	}
	body[name] = json.RawMessage(value)
	return body
}

var _ = Describe("A bad request", func() {
	DescribeTable("names the field that is out of range",
		func(route, name, value, message string) {
			r := saying("").send(http.MethodPost, route, withField(route, name, value))
			expectError(r, http.StatusBadRequest, "invalid_value", message)
			Expect(r.get("error.param").Str).To(HavePrefix(name))
		},
		EntryDescription("%[1]s with %[2]s %.20[3]s"),
		Entry(nil, chatRoute, "temperature", `-1`, "temperature must be a number from 0 to 100, not -1"),
		Entry(nil, chatRoute, "temperature", `"0"`, `not "0"`),
		Entry(nil, chatRoute, "temperature", `1e999`, "temperature must be"),
		Entry(nil, chatRoute, "top_p", `1.5`, "top_p must be a number from 0 to 1"),
		Entry(nil, chatRoute, "min_p", `-0.1`, "min_p must be a number from 0 to 1"),
		Entry(nil, chatRoute, "top_k", `-2`, "top_k must be an integer of at least -1"),
		Entry(nil, chatRoute, "max_tokens", `0`, "max_tokens must be an integer of at least 1"),
		Entry(nil, chatRoute, "max_completion_tokens", `1.5`, "max_completion_tokens must be an integer"),
		Entry(nil, chatRoute, "seed", `9223372036854775808`, "seed must be a signed 64-bit integer"),
		Entry(nil, chatRoute, "top_logprobs", `21`, "top_logprobs must be an integer from 0 to 20"),
		Entry(nil, chatRoute, "top_logprobs", `5`, "top_logprobs needs logprobs"),
		Entry(nil, chatRoute, "logprobs", `5`, "logprobs must be true or false"),
		Entry(nil, chatRoute, "stream_options", `true`, "stream_options must be an object"),
		Entry(nil, chatRoute, "stream_options", `{"include_usage":1}`, "stream_options.include_usage must be true or false"),
		Entry(nil, chatRoute, "stop", `""`, "1 to 1024 bytes"),
		Entry(nil, chatRoute, "stop", `["a",null]`, "not null"),
		Entry(nil, chatRoute, "stop", toJSON([]string{strings.Repeat("a", 1025)}), "aaa..."),
		Entry(nil, chatRoute, "stop", toJSON(slices.Repeat([]string{"a"}, 65)), "at most 64"),
		Entry(nil, chatRoute, "tool_choice", `"any"`, `tool_choice must be "auto", "none", "required" or {`),
		Entry(nil, chatRoute, "n", `33`, "n must be an integer from 1 to 32"),
		Entry(nil, chatRoute, "logit_bias", `[]`, "logit_bias must be an object"),
		Entry(nil, chatRoute, "logit_bias", `{"270":1}`, `keyed by token ids from 0 to 269, not "270"`),
		Entry(nil, chatRoute, "logit_bias", `{"1":101}`, "logit_bias.1 must be a number from -100 to 100"),
		Entry(nil, chatRoute, "presence_penalty", `2.5`, "from -2 to 2"),
		Entry(nil, textRoute, "repeat_penalty", `0`, "from 0.01 to 100"),
		Entry(nil, chatRoute, "response_format", `{"type":"xml"}`, `response_format.type must be "text", "json_object" or "json_schema"`),
		Entry(nil, chatRoute, "parallel_tool_calls", `0`, "parallel_tool_calls must be true or false"),
		Entry(nil, chatRoute, "reasoning_effort", `"some"`, "reasoning_effort must be one of none, minimal, low"),
		Entry(nil, "/inferdiff/render", "reasoning_effort", `1`, "reasoning_effort must be one of"),
		Entry(nil, textRoute, "max_tokens", `-1`, "at least 0"),
		Entry(nil, textRoute, "logprobs", `true`, "logprobs must be an integer from 0 to 20"),
		Entry(nil, textRoute, "prompt", `7`, "prompt must be a string or a list of token ids"),
		Entry(nil, textRoute, "prompt", `[]`, "at least one token"),
		Entry(nil, textRoute, "prompt", `[1,270]`, "prompt[1] must be a token id from 0 to 269, not 270"),
		Entry(nil, textRoute, "prompt", `[1,null]`, "prompt[1] must be a token id"),
		Entry(nil, scoreRoute, "prompt", `[]`, "at least one token"),
		Entry(nil, scoreRoute, "tokens", `[-1]`, "tokens[0] must be a token id"),
		Entry(nil, scoreRoute, "top", `257`, "from 0 to 256"),
		Entry(nil, scoreRoute, "temperature", `0`, "temperature must be"),
		Entry(nil, scoreRoute, "control", `"fp8"`, `"int8", "bf16" or "activations", not "fp8"`),
		Entry(nil, scoreRoute, "watch", `[[1]]`, "2 lists of ids"),
		Entry(nil, scoreRoute, "watch", `[[1],[2,999]]`, "watch[1][1] must be a token id"),
		Entry(nil, scoreRoute, "watch", toJSON([][]int{{}, make([]int, 257)}), "watch[1] must be a list of at most 256 ids"),
		Entry(nil, "/inferdiff/tokenize", "text", `1`, "text must be a string"),
	)

	DescribeTable("is told what is not supported, though a neutral value passes",
		func(route, name, value, neutral string) {
			toy := saying("a<end>")
			r := toy.send(http.MethodPost, route, withField(route, name, value))
			expectError(r, http.StatusBadRequest, "unsupported_parameter", name)
			Expect(r.get("error.param").Str).To(Equal(name))
			toy.post(route, withField(route, name, neutral))
		},
		EntryDescription("%[1]s with %[2]s"),
		Entry(nil, chatRoute, "tools", `[{"type":"function"}]`, `[]`),
		Entry(nil, textRoute, "tools", `[{"type":"function"}]`, `[]`),
		Entry(nil, chatRoute, "best_of", `2`, `1.0`),
		Entry(nil, chatRoute, "modalities", `["text","audio"]`, `[ "text" ]`),
		Entry(nil, chatRoute, "web_search_options", `{}`, `null`),
		Entry(nil, chatRoute, "echo", `true`, `false`),
		Entry(nil, textRoute, "prompt_logprobs", `0`, `null`),
	)

	It("is judged by its values, not its layout", func() {
		body := `{"prompt": "<bot>", "max_tokens": 2.0, "temperature": 0e0, "response_format": { "type" : "text" }, "tools": [ ]}`
		Expect(saying("abc").post(textRoute, body).get("choices.0.text").Str).To(Equal("ab"))
	})

	DescribeTable("is told that it does not fit the context",
		func(route string, body object) {
			expectError(saying("").send(http.MethodPost, route, body), http.StatusBadRequest, "context_length_exceeded",
				"needs 41 tokens, but the model's maximum context length is 40")
		},
		Entry("as a chat stream", chatRoute, object{"stream": true, "messages": []object{{"content": strings.Repeat("a", 38)}}}),
		Entry("as a prompt", textRoute, object{"prompt": make([]int32, 40)}),
		Entry("as tokens to score", scoreRoute, object{"prompt": make([]int32, 40), "tokens": []int32{1, 2}}),
	)

	DescribeTable("gets a JSON error",
		func(method, route, body string, status int, code, message string) {
			expectError(saying("").send(method, route, body), status, code, message)
		},
		Entry("for broken JSON", "POST", chatRoute, `{"a":}`, 400, "invalid_json", "at byte 6"),
		Entry("for no body", "POST", chatRoute, ``, 400, "invalid_json", "not JSON"),
		Entry("for a list", "POST", chatRoute, `[]`, 400, "invalid_json", "must be a JSON object"),
		Entry("for null", "POST", chatRoute, `null`, 400, "invalid_json", "must be a JSON object"),
		Entry("for invalid UTF-8", "POST", textRoute, "{\"prompt\":\"\xff\"}", 400, "invalid_json", "UTF-8"),
		Entry("for a huge body", "POST", textRoute, strings.Repeat(" ", 16<<20+1), 413, "request_too_large", "limit of 16 MiB"),
		Entry("for a missing field", "POST", textRoute, `{}`, 400, "missing_parameter", "prompt is required"),
		Entry("for a chat that the template refuses", "POST", chatRoute, `{}`, 400, "invalid_conversation", "messages is empty"),
		Entry("for the wrong method", "GET", chatRoute, ``, 405, "method_not_allowed", "takes POST"),
		Entry("for an unknown route", "GET", "/props", ``, 404, "not_found", `"/props"`),
	)

	It("is sent to the plain route when the model has no template", func() {
		r := saying("", withoutTemplate).send(http.MethodPost, chatRoute, request(chatRoute))
		expectError(r, http.StatusBadRequest, "no_chat_template", textRoute)
	})

	It("is told of a token that the tokenizer has and the model lacks", func() {
		toy := saying("", func(config *server.Config) { config.Info.VocabSize = hello })
		r := toy.send(http.MethodPost, textRoute, object{"prompt": "Hello"})
		expectError(r, http.StatusBadRequest, "invalid_value", "prompt gives token 261, but the model has only 261 tokens")
	})

	It("never causes a server error, whatever is in its fields", func() {
		toy := saying("ab<end>")
		names := rapid.SampledFrom(strings.Fields(`prompt tokens watch top control control_kv temperature top_k top_p min_p seed stop
			max_tokens logprobs top_logprobs echo stream stream_options n tools tool_choice response_format logit_bias repeat_penalty`))
		values := rapid.SampledFrom(strings.Fields(`null true 0 1 -1 0.5 1e-320 1e300 9223372036854775807 "" "a" "int8"
			[] [0] [269,0] [[]] [[0],[1]] [null] ["a"] [""] {} {"#":1} {"0":"a"} {"0":1} {"type":"json_object"}`))
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			route := rapid.SampledFrom([]string{chatRoute, textRoute, scoreRoute}).Draw(t, "route")
			body := withField(route, "temperature", "1")
			for name, value := range rapid.MapOfN(names, values, 1, 3).Draw(t, "fields") {
				body[name] = json.RawMessage(value)
			}
			r := toy.send(http.MethodPost, route, body)
			NewWithT(t).Expect(r.status).To(BeElementOf(http.StatusOK, http.StatusBadRequest), r.body)
		})
	})
})

var _ = Describe("Non-finite logits", func() {
	spoiledAfter := func(tokens int) toy {
		toy := saying("abc<end>")
		toy.tamper = func(_ context.Context, said int, logits []float32) {
			if said == tokens {
				logits[7] = float32(math.NaN())
			}
		}
		return toy
	}

	DescribeTable("give a 500 that says so",
		func(tokens int, route string, body object) {
			r := spoiledAfter(tokens).send(http.MethodPost, route, body)
			expectError(r, http.StatusInternalServerError, "non_finite_logits", "non-finite logits: NaN for token 7")
		},
		Entry("in a whole reply", 2, chatRoute, request(chatRoute)),
		Entry("at the start of a stream", 0, textRoute, request(textRoute, object{"stream": true})),
		Entry("when scoring", 1, scoreRoute, object{"prompt": hiPrompt, "tokens": []int32{1, 2, 3}}),
	)

	It("end an open stream with an error and no finish, and spoil nothing else", func() {
		toy := spoiledAfter(1)
		events := toy.post(chatRoute, request(chatRoute, object{"stream": true})).events()
		Expect(events).To(HaveLen(3))
		Expect(gjson.Get(events[2], "error.code").Str).To(Equal("non_finite_logits"))
		Expect(toy.complete(chatRoute, object{"max_tokens": 1}).Text).To(Equal("a"))
	})
})

var _ = Describe("Clients", func() {
	DescribeTable("stop their work by hanging up", func(ctx SpecContext, stream bool) {
		toy := saying("abcdef<end>")
		client, hangUp := context.WithCancel(ctx)
		defer hangUp()
		var steps atomic.Int32
		toy.tamper = func(work context.Context, _ int, _ []float32) {
			if steps.Add(1) == 2 {
				hangUp()
				select {
				case <-work.Done():
				case <-ctx.Done():
				}
			}
		}
		_, err := toy.try(client, http.MethodPost, chatRoute, request(chatRoute, object{"stream": stream}))
		Expect(err).To(MatchError(context.Canceled))

		Expect(toy.post(chatRoute, request(chatRoute)).get("choices.0.message.content").Str).To(Equal("abcdef"))
		Expect(steps.Load()).To(BeEquivalentTo(2 + len(toy.reply)))
	}, Entry("on a stream", true, SpecTimeout(10*time.Second)), Entry("on a whole reply", false, SpecTimeout(10*time.Second)))

	It("get the same replies together as alone", func() {
		toy := saying("")
		ask := func(client int) reply {
			prompt := "shared " + strings.Repeat("x", client)
			return toy.complete(textRoute, object{"prompt": prompt, "temperature": 1, "seed": client, "logprobs": 1})
		}
		together := make([]reply, 12)
		var clients sync.WaitGroup
		for client := range together {
			clients.Go(func() {
				defer GinkgoRecover()
				together[client] = ask(client)
			})
		}
		clients.Wait()
		for client, got := range together {
			Expect(got).To(Equal(ask(client)))
		}
	})
})
