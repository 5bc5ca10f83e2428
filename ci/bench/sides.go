package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	requestDeadline = time.Hour
	replyLimit      = 16 << 20
)

// engine is the place of the engine in every list of sides. The others are its peers.
const engine = 0

// side is one of the servers, and how to ask it for a greedy, streamed, untemplated completion.
type side struct {
	name        string
	url         string
	request     func(prompt string, tokens int) map[string]any
	onlyPrefill bool
	clock       clock

	// Where the figures are in the reply's JSON. An empty path is a figure not given.
	promptTokensPath, cachedTokensPath, generatedPath, prefillPath string
	prefillUnit                                                    time.Duration
}

func engineSide(url, _ string) side {
	return side{
		name: "inferdiff", url: url + "/v1/completions",
		request: func(prompt string, tokens int) map[string]any {
			return map[string]any{
				"prompt": prompt, "max_tokens": tokens, "temperature": 0,
				"stream": true, "stream_options": map[string]any{"include_usage": true},
			}
		},
		promptTokensPath: "usage.prompt_tokens", generatedPath: "usage.completion_tokens",
		cachedTokensPath: "usage.prompt_tokens_details.cached_tokens",
	}
}

// ollamaSide uses Ollama's own API, since its /v1/completions applies the chat template.
func ollamaSide(url, model string) side {
	return side{
		name: "Ollama", url: url + "/api/generate",
		request: func(prompt string, tokens int) map[string]any {
			return map[string]any{
				"model": model, "prompt": prompt, "raw": true,
				"options": map[string]any{"num_predict": tokens, "temperature": 0},
			}
		},
		promptTokensPath: "prompt_eval_count", generatedPath: "eval_count",
		prefillPath: "prompt_eval_duration", prefillUnit: time.Nanosecond,
	}
}

func llamaSide(url, _ string) side {
	return side{
		name: "llama.cpp", url: url + "/completion",
		request: func(prompt string, tokens int) map[string]any {
			return map[string]any{"prompt": prompt, "n_predict": tokens, "temperature": 0, "cache_prompt": false, "stream": true}
		},
		promptTokensPath: "tokens_evaluated", cachedTokensPath: "timings.cache_n", generatedPath: "tokens_predicted",
		prefillPath: "timings.prompt_ms", prefillUnit: time.Millisecond,
	}
}

func pytorchSide(url, _ string) side {
	return side{
		name: "PyTorch", url: url, onlyPrefill: true,
		request:          func(prompt string, _ int) map[string]any { return map[string]any{"prompt": prompt} },
		promptTokensPath: "prompt_eval_count", prefillPath: "prompt_eval_duration", prefillUnit: time.Nanosecond,
	}
}

// reply is what one request showed.
type reply struct {
	promptTokens, cachedTokens, generated int
	whole                                 time.Duration // from sending to the end of the stream
	ownPrefill                            time.Duration // by the server's own timer, if it has one
}

func (s side) complete(ctx context.Context, prompt string, tokens int) (reply, error) {
	body, err := json.Marshal(s.request(prompt, tokens))
	if err != nil {
		return reply{}, err
	}
	var r reply
	read := func(object gjson.Result) {
		if count := object.Get(s.promptTokensPath); count.Exists() {
			r.promptTokens = int(count.Int())
			r.cachedTokens = int(object.Get(s.cachedTokensPath).Int())
			r.generated = int(object.Get(s.generatedPath).Int())
			r.ownPrefill = time.Duration(object.Get(s.prefillPath).Float() * float64(s.prefillUnit))
		}
	}
	r.whole, err = s.clock.time(func() error { return stream(ctx, http.MethodPost, s.url, body, read) })
	if err == nil && r.promptTokens == 0 {
		err = errors.New("the reply has no token counts")
	}
	return r, err
}

// field returns one value of the JSON at url, for the heading of the report.
func field(ctx context.Context, url, path string) string {
	var value string
	if err := stream(ctx, http.MethodGet, url, nil, func(object gjson.Result) { value = object.Get(path).String() }); err != nil {
		return fmt.Sprintf("unknown (%v)", err)
	}
	return value
}

// stream visits each JSON object of a reply that is server-sent events or one object a line.
func stream(ctx context.Context, method, url string, body []byte, visit func(gjson.Result)) error {
	ctx, cancel := context.WithTimeout(ctx, requestDeadline)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true // llama.cpp drops a kept connection, at times just as it is used again.
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	lines := bufio.NewScanner(io.LimitReader(response.Body, replyLimit))
	lines.Buffer(nil, replyLimit)
	for lines.Scan() {
		object := gjson.Parse(strings.TrimPrefix(lines.Text(), "data:"))
		if response.StatusCode != http.StatusOK || object.Get("error").Exists() {
			return fmt.Errorf("status %d: %q", response.StatusCode, lines.Text())
		}
		if object.IsObject() {
			visit(object)
		}
	}
	return lines.Err()
}
