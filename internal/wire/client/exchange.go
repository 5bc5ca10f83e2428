package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// closingGrace is how long a server may keep a connection open after a complete reply.
const closingGrace = time.Second

// request says what one attempt sends.
type request struct {
	url string
	// method is "" for a POST, or for a GET if body is nil.
	method   string
	body     []byte
	streamed bool
	// api is that of a chat request, or of its count.
	api wire.API
	// read, if set, reads as much as it likes of a reply with no error status. It reports whether it saw
	// the reply's own end, such as [DONE].
	read func(body io.Reader) (complete bool)
}

// outcome is a Response with the headers that are not recorded.
type outcome struct {
	Response
	header http.Header
}

// exchange is one attempt in flight. It keeps a copy of all that is read.
type exchange struct {
	client    *Client
	request   request
	outcome   outcome
	abort     context.CancelCauseFunc // a limit aborts with its *Failure as the cause
	connected atomic.Bool
	source    io.ReadCloser
	received  bytes.Buffer
	silence   *time.Timer
	err       error // what ended the reading: io.EOF at the end of the body
}

// attempt sends a request once and reads the whole reply, within the limits.
func (c *Client) attempt(caller context.Context, request request) outcome {
	ctx, abort := context.WithCancelCause(caller)
	defer abort(nil)
	e := &exchange{client: c, request: request, abort: abort}
	if e.outcome.Started = time.Now(); request.api != wire.Chat {
		e.outcome.API, e.outcome.Sent = request.api, request.body
	}
	defer e.abortAfter(c.options.Timeout, "the reply was not complete within the request timeout of %s").Stop()

	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { e.connected.Store(true) }}
	e.err = e.roundTrip(httptrace.WithClientTrace(ctx, trace))
	complete := e.err == nil && e.outcome.Status < http.StatusBadRequest && request.read != nil && request.read(e)
	e.drain(complete)
	e.outcome.Elapsed = time.Since(e.outcome.Started)

	if whole := e.source != nil && (complete || errors.Is(e.err, io.EOF)); !whole {
		e.outcome.Failure = e.explain(caller, context.Cause(ctx))
	} else {
		if e.outcome.Failure = e.redirection(); e.outcome.Status == http.StatusOK && request.body != nil {
			c.lastReply.Store(new(time.Now()))
		}
	}
	e.outcome.Body = e.scrubbedBody()
	return e.outcome
}

func (e *exchange) abortAfter(limit time.Duration, message string) *time.Timer {
	var timer atomic.Pointer[time.Timer]
	timer.Store(time.AfterFunc(limit, func() {
		if last, self := e.client.lastReply.Load(), timer.Load(); last != nil && self != nil && time.Since(*last) < limit {
			self.Reset(limit - time.Since(*last))
		} else {
			e.abort(&Failure{Kind: Timeout, Message: fmt.Sprintf(message, limit)})
		}
	}))
	return timer.Load()
}

