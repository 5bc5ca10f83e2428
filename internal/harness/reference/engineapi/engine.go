// Package engineapi is the harness's side of the bundled engine's HTTP routes. It renders prompts,
// counts tokens, and replays a target's reply to learn what the engine thinks of each token.
// It shares no types with the engine, so that one mistake cannot hide on both sides.
package engineapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// Engine is a running reference engine.
type Engine struct {
	url        string
	client     *http.Client
	vocabulary *vocabulary
	reasoning  history.Tags
	gathered   *gathered // nil except during Together
	// Description is what the history records of the engine. Its Files are left for the caller.
	Description history.Reference
	// ChatFormat is the model's own.
	ChatFormat *history.ChatFormat
	// Chats is false for a base model, which has no chat template.
	Chats bool
	// RopeBase is the model's own.
	RopeBase float64
	// Puppet is nil for any other model.
	Puppet *Puppet
}

// Refusal is the engine's answer to a request that it cannot serve, such as too long a prompt.
type Refusal struct{ Message string }

func (r *Refusal) Error() string { return r.Message }

// Connect learns about the engine at url. control is int8, bf16, activations, or "" to choose by the weights.
func Connect(ctx context.Context, url, control string) (*Engine, error) {
	e := &Engine{url: url, client: &http.Client{Transport: &http.Transport{IdleConnTimeout: time.Second}}}
	var model struct {
		Path          string   `json:"path"`
		Architecture  string   `json:"architecture"`
		Quantization  string   `json:"quantization"`
		Quantized     bool     `json:"quantized"`
		Parameters    int64    `json:"parameters"`
		TensorBytes   int64    `json:"tensor_bytes"`
		VocabSize     int      `json:"vocab_size"`
		ContextLength int      `json:"context_length"`
		Recurrent     bool     `json:"recurrent"`
		RopeBase      float64  `json:"rope_base"`
		NormEpsilon   float64  `json:"norm_epsilon"`
		Backend       string   `json:"backend"`
		Experts       bool     `json:"experts"`
		Head          bool     `json:"mtp_head"`
		OnlyScores    bool     `json:"only_scores"`
		Chat          bool     `json:"chat"`
		StopTokens    []int32  `json:"stop_tokens"`
		Markers       []string `json:"markers"`
		Roles         []string `json:"roles"`

		QuantizesActivations bool `json:"quantizes_activations"`

		ChatFormat *history.ChatFormat `json:"chat_format"`
		Puppet     *Puppet             `json:"puppet"`
	}
	var listing struct {
		Tokens  [][]byte `json:"tokens"`
		Control []int32  `json:"control"`
	}
	if err := e.call(ctx, "model", nil, &model); err != nil {
		return nil, err
	}
	if err := e.call(ctx, "vocabulary", nil, &listing); err != nil {
		return nil, err
	}
	if control == "" {
		// Servers round activations to int8 to multiply them with quantized weights.
		control = map[bool]string{true: "int8", false: "bf16"}[model.Quantized]
		if model.QuantizesActivations {
			control = "activations"
		}
	}
	e.vocabulary, e.Chats, e.RopeBase = newVocabulary(listing.Tokens, listing.Control), model.Chat, model.RopeBase
	e.ChatFormat, e.reasoning, e.Puppet = model.ChatFormat, reasoningTags(model.ChatFormat, model.Markers), model.Puppet
	e.Description = history.Reference{
		Path: model.Path, Architecture: model.Architecture, Backend: model.Backend, Control: control, OnlyScores: model.OnlyScores,
		Precision: history.Precision{Quantization: model.Quantization, Parameters: model.Parameters, TensorBytes: model.TensorBytes},
		Recurrent: model.Recurrent,
		VocabSize: model.VocabSize, ContextLength: model.ContextLength, Markers: model.Markers, Roles: model.Roles, Experts: model.Experts,
		RopeBase: model.RopeBase, NormEpsilon: model.NormEpsilon, Head: model.Head,
	}
	for _, id := range model.StopTokens {
		e.Description.StopTokens = append(e.Description.StopTokens, e.vocabulary.token(id))
	}
	return e, nil
}

// Tokenize returns the tokens of text, with markers read as such and nothing added.
func (e *Engine) Tokenize(ctx context.Context, text string) ([]int32, error) {
	var result struct {
		Tokens []int32 `json:"tokens"`
	}
	err := e.call(ctx, "tokenize", map[string]any{"text": text}, &result)
	return result.Tokens, err
}

// Spell returns the text of tokens, markers included, and whether the vocabulary has them all.
func (e *Engine) Spell(tokens []int32) (string, bool) {
	var text strings.Builder
	for _, id := range tokens {
		if !e.vocabulary.has(id) {
			return "", false
		}
		text.Write(e.vocabulary.tokens[id])
	}
	return text.String(), true
}

// Prompt is a chat request as the model sees it.
type Prompt struct {
	Text   string  `json:"text"`
	Tokens []int32 `json:"tokens"`
}

// Render applies the model's chat template to a request.
func (e *Engine) Render(ctx context.Context, request []byte) (Prompt, error) {
	if e.gathered != nil {
		if prompt, known := e.gathered.prompts[string(request)]; known {
			return prompt, nil
		}
	}
	var prompt Prompt
	err := e.call(ctx, "render", json.RawMessage(request), &prompt)
	if err == nil && e.gathered != nil {
		e.gathered.prompts[string(request)] = prompt
	}
	return prompt, err
}

// call posts input to a route, or gets the route if there is no input.
func (e *Engine) call(ctx context.Context, route string, input, output any) error {
	method, body := http.MethodGet, []byte(nil)
	if input != nil {
		var err error
		if body, err = json.Marshal(input); err != nil {
			return fmt.Errorf("the reference's %s request: %w", route, err)
		}
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, e.url+"/inferdiff/"+route, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := e.client.Do(request)
	if err != nil {
		return fmt.Errorf("the reference: %w", err)
	}
	body, err = io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return fmt.Errorf("the reference's %s reply: %w", route, err)
	}
	if response.StatusCode == http.StatusOK {
		return json.Unmarshal(body, output)
	}
	return failureOf(response.StatusCode, body)
}

func failureOf(status int, body []byte) error {
	message := wire.Parse(status, "", body).Error.Message
	if status < http.StatusInternalServerError {
		return &Refusal{message}
	}
	return fmt.Errorf("the reference failed: %s", message)
}
