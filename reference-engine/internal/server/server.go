// Package server is the engine's HTTP interface: OpenAI's and Anthropic's routes, and the /inferdiff
// routes through which the harness tokenizes, renders and scores.
package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/reference-engine/internal/chat"
	"github.com/inferdiff/inferdiff/reference-engine/internal/compress"
	"github.com/inferdiff/inferdiff/reference-engine/internal/model"
	"github.com/inferdiff/inferdiff/reference-engine/internal/scheduler"
	"github.com/inferdiff/inferdiff/reference-engine/internal/score"
	"github.com/inferdiff/inferdiff/reference-engine/internal/script"
	"github.com/inferdiff/inferdiff/reference-engine/internal/speculate"
	"github.com/inferdiff/inferdiff/reference-engine/internal/tokenizer"
	"github.com/inferdiff/inferdiff/reference-engine/internal/translate/messages"
	"github.com/inferdiff/inferdiff/reference-engine/internal/translate/responses"
)

// Config is the model to serve.
type Config struct {
	Name        string // the model's name in replies
	Info        Info
	Tokenizer   Tokenizer
	Template    Template             // nil for a base model
	Scheduler   *scheduler.Scheduler // nil if Info.OnlyScores
	Layered     score.Layered        // takes its place then
	Guess       Guesser              // nil unless Info.Head
	Mode        model.Mode           // of replies. Scoring is always exact
	Speculation speculate.Settings
	Compression compress.Settings
	// Revise is a seam, and may be nil. It may change each plan before it is carried out.
	Revise func(*Plan)
}

// Info describes the loaded model.
type Info struct {
	Path                 string  `json:"path"`
	Format               string  `json:"format"`
	Architecture         string  `json:"architecture"`
	Quantization         string  `json:"quantization"`
	Quantized            bool    `json:"quantized"`
	QuantizesActivations bool    `json:"quantizes_activations"`
	Parameters           int64   `json:"parameters"`
	TensorBytes          int64   `json:"tensor_bytes"`
	VocabSize            int     `json:"vocab_size"` // the model's, which padding can make larger than the tokenizer's
	ContextLength        int     `json:"context_length"`
	Recurrent            bool    `json:"recurrent,omitempty"`
	RopeBase             float64 `json:"rope_base"`
	NormEpsilon          float32 `json:"norm_epsilon"`
	Backend              string  `json:"backend"`
	Experts              bool    `json:"experts,omitempty"`
	Head                 bool    `json:"mtp_head,omitempty"`
	// OnlyScores is set if the model does not fit the memory, and so runs layer by layer.
	OnlyScores bool `json:"only_scores,omitempty"`

	Puppet *script.Puppet `json:"puppet,omitempty"` // nil for any other model
}

// Tokenizer is the part of tokenizer.Tokenizer that the server uses.
type Tokenizer interface {
	Encode(text string, options tokenizer.EncodeOptions) ([]int32, error)
	Size() int
	Bytes(id int32) []byte
	Kind(id int32) tokenizer.Kind
	StopTokens() []int32
}

// Template is the part of chat.Template that the server uses.
type Template interface {
	Render(ctx context.Context, body []byte) (string, error)
	Format() chat.Format
	Abilities() chat.Abilities
	Dated() bool
}

type server struct {
	Config
	vocabulary vocabulary
	started    time.Time
	responses  responses.Store
}

// handler answers a request, or returns an error without having written anything.
type handler func(http.ResponseWriter, *http.Request) error

// New returns the handler for all of the engine's routes.
func New(config Config) http.Handler {
	s := &server{Config: config, started: time.Now()}
	s.vocabulary = newVocabulary(config.Tokenizer, config.Info.VocabSize, s.abilities().Dialect)
	mux := http.NewServeMux()
	for _, route := range []struct {
		method, path string
		handle       handler
	}{
		{http.MethodGet, "/health", s.health},
		{http.MethodGet, "/v1/models", s.models},
		{http.MethodPost, "/v1/chat/completions", s.inMemory(s.chatCompletions)},
		{http.MethodPost, "/v1/completions", s.inMemory(s.completions)},
		{http.MethodPost, "/v1/embeddings", s.inMemory(s.embeddings)},
		{http.MethodPost, "/v1/responses", s.inMemory(s.createResponse)},
		{http.MethodGet, "/v1/responses/{id}", s.getResponse},
		{http.MethodPost, "/v1/messages", s.inMemory(s.createMessage)},
		{http.MethodPost, "/v1/messages/count_tokens", s.countTokens},
		{http.MethodPost, "/reset_prefix_cache", s.flush},
		{http.MethodGet, "/inferdiff/model", s.describeModel},
		{http.MethodGet, "/inferdiff/vocabulary", s.listVocabulary},
		{http.MethodPost, "/inferdiff/tokenize", s.tokenize},
		{http.MethodPost, "/inferdiff/render", s.render},
		{http.MethodPost, "/inferdiff/score", s.score},
		{http.MethodPost, "/inferdiff/scores", s.scores},
		{http.MethodPost, "/inferdiff/guess", s.guess},
		{http.MethodPost, "/inferdiff/script", s.script},
	} {
		mux.Handle(route.method+" "+route.path, route.handle)
		mux.Handle(route.path, wrongMethod(route.method))
	}
	mux.Handle("DELETE /v1/responses/{id}", handler(s.deleteResponse))
	mux.Handle("/", handler(notFound))
	return mux
}

// inMemory guards a route that a model cannot serve layer by layer, where each token would read all the weights.
func (s *server) inMemory(route handler) handler {
	if !s.Info.OnlyScores {
		return route
	}
	return func(http.ResponseWriter, *http.Request) error {
		return failure(http.StatusNotImplemented, "only_scores",
			"the model does not fit the memory, so the engine runs it layer by layer, and can only score tokens with /inferdiff/score")
	}
}

// Loading returns the handler that stands in for New's until the model is ready.
func Loading() http.Handler {
	return handler(func(http.ResponseWriter, *http.Request) error {
		return failure(http.StatusServiceUnavailable, "loading", "the model is still loading")
	})
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		problem := explain(err)
		var body any = errorBody{problem}
		if strings.HasPrefix(r.URL.Path, "/v1/messages") {
			body = messages.Error(problem.status, problem.Message)
		}
		// If this fails too, the client has gone.
		_ = writeJSON(w, problem.status, body)
	}
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (s *server) flush(w http.ResponseWriter, _ *http.Request) error {
	if !s.Info.OnlyScores {
		s.Scheduler.Flush()
	}
	return writeJSON(w, http.StatusOK, map[string]bool{"success": true})
}

func (s *server) models(w http.ResponseWriter, _ *http.Request) error {
	return writeJSON(w, http.StatusOK, map[string]any{
		"object": "list",
		"data": []map[string]any{{
			"id":            s.Name,
			"object":        "model",
			"created":       s.started.Unix(),
			"owned_by":      "inferdiff",
			"max_model_len": s.Info.ContextLength,
		}},
	})
}

func wrongMethod(allowed string) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Allow", allowed)
		return failure(http.StatusMethodNotAllowed, "method_not_allowed", "%s takes %s, not %q", r.URL.Path, allowed, r.Method)
	}
}

func notFound(_ http.ResponseWriter, r *http.Request) error {
	return failure(http.StatusNotFound, "not_found", "there is no route %.200q", r.URL.Path)
}
