package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/inferdiff/inferdiff/internal/wire"
)

const (
	probeTokens = 3
	// wantedTopLogprobs is as many as every known server allows by default.
	wantedTopLogprobs = 5

	firstPrompt = "Count from one to ten."
	// secondPrompt is for a server whose answer to the first is empty or unsendable.
	secondPrompt = "Hello, who are you?"
)

// Capabilities is what a server was seen to do, and what it says about itself.
type Capabilities struct {
	// Model is the name to send; "" means that the field is left out.
	Model string
	// Form is how the server takes a short greedy request.
	Form Form
	// Probes are the chat requests that all this was learnt from.
	Probes []Probe
	// Server and Version are for the record only: nothing is decided by them.
	Server, Version string

	// Streaming says that "stream" is neither openly refused nor ignored.
	Streaming bool
	// StreamUsage says that "stream_options" is accepted and usage arrives.
	StreamUsage bool
	// Usage says that unstreamed replies count their tokens.
	Usage bool
	// Logprobs and StreamLogprobs say that entries arrive, whatever their values.
	Logprobs, StreamLogprobs bool
	// TokenIDs and StreamTokenIDs say that "return_token_ids" works.
	TokenIDs, StreamTokenIDs bool
	// MetaInfo says that "return_meta_info" works unstreamed, beside "return_prompt_token_ids".
	// It brings the counts of drafts and, with logprobs, the token ids.
	MetaInfo bool
	// DraftCounters says that Counters works.
	DraftCounters bool
	// TopLogprobs is the most alternatives that the server gives, up to 5.
	TopLogprobs int
	// LogprobsRefusal is the server's answer if it turned down every request
	// for logprobs, or "". Ollama does so when they are NaN, and says that.
	LogprobsRefusal string

	// ContextLength is the window that one request gets, or 0 if unknown.
	ContextLength int
	// Quantization is the server's name for its weights' type, or "".
	Quantization string
	// TensorBytes and Parameters describe the loaded weights, and are 0 if unknown.
	TensorBytes, Parameters int64
	// Template is the chat template that the server says it uses, or "".
	Template string
	// NoToolParser is set if the server says that it was started without one.
	NoToolParser bool
	// Settings is a small JSON object of defaults that shape the output, or nil.
	Settings json.RawMessage
}

// Probe is one request of Client.Probe, and its response.
type Probe struct {
	Request  []byte
	Response Response
}

