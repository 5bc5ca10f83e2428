package client_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/wire/client"
)

func probe(ctx context.Context, server http.Handler, model string) (client.Capabilities, error) {
	GinkgoHelper()
	found, err := connect(client.Options{}, server.ServeHTTP).Probe(ctx, model)
	found.Probes = nil
	return found, err
}

var _ = Describe("Probe", func() {
	full := func(intercept func(gjson.Result) http.HandlerFunc) *dialect {
		return &dialect{intercept: intercept, logprob: "-1", streams: true, streamLogprobs: true, usage: true, tokenIDs: true}
	}
	type found = client.Capabilities
	allBut := func(change func(*found)) found {
		all := found{Streaming: true, StreamUsage: true, Usage: true, Logprobs: true, StreamLogprobs: true, TokenIDs: true, StreamTokenIDs: true, TopLogprobs: 5}
		change(&all)
		return all
	}
	topAtMost := func(limit int64) *dialect {
		return full(func(request gjson.Result) http.HandlerFunc {
			if request.Get("top_logprobs").Int() > limit {
				return answer(422, `{"error":"too many","error_type":"validation"}`)
			}
			return nil
		})
	}

	DescribeTable("learns features by trying them", func(ctx SpecContext, server *dialect, requests int, want found) {
		Expect(probe(ctx, server, "")).To(Equal(want))
		Expect(server.chatRequests()).To(HaveLen(requests))
		for _, request := range server.chatRequests() {
			Expect(request.Get(`[temperature,max_tokens,model]`).Raw).To(Equal("[0,3]"))
		}
	},
		Entry("vLLM has them all", full(nil), 4, allBut(func(*found) {})),
		Entry("a later SGLang refuses ids in a stream", full(when(answer(400, "no"), "stream", "return_token_ids")), 5,
			allBut(func(f *found) { f.StreamTokenIDs = false })),
		Entry("quant.cpp ignores them all", &dialect{}, 4, found{}),
		Entry("mlx-lm streams no logprobs", &dialect{logprob: "-1", streams: true, usage: true}, 4,
			allBut(func(f *found) { f.StreamLogprobs, f.TokenIDs, f.StreamTokenIDs = false, false, false })),
		Entry("transformers refuses unknown keys and ignores logprobs",
			&dialect{streams: true, usage: true, intercept: when(answer(422, `{"detail":"Unexpected fields"}`), "return_token_ids")}, 6,
			found{Streaming: true, StreamUsage: true, Usage: true}),
		Entry("TGI may allow a shorter top list", topAtMost(2), 9, allBut(func(f *found) { f.TopLogprobs = 2 })),
		Entry("no top list is allowed", topAtMost(0), 8, allBut(func(f *found) { f.TopLogprobs = 0 })),
		Entry("logprobs are NaN", &dialect{logprob: "NaN"}, 4, found{Logprobs: true, TopLogprobs: 5}),
		Entry("logprobs are null", &dialect{logprob: "null"}, 4, found{Logprobs: true, TopLogprobs: 5}),
		Entry("logprobs give a 500", full(when(answer(500, `{"error":"NaN"}`), "logprobs")), 8, allBut(func(f *found) {
			f.Logprobs, f.StreamLogprobs, f.TopLogprobs, f.LogprobsRefusal = false, false, 0, `HTTP 500, "NaN"`
		})),
		Entry("stream_options is hung up on", full(when(hangUp, "stream_options")), 12, allBut(func(f *found) { f.StreamUsage = false })),
		Entry("streamed logprobs end the stream early", full(when(answer(200, chunk), "stream", "logprobs")), 9,
			allBut(func(f *found) { f.StreamLogprobs = false })),
		Entry("streams are refused", full(when(answer(400, "no"), "stream")), 6,
			allBut(func(f *found) {
				f.Streaming, f.StreamUsage, f.StreamLogprobs, f.StreamTokenIDs = false, false, false, false
			})),
		Entry("every stream is a 500, which is for the oracles to report", &dialect{intercept: when(answer(500, "no"), "stream")}, 5, found{Streaming: true}),
		Entry("every stream is empty, likewise", &dialect{intercept: when(answer(200, "data: [DONE]\n\n"), "stream")}, 5, found{Streaming: true}),
		Entry("every stream breaks, which is for the oracles to report",
			&dialect{intercept: when(answer(200, chunk+`data: {"error":"no"}`), "stream")}, 5, found{Streaming: true}),
		Entry("garbage output breaks the JSON",
			&dialect{intercept: when(answer(200, `{"choices":[{"message":{"content":"`+"\x01\"\xff"+`"}}]}`))}, 5, found{}),
	)

	DescribeTable("changes the prompt when the first gets no text", func(ctx SpecContext, reaction http.HandlerFunc) {
		server := full(func(request gjson.Result) http.HandlerFunc {
			if request.Get("messages.0.content").Str == "Count from one to ten." {
				return reaction
			}
			return nil
		})
		Expect(probe(ctx, server, "")).To(Equal(allBut(func(*found) {})))
	},
		Entry("an empty reply", answer(200, `{"choices":[{"message":{"content":""},"finish_reason":"stop"}]}`)),
		Entry("a failure on its own output", answer(500, `{"error":{"message":"invalid UTF-8"}}`)),
	)

	DescribeTable("finds a form that the server takes", func(ctx SpecContext, refuses func(gjson.Result) bool, want client.Form) {
		server := full(func(request gjson.Result) http.HandlerFunc {
			if refuses(request) {
				return answer(400, `{"error":"unsupported parameter"}`)
			}
			return nil
		})
		Expect(probe(ctx, server, "")).To(Equal(allBut(func(f *found) { f.Form = want })))
	},
		Entry("no temperature", func(r gjson.Result) bool { return r.Get("temperature").Exists() }, client.Form{NoTemperature: true}),
		Entry("the limit's new name", func(r gjson.Result) bool { return r.Get("max_tokens").Exists() }, client.Form{NewLimit: true}),
		Entry("no small limit", func(r gjson.Result) bool { return r.Get("max_tokens").Int() < 16 }, client.Form{LeastLimit: 16}),
		Entry("all three", func(r gjson.Result) bool {
			return r.Get("temperature").Exists() || r.Get("max_completion_tokens").Int() < 100
		}, client.Form{NoTemperature: true, NewLimit: true, LeastLimit: 256}),
		Entry("no limit at all", func(r gjson.Result) bool { return strings.Contains(r.Raw, "max_") }, client.Form{NoLimit: true}),
	)

	Describe("the model name", func() {
		It("is left out if it can be, whatever is listed", func(ctx SpecContext) {
			server := named("first", "second")
			server.intercept = nil
			Expect(probe(ctx, server, "")).To(HaveField("Model", ""))
		})

		It("is the only one listed, or the one given", func(ctx SpecContext) {
			Expect(probe(ctx, named("only"), "")).To(HaveField("Model", "only"))
			Expect(probe(ctx, named("first", "second:latest"), "second")).To(HaveField("Model", "second"))
		})

		DescribeTable("is otherwise never guessed", func(ctx SpecContext, server *dialect, given, want string) {
			_, err := probe(ctx, server, given)
			Expect(err).To(MatchError(client.ErrChooseModel))
			Expect(err).To(MatchError(HaveSuffix(want + ": pass --model NAME")))
			Expect(server.chatRequests()).To(HaveLen(1))
		},
			Entry("several", named("a", "b\t"), "", `needs a model name (HTTP 400, "model is required"); it lists "a", "b\t"`),
			Entry("none", named(), "", "it lists no models"),
			Entry("a typo", named("smol"), "smoll", `refuses the model "smoll" (HTTP 404, "model 'smoll' not found"); it lists "smol"`),
		)

		It("is not blamed for another failure", func(ctx SpecContext) {
			server := named("a", "b")
			server.intercept = when(answer(500, `{"error":"the model runner ran out of memory"}`))
			_, err := probe(ctx, server, "")
			Expect(err).To(MatchError(ContainSubstring("fails on a minimal chat request")))
			Expect(err).NotTo(MatchError(client.ErrChooseModel))
		})
	})

	DescribeTable("gives one clear error", func(ctx SpecContext, key string, handler http.HandlerFunc, want string) {
		server := connect(client.Options{APIKey: key}, handler)
		_, err := server.Probe(ctx, "")
		Expect(err).To(MatchError(And(HavePrefix(server.URL()), HaveSuffix(want))))
		Expect(err).NotTo(MatchError(client.ErrChooseModel))
	},
		Entry("no key", "", answer(401, `{"error":"Unauthorized"}`), `wants an API key (HTTP 401, "Unauthorized"); set INFERDIFF_API_KEY`),
		Entry("a wrong key", "hunter2", answer(403, "bad key hunter2"), `refuses the API key (HTTP 403, "bad key [redacted]"); set INFERDIFF_API_KEY to a valid one`),
		Entry("a wrong path", "", answer(404, "404 page not found\n"), `does not serve chat completions (HTTP 404, "404 page not found"); check the URL's port and path`),
		Entry("a web site", "", answer(200, "<html><title>Welcome</title>"), `does not answer like an OpenAI-compatible server (HTTP 200, "Welcome"); check the URL's port and path`),
		Entry("another API", "", answer(200, `{"ok":true}`), `(HTTP 200, but the reply has no choices); check the URL's port and path`),
		Entry("mlx-lm's 404 for a bad template", "", answer(404, `{"error":"no chat template"}`), `fails on a minimal chat request (HTTP 404, "no chat template")`),
		Entry("a redirect", "", http.HandlerFunc(http.RedirectHandler("/login", http.StatusFound).ServeHTTP), "give the final URL instead"),
	)

	It("reports a dead server as a Failure", func(ctx SpecContext) {
		server := serve(hangUp)
		server.Close()
		_, err := newClient(client.Options{URL: server.URL}).Probe(ctx, "")
		cause, _ := errors.AsType[*client.Failure](err)
		Expect(cause).To(failure(client.Unreachable, "connection refused"))
	})

	It("does not take a crash for a missing feature", func(ctx SpecContext) {
		var crashed atomic.Bool
		_, err := probe(ctx, full(func(request gjson.Result) http.HandlerFunc {
			if request.Get("logprobs").Bool() || crashed.Load() {
				crashed.Store(true)
				return hangUp
			}
			return nil
		}), "")
		Expect(err).To(MatchError(ContainSubstring(`answered a plain request, but not one with {"logprobs":true`)))
	})

	It("stops with its context", func(spec SpecContext) {
		ctx, cancel := context.WithTimeout(spec, 50*time.Millisecond)
		defer cancel()
		_, err := probe(ctx, http.HandlerFunc(hang), "")
		Expect(err).To(MatchError(context.DeadlineExceeded))
	})

	DescribeTable("records what the server says about itself", func(ctx SpecContext, routes map[string]string, want found, settings string) {
		server := http.StripPrefix("/prefix", &dialect{routes: routes})
		got, err := newClient(client.Options{URL: serve(server.ServeHTTP).URL + "/prefix"}).Probe(ctx, "m")
		Expect(err).NotTo(HaveOccurred())
		Expect(got.Settings).To(MatchJSON(settings))
		got.Settings, got.Probes, want.Model = nil, nil, "m"
		Expect(got).To(Equal(want))
	},
		Entry("llama.cpp", map[string]string{
			"GET /v1/models": `{"data":[{"id":"a.gguf","meta":{"n_ctx_train":8192,"n_params":135,"size":143}}]}`,
			"GET /props":     `{"build_info":"b1-abc","model_path":"/a.gguf","chat_template":"x","default_generation_settings":{"n_ctx":512,"params":{"repeat_penalty":1.0}}}`,
		}, found{Server: "llama.cpp", Version: "b1-abc", ContextLength: 512, Parameters: 135, TensorBytes: 143, Template: "x"},
			`{"id":"a.gguf","model_path":"/a.gguf","repeat_penalty":1}`),
		Entry("Ollama", map[string]string{
			"GET /api/version": `{"version":"0.24.0"}`,
			"GET /api/ps":      `{"models":[{"name":"other:latest","context_length":64},{"name":"m:latest","context_length":512}]}`,
			"POST /api/show": `{"modelfile":"# FROM m\nFROM /blob\n","parameters":"stop   \"a\"\nstop   \"b\"\nrepeat_penalty   1",` +
				`"details":{"quantization_level":"Q8_0"},"model_info":{"general.parameter_count":135,"llama.context_length":8192}}`,
		}, found{Server: "ollama", Version: "0.24.0", ContextLength: 512, Parameters: 135, Quantization: "Q8_0"},
			`{"model_path":"/blob","parameters":{"repeat_penalty":1,"stop":["a","b"]}}`),
		Entry("vLLM", map[string]string{
			"GET /v1/models":   `{"data":[{"id":"adapter"},{"id":"m","root":"/m","owned_by":"vllm","max_model_len":4096}]}`,
			"GET /version":     `{"version":"0.20\u001b"}`,
			"GET /server_info": `{"model_path":"not to be asked for"}`,
		}, found{Server: "vllm", Version: "0.20\uFFFD", ContextLength: 4096}, `{"id":"m","root":"/m"}`),
		Entry("SGLang, whose launch arguments hold keys", map[string]string{
			"GET /get_server_info": `{"version":"0.5","model_path":"/m","quantization":"fp8","admin_api_key":"hunter2","speculative_algorithm":null}`,
		}, found{Server: "sglang", Version: "0.5", Quantization: "fp8"}, `{"model_path":"/m"}`),
		Entry("TGI, behind a proxy that answers every route", map[string]string{
			"GET /props": `<html>`, "GET /api/version": `{}`, "GET /v1/models": `{"data":7}`,
			"GET /info": `{"router":"text-generation-router","version":"3.3.7","model_id":"m","max_total_tokens":2048}`,
		}, found{Server: "tgi", Version: "3.3.7", ContextLength: 2048}, `{"model_id":"m"}`),
	)
})

var _ = DescribeTable("Release", func(fingerprint, release string) {
	Expect(client.Release(fingerprint)).To(Equal(release))
}, Entry(nil, "vllm-0.36.0-tp2-1a2b3c4d", "0.36.0"), Entry(nil, "b9222-1a2b3c4d", "b9222-1a2b3c4d"))
