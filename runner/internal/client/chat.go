package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/sashabaranov/go-openai"
	"github.com/tidwall/gjson"
)

// Chat posts body, unchanged, as a chat completion request, and records the
// reply. The body's own "stream" field says whether a stream is expected.
func (c *Client) Chat(ctx context.Context, body []byte) Response {
	return c.chat(ctx, body).Response
}

func (c *Client) chat(ctx context.Context, body []byte) outcome {
	streamed := gjson.GetBytes(body, "stream").Type == gjson.True
	return c.waitOutBusy(ctx, func() outcome {
		if streamed {
			return c.attemptStream(ctx, body)
		}
		return c.attempt(ctx, request{body: body, send: c.sendUnstreamed})
	})
}

func (c *Client) attemptStream(ctx context.Context, body []byte) outcome {
	var first, last time.Time
	received := func(event []byte) {
		if holdsText(event) {
			last = time.Now()
			first = cmp.Or(first, last)
		}
	}
	result := c.attempt(ctx, request{body: body, streamed: true, send: func(ctx context.Context) bool { return c.sendStreamed(ctx, received) }})
	if !first.IsZero() {
		result.FirstToken, result.LastToken = first.Sub(result.Started), last.Sub(result.Started)
	}
	return result
}

// holdsText is false for the opening chunk, which some servers send while the request is still queued.
func holdsText(event []byte) bool {
	texts := gjson.GetBytes(event, "choices.0.delta.[content,reasoning,reasoning_content,tool_calls.0]").Array()
	return slices.ContainsFunc(texts, func(text gjson.Result) bool { return text.String() != "" })
}

// The library's request type cannot say "temperature": 0 or carry unknown
// fields, so it is given an empty request, whose body the exchange replaces.
// Its errors say only that it could not decode a reply, which is recorded anyway.

func (c *Client) sendUnstreamed(ctx context.Context) (complete bool) {
	reply, err := c.library.CreateChatCompletion(ctx, openai.ChatCompletionRequest{})
	return err == nil && len(reply.Choices) > 0
}

func (c *Client) sendStreamed(ctx context.Context, received func(event []byte)) (complete bool) {
	stream, err := c.library.CreateChatCompletionStream(ctx, openai.ChatCompletionRequest{})
	if err != nil {
		return false
	}
	defer func() { _ = stream.Close() }()
	for {
		event, err := stream.RecvRaw()
		switch {
		case errors.Is(err, openai.ErrTooManyEmptyStreamMessages):
			// Keep-alive comments are healthy, and the next call counts afresh.
		case err != nil || event == nil:
			return errors.Is(err, io.EOF)
		default:
			received(event)
		}
	}
}

// fetch asks a route that the library does not know: with GET, or with POST if there is a body.
func (c *Client) fetch(ctx context.Context, url string, body []byte) Response {
	send := func(ctx context.Context) bool {
		method := http.MethodGet
		if body != nil {
			method = http.MethodPost
		}
		outgoing, err := http.NewRequestWithContext(ctx, method, url, http.NoBody)
		if err != nil {
			return false
		}
		outgoing.Header.Set("Accept", "application/json")
		if incoming, err := (exchangeDoer{}).Do(outgoing); err == nil {
			_ = incoming.Body.Close()
		}
		return false
	}
	return c.attempt(ctx, request{body: body, send: send}).Response
}