func (e *exchange) roundTrip(ctx context.Context) error {
	method := http.MethodGet
	if e.request.body != nil {
		method = http.MethodPost
	}
	outgoing, err := http.NewRequestWithContext(ctx, cmp.Or(e.request.method, method), e.request.url, bytes.NewReader(e.request.body))
	if err != nil {
		return errors.New("the request could not be built") // The library's error would quote the URL.
	}
	if len(e.request.body) > 0 {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	outgoing.Header.Set("Accept", "application/json")
	if e.request.streamed {
		outgoing.Header.Set("Accept", "text/event-stream")
		outgoing.Header.Set("Cache-Control", "no-cache")
	}
	outgoing.Header.Set("User-Agent", "inferdiff")
	outgoing.Header.Set("Accept-Encoding", "identity")
	for _, header := range e.request.api.Headers() {
		name, value, _ := strings.Cut(header, ": ")
		outgoing.Header.Set(name, value)
	}
	// This goes by the route, as a raw request needs it too.
	route := e.request.api
	if strings.HasSuffix(outgoing.URL.Path, "/v1"+wire.Messages.Path()) {
		route = wire.Messages
	}
	if name, key := route.KeyHeader(), e.client.options.APIKey; name != "" && key != "" && e.client.address.user == nil {
		outgoing.Header.Set(name, key)
	}
	e.client.authorize(outgoing)
	e.client.addHeaders(outgoing)

	// A bare transport, unlike an http.Client, follows no redirect.
	incoming, err := e.client.transport.RoundTrip(outgoing) //nolint:bodyclose // drain closes it.
	if err != nil {
		return err
	}
	e.outcome.Status, e.outcome.header = incoming.StatusCode, incoming.Header
	e.outcome.ContentType = string(e.client.secrets.scrubOutput([]byte(incoming.Header.Get("Content-Type"))))
	e.source = incoming.Body
	return nil
}

func (c *Client) authorize(outgoing *http.Request) {
	if c.address.query != "" {
		outgoing.URL.RawQuery = strings.TrimSuffix(c.address.query+"&"+outgoing.URL.RawQuery, "&")
	}
	// Credentials in the URL were meant for this server; a key from the environment may not be.
	if c.address.user != nil {
		outgoing.Header.Set("Authorization", "Basic "+basicCredentials(c.address.user))
	} else if c.options.APIKey != "" {
		outgoing.Header.Set("Authorization", "Bearer "+c.options.APIKey)
	}
}

// Read passes the reply's body on, keeping a copy and enforcing the limits.
func (e *exchange) Read(buffer []byte) (int, error) {
	if e.err != nil {
		return 0, e.err
	}
	count, err := e.source.Read(buffer)
	if count > 0 {
		e.noteProgress()
	}
	limit := e.client.options.MaxReplyBytes
	if room := limit - int64(e.received.Len()); int64(count) > room {
		message := "the reply is larger than the reply size limit of " + humanize.IBytes(uint64(max(limit, 0)))
		count, err = int(room), &Failure{Kind: TooLarge, Message: message}
	}
	e.received.Write(buffer[:count])
	e.err = err
	return count, err
}

func (e *exchange) noteProgress() {
	if e.received.Len() == 0 {
		e.outcome.FirstByte = time.Since(e.outcome.Started)
	}
	if e.silence != nil {
		e.silence.Reset(e.client.options.Silence)
	} else if e.request.streamed {
		e.silence = e.abortAfter(e.client.options.Silence, "the stream sent nothing for the silence limit of %s")
	}
}

// drain records what is left unread after [DONE], an error, or anything that cannot be decoded.
func (e *exchange) drain(complete bool) {
	if e.source == nil {
		return
	}
	if complete {
		defer time.AfterFunc(closingGrace, func() { e.abort(nil) }).Stop()
	}
	_, _ = io.Copy(io.Discard, e) // Read keeps the error
	_ = e.source.Close()
	if e.silence != nil {
		e.silence.Stop()
	}
}

// explain says why the reply is incomplete.
func (e *exchange) explain(caller context.Context, aborted error) *Failure {
	var limit *Failure
	switch {
	case errors.As(e.err, &limit):
		return limit
	case caller.Err() != nil:
		return canceled(caller)
	case !e.connected.Load():
		cause := "no connection within the request timeout"
		if aborted == nil {
			cause = e.client.cause(e.err)
		}
		return &Failure{Kind: Unreachable, Message: fmt.Sprintf("cannot connect to %s: %s", e.client.URL(), cause)}
	case errors.As(aborted, &limit):
		return limit
	case e.source == nil:
		return &Failure{Kind: Dropped, Message: "the connection ended with no HTTP reply: " + e.client.cause(e.err)}
	default:
		return &Failure{Kind: Dropped, Message: fmt.Sprintf(
			"the connection broke after %d bytes of the reply: %s", e.received.Len(), e.client.cause(e.err))}
	}
}

func canceled(caller context.Context) *Failure {
	if errors.Is(caller.Err(), context.DeadlineExceeded) {
		return &Failure{Kind: Canceled, Message: "the request was canceled at its caller's deadline"}
	}
	return &Failure{Kind: Canceled, Message: "the request was canceled"}
}

// cause puts a network error in plain words.
func (c *Client) cause(err error) string {
	var (
		lookup    *net.DNSError
		notTLS    tls.RecordHeaderError
		operation *net.OpError
		slow      net.Error
	)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the server closed it"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "connection refused; is the server running on that port?"
	case errors.As(err, &lookup):
		return "the host name does not resolve"
	case errors.As(err, &notTLS):
		return "the server does not speak TLS; use http:// instead of https://"
	case errors.As(err, &operation) && operation.Timeout() && operation.Op == "dial":
		return fmt.Sprintf("no answer within the connection timeout of %s", connectTimeout)
	case errors.As(err, &slow) && slow.Timeout() && operation == nil:
		return fmt.Sprintf("no TLS handshake within the connection timeout of %s; should the URL begin with http://?", connectTimeout)
	case errors.As(err, &operation):
		err = operation.Err // without the addresses, which change from run to run
	}
	// The HTTP library's errors can quote whatever the server sent.
	return printable(c.secrets.scrubText(err.Error()))
}

func (e *exchange) redirection() *Failure {
	status, location := e.outcome.Status, e.outcome.header.Get("Location")
	if status < http.StatusMultipleChoices || status >= http.StatusBadRequest || location == "" {
		return nil
	}
	location = shorten(withoutCredentials(e.client.secrets.scrubText(location)))
	return &Failure{Kind: Redirected, Message: fmt.Sprintf(
		"the server redirects to %q (HTTP %d), and redirects are not followed; give the final URL instead", location, status)}
}

func (e *exchange) scrubbedBody() []byte {
	secrets := e.client.secrets
	body := secrets.scrubOutput(e.received.Bytes())
	// An error may quote the URL of the server's own database or upstream. A model's output is left as it is.
	if suspect := bytes.Contains(body, []byte("://")) || secrets.short != nil && secrets.short.Match(body); suspect &&
		e.request.api.Parse(e.outcome.Status, e.outcome.ContentType, body).Error != nil {
		body = []byte(secret.HideInURLs(string(secrets.scrubError(body))))
	}
	if e.outcome.Failure != nil {
		body = secrets.scrubCut(body)
	}
	return body
}