// features are the optional parts of a probe request.
type features struct {
	Logprobs        bool           `json:"logprobs,omitempty"`
	TopLogprobs     int            `json:"top_logprobs,omitempty"`
	ReturnTokenIDs  bool           `json:"return_token_ids,omitempty"`
	ReturnMetaInfo  bool           `json:"return_meta_info,omitempty"`
	ReturnPromptIDs bool           `json:"return_prompt_token_ids,omitempty"`
	Stream          bool           `json:"stream,omitempty"`
	StreamOptions   *streamOptions `json:"stream_options,omitempty"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

// probeResult is what came of one request.
type probeResult struct {
	outcome
	reply wire.Reply
}

// accepted reports whether a chat reply came, however bad. A small server may
// put garbage in its JSON unescaped, which is for the oracles to report.
func (t probeResult) accepted() bool {
	return t.Failure == nil && t.Status == http.StatusOK && t.reply.Error == nil &&
		(t.reply.Answered || !json.Valid(t.Body) && bytes.Contains(t.Body, []byte(`"choices"`)))
}

// prober holds what one Probe has learned so far.
type prober struct {
	client *Client
	prompt string
	found  Capabilities
	// err is the first failure that says the server is gone rather than
	// lacking a feature. Once it is set, nothing more is sent.
	err error
}

// Probe learns what the server can do by sending it a few tiny requests. If
// model is "", it also finds out whether a name is needed, and which.
// An error caused by the network wraps a *Failure.
func (c *Client) Probe(ctx context.Context, model string) (Capabilities, error) {
	p := &prober{client: c, prompt: firstPrompt, found: Capabilities{Model: model}}
	first, err := p.establishContact(ctx)
	if err == nil {
		p.found.Usage = first.reply.Usage != nil
		p.findUnstreamedFeatures(ctx)
		p.found.MetaInfo = p.try(ctx, features{ReturnMetaInfo: true, ReturnPromptIDs: true}).reply.MetaInfo
		p.findStreamedFeatures(ctx)
		err = p.err
	}
	if err == nil {
		c.identify(ctx, first, &p.found)
		_, p.found.DraftCounters = c.Counters(ctx)
	}
	if ctx.Err() != nil {
		return Capabilities{}, fmt.Errorf("probing %s: %w", c.URL(), ctx.Err())
	}
	if err != nil {
		return Capabilities{Probes: p.found.Probes}, err
	}
	return p.found, nil
}

func (p *prober) send(ctx context.Context, asked features) probeResult {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	body, err := json.Marshal(struct {
		Model       string    `json:"model,omitempty"`
		Messages    []message `json:"messages"`
		Temperature int       `json:"temperature"`
		MaxTokens   int       `json:"max_tokens"`
		features
	}{Model: p.found.Model, Messages: []message{{"user", p.prompt}}, MaxTokens: probeTokens, features: asked})
	if err != nil {
		p.err = fmt.Errorf("building a probe request: %w", err)
		return probeResult{}
	}
	body = p.found.Form.Fit(body)
	result := p.client.chat(ctx, body)
	p.found.Probes = append(p.found.Probes, Probe{body, result.Response})
	return probeResult{outcome: result, reply: parse(result.Response)}
}

// try asks for optional features. A refusal means only that one of them is missing.
func (p *prober) try(ctx context.Context, asked features) probeResult {
	if p.err != nil {
		return probeResult{}
	}
	result := p.send(ctx, asked)
	failure := result.Failure
	if failure != nil && failure.Kind == Dropped {
		// Some servers hang up on a parameter that they dislike. Others have crashed.
		failure = p.send(ctx, features{}).Failure
	}
	if failure != nil {
		fields, _ := json.Marshal(asked)
		p.err = fmt.Errorf("%s answered a plain request, but not one with %s: %w", p.client.URL(), fields, failure)
	}
	return result
}

func (p *prober) findUnstreamedFeatures(ctx context.Context) {
	top := wantedTopLogprobs
	withIDs := p.try(ctx, features{Logprobs: true, TopLogprobs: top, ReturnTokenIDs: true})
	withLogprobs := withIDs
	if !withIDs.accepted() {
		withIDs = p.try(ctx, features{ReturnTokenIDs: true})
		withLogprobs, top = p.findTopLogprobsLimit(ctx)
	}
	p.found.TokenIDs = len(withIDs.reply.TokenIDs) > 0
	if !withLogprobs.accepted() {
		p.found.LogprobsRefusal = describe(withLogprobs.Response, withLogprobs.reply)
		return
	}
	p.found.Logprobs = len(withLogprobs.reply.Logprobs) > 0
	for _, entry := range withLogprobs.reply.Logprobs {
		p.found.TopLogprobs = max(p.found.TopLogprobs, min(len(entry.Top), top))
	}
}

// findTopLogprobsLimit returns the result of the largest top_logprobs that is
// accepted. It counts up, so that a server with no logprobs is known at once.
func (p *prober) findTopLogprobsLimit(ctx context.Context) (best probeResult, top int) {
	if best = p.try(ctx, features{Logprobs: true, TopLogprobs: wantedTopLogprobs}); best.accepted() {
		return best, wantedTopLogprobs
	}
	for ; top+1 < wantedTopLogprobs; top++ {
		larger := p.try(ctx, features{Logprobs: true, TopLogprobs: top + 1})
		if !larger.accepted() {
			break
		}
		best = larger
	}
	if top == 0 {
		best = p.try(ctx, features{Logprobs: true})
	}
	return best, top
}

func (p *prober) findStreamedFeatures(ctx context.Context) {
	plain := features{Stream: true}
	withUsage, withLogprobs := plain, plain
	withUsage.StreamOptions = &streamOptions{IncludeUsage: true}
	if p.found.Logprobs {
		withLogprobs.Logprobs, withLogprobs.TopLogprobs = true, p.found.TopLogprobs
	}
	withBoth := withLogprobs
	withBoth.StreamOptions = withUsage.StreamOptions
	withAll := withBoth
	withAll.ReturnTokenIDs = p.found.TokenIDs

	tried := map[features]bool{}
	streams := func(asked features) bool {
		if accepted, ok := tried[asked]; ok {
			return accepted
		}
		result := p.try(ctx, asked)
		reply := result.reply
		// Ollama reports an error in a stream only by ending it early.
		accepted := result.accepted() && (!reply.Streamed || reply.FinishReason != "")
		tried[asked] = accepted
		// A stream that breaks is a bug to report, not a feature to skip: only an open refusal or a whole reply says no.
		broken := asked == plain && !accepted && (result.Failure != nil || result.Status == http.StatusOK || result.Status == http.StatusInternalServerError)
		if reply.Streamed && reply.Answered || broken {
			p.found.Streaming = true
			p.found.StreamUsage = p.found.StreamUsage || asked.StreamOptions != nil && reply.Usage != nil
			p.found.StreamLogprobs = p.found.StreamLogprobs || asked.Logprobs && len(reply.Logprobs) > 0
			p.found.StreamTokenIDs = p.found.StreamTokenIDs || asked.ReturnTokenIDs && len(reply.TokenIDs) > 0
		}
		return accepted
	}
	if streams(withAll) || streams(withBoth) {
		return
	}
	streams(plain)
	if p.found.Streaming {
		streams(withUsage)
		streams(withLogprobs)
		streams(features{Stream: true, ReturnTokenIDs: p.found.TokenIDs})
	}
}
