package client

import (
	"context"
	"net/http/httptrace"
	"time"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// readingTime lets a server start on a prompt before the client leaves.
const readingTime = 5 * time.Millisecond

// Abandon is Chat by a client that hangs up after so many events of a stream, or with 0 just after it has sent
// the request. The Failure is then of the kind Canceled. A reply that is whole by that time is returned as usual.
func (c *Client) Abandon(ctx context.Context, body []byte, events int) Response {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	if events == 0 {
		return c.Chat(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			WroteRequest: func(httptrace.WroteRequestInfo) { time.AfterFunc(readingTime, hangUp) },
		}), body)
	}
	stream := c.streamRequest(body, func(event []byte) bool {
		// The other APIs open a stream with several events that hold nothing.
		if c.options.API != wire.Chat && !holdsText(event) {
			return true
		}
		if events--; events == 0 {
			hangUp()
		}
		return events > 0
	})
	response := c.waitOutBusy(ctx, func() outcome { return c.attempt(ctx, stream) }).Response
	if events == 0 {
		response.Failure = canceled(ctx) // However much of the rest was already in a buffer.
	}
	return response
}
