package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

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
		return c.attempt(ctx, request{url: c.ChatURL(), body: body, read: readCompletion})
	})
}

func (c *Client) attemptStream(ctx context.Context, body []byte) outcome {
	var first, last time.Time
	received := func(event []byte) bool {
		if holdsText(event) {
			last = time.Now()
			first = cmp.Or(first, last)
		}
		return true
	}
	result := c.attempt(ctx, c.streamRequest(body, received))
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

func readCompletion(body io.Reader) (complete bool) {
	var reply struct{ Choices []json.RawMessage }
	return json.NewDecoder(body).Decode(&reply) == nil && len(reply.Choices) > 0
}

// streamRequest shows received the data of each event, for as long as it returns true.
func (c *Client) streamRequest(body []byte, received func(event []byte) bool) request {
	return request{url: c.ChatURL(), body: body, streamed: true, read: func(stream io.Reader) (complete bool) {
		for lines := bufio.NewReader(stream); ; {
			line, err := lines.ReadBytes('\n')
			data, isData := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data:"))
			switch data = bytes.TrimSpace(data); {
			case err != nil:
				return false
			case !isData:
			case string(data) == "[DONE]":
				return true
			case bytes.HasPrefix(data, []byte(`{"error":`)) || !received(data):
				return false
			}
		}
	}}
}

// fetch asks any other route: with GET, or with POST if there is a body.
func (c *Client) fetch(ctx context.Context, url string, body []byte) Response {
	return c.attempt(ctx, request{url: url, body: body}).Response
}
