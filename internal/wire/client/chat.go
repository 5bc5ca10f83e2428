package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// Chat posts a chat completion request, and records the reply. The body's own "stream" field says whether a stream
// is expected. It goes unchanged, or translated for the client's API, less what that cannot say.
func (c *Client) Chat(ctx context.Context, body []byte) Response {
	return c.chat(ctx, body).Response
}

func (c *Client) chat(ctx context.Context, body []byte) outcome {
	streamed := gjson.GetBytes(body, "stream").Type == gjson.True
	return c.waitOutBusy(ctx, func() outcome {
		if streamed {
			return c.attemptStream(ctx, body)
		}
		return c.attempt(ctx, c.chatRequest(body, readCompletion))
	})
}

func (c *Client) chatRequest(chat []byte, read func(io.Reader) bool) request {
	body, _ := c.options.API.Encode(chat)
	return request{url: c.apiURL(), api: c.options.API, body: body, streamed: gjson.GetBytes(chat, "stream").Type == gjson.True, read: read}
}

// Count asks the client's API, which cannot be chat's own, for the number of tokens in a chat request's prompt.
func (c *Client) Count(ctx context.Context, chat []byte) Response {
	counting := c.chatRequest(chat, nil)
	counting.url, counting.streamed = c.address.api+c.options.API.CountPath(), false
	for _, key := range []string{"max_tokens", "max_output_tokens", "temperature", "top_p", "top_k", "min_p", "stream", "stop_sequences", "store", "include", "top_logprobs",
		"presence_penalty", "frequency_penalty", "repetition_penalty", "repeat_penalty"} {
		counting.body, _ = sjson.DeleteBytes(counting.body, key) // The paths are valid.
	}
	return c.waitOutBusy(ctx, func() outcome { return c.attempt(ctx, counting) }).Response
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
	if kind := gjson.GetBytes(event, "type").Str; kind == "content_block_delta" || strings.HasSuffix(kind, ".delta") {
		return true
	}
	texts := gjson.GetBytes(event, "choices.0.delta.[content,reasoning,reasoning_content,tool_calls.0]").Array()
	return slices.ContainsFunc(texts, func(text gjson.Result) bool { return text.String() != "" })
}

func readCompletion(body io.Reader) (complete bool) {
	var reply struct{ Choices, Output, Content []json.RawMessage }
	return json.NewDecoder(body).Decode(&reply) == nil && len(reply.Choices)+len(reply.Output)+len(reply.Content) > 0
}

// streamRequest shows received the data of each event, for as long as it returns true.
func (c *Client) streamRequest(body []byte, received func(event []byte) bool) request {
	return c.chatRequest(body, func(stream io.Reader) (complete bool) {
		for lines := bufio.NewReader(stream); ; {
			line, err := lines.ReadBytes('\n')
			data, isData := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data:"))
			switch data = bytes.TrimSpace(data); {
			case err != nil:
				return false
			case !isData:
			case string(data) == "[DONE]", c.options.API != wire.Chat && c.options.API.Ends(gjson.GetBytes(data, "type").Str):
				return true
			case bytes.HasPrefix(data, []byte(`{"error":`)) || !received(data):
				return false
			}
		}
	})
}

// fetch asks any other route: with GET, or with POST if there is a body.
func (c *Client) fetch(ctx context.Context, url string, body []byte) Response {
	return c.attempt(ctx, request{url: url, body: body}).Response
}
