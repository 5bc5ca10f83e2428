package client

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// Raw is a request to any route of the server.
type Raw struct {
	// Path begins with a slash, and may have a query.
	Method, Path string
	Body         []byte
	// Impatient takes 429 and 503 for the reply, and does not wait for a better one.
	Impatient bool
}

// Send makes a raw request. Any status is a whole reply, a redirect too.
func (c *Client) Send(ctx context.Context, raw Raw) Response {
	if len(raw.Body) > 0 && !json.Valid(raw.Body) {
		c = c.withHeaders(slices.Concat([]secret.Header{"Content-Type: text/plain; charset=utf-8"}, c.options.Headers))
	}
	attempt := func() outcome {
		streamed := gjson.GetBytes(raw.Body, "stream").Type == gjson.True
		return c.attempt(ctx, request{method: raw.Method, url: wire.RouteURL(c.address.api, raw.Path), body: raw.Body, streamed: streamed})
	}
	var response Response
	if raw.Impatient {
		response = attempt().Response
	} else {
		response = c.waitOutBusy(ctx, attempt).Response
	}
	if response.Failure != nil && response.Failure.Kind == Redirected {
		response.Failure = nil
	}
	response.Body = c.secrets.scrubError(response.Body) // Any route may echo what it was sent.
	return response
}

// With returns a client that sends these headers too, in place of any of the same names.
func (c *Client) With(headers []secret.Header) *Client {
	return c.withHeaders(slices.Concat(c.options.Headers, headers))
}

func (c *Client) withHeaders(headers []secret.Header) *Client {
	other := *c
	other.options.Headers = headers
	return &other
}

func (c *Client) addHeaders(outgoing *http.Request) {
	for _, header := range c.options.Headers {
		outgoing.Header.Set(header.Expand())
	}
}
