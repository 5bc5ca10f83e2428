package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	maxAttempts  = 5
	maxRedirects = 10
	// The pauses between all attempts must outlast the five minutes over which the hub counts requests.
	longestPause = 80 * time.Second
)

// Client talks to one hub and keeps what it downloads in one cache.
type Client struct {
	settings Settings
	attempts int
}

// NewClient returns a client that retries transient failures.
func NewClient(settings Settings) *Client {
	return &Client{settings: settings, attempts: maxAttempts}
}

// WithoutRetries returns a client that gives up at the first failure.
func (c *Client) WithoutRetries() *Client {
	return &Client{settings: c.settings, attempts: 1}
}

// address returns the URL of a path on the hub, each segment escaped whole.
func (c *Client) address(segments ...string) *url.URL {
	escaped := make([]string, len(segments))
	for i, segment := range segments {
		escaped[i] = url.PathEscape(segment)
	}
	return c.settings.Endpoint.JoinPath(escaped...)
}

func (c *Client) isHub(address *url.URL) bool {
	return address.Scheme == c.settings.Endpoint.Scheme && strings.EqualFold(address.Host, c.settings.Endpoint.Host)
}

// checkRedirect keeps the token from every origin but the hub's own. Left to
// itself, net/http would send it on to subdomains and to other ports.
func (c *Client) checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case len(earlier) > maxRedirects:
		return fmt.Errorf("the redirect count is over the limit of %d", maxRedirects)
	case c.isHub(next.URL):
		return nil
	case next.Method == http.MethodHead:
		// A file's hash is on the hub's redirect, not on the file server's reply.
		return http.ErrUseLastResponse
	}
	next.Header.Del("Authorization")
	return nil
}

// send makes one request, which fails once the server has been silent for
// timeout, before the response or in the middle of its body.
func (c *Client) send(ctx context.Context, method string, address *url.URL, header http.Header, timeout time.Duration,
) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("User-Agent", "inferdiff")
	if c.settings.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.settings.Token)
	}

	watchdog := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no data for %s", timeout)) })
	response, err := (&http.Client{CheckRedirect: c.checkRedirect}).Do(request)
	watchdog.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, transient(fmt.Errorf("cannot reach %s: %w", c.settings.Endpoint.Host, cause(ctx, err)))
	}
	response.Body = &watchedBody{body: response.Body, ctx: ctx, cancel: cancel, watchdog: watchdog, timeout: timeout}
	return response, nil
}

// cause strips the URL from an error, since a download link holds a signature.
func cause(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		return urlError.Err
	}
	return err
}

// watchedBody runs the watchdog during each read.
type watchedBody struct {
	body     io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	timeout  time.Duration
}

func (w *watchedBody) Read(buffer []byte) (int, error) {
	w.watchdog.Reset(w.timeout)
	n, err := w.body.Read(buffer)
	w.watchdog.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = transient(fmt.Errorf("the connection broke: %w", cause(w.ctx, err)))
	}
	return n, err
}

func (w *watchedBody) Close() error {
	defer w.cancel(nil)
	return w.body.Close()
}

// retry repeats attempt while it fails transiently. An attempt that advanced
// starts the count again, so a long download survives any number of drops.
func (c *Client) retry(ctx context.Context, attempt func() (advanced bool, err error)) error {
	for failures := 1; ; failures++ {
		advanced, err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if advanced {
			failures = 1
		}
		failure, _ := errors.AsType[outage](err)
		if !failure.transient || failures >= c.attempts {
			return err
		}
		if err := sleep(ctx, min(max(failure.wait, c.settings.RetryDelay<<(failures-1)), longestPause)); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pause):
		return nil
	}
}
