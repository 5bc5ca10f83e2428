package launch

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	pollInterval = 50 * time.Millisecond
	pollTimeout  = 5 * time.Second
)

// poller uses no proxy and follows no redirect, so that it talks only to the server.
var poller = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Timeout:       pollTimeout,
}

// checkVacant keeps a server that was left running on a fixed port from being tested in place of ours.
func checkVacant(ctx context.Context, address *url.URL) error {
	host := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), address.Scheme))
	if connection, err := (&net.Dialer{Timeout: pollTimeout}).DialContext(ctx, "tcp", host); err == nil {
		_ = connection.Close()
		return fmt.Errorf("something already listens on %s; stop it, or let the command take %s", host, Port)
	}
	return nil
}

func (s *Server) awaitReady(ctx context.Context, address *url.URL, path string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the limit of %s passed", timeout))
	defer cancel()
	var last error
	for pause := pollInterval; ; pause = min(pause+pause/8, time.Second) { // Servers log each attempt.
		err := poll(ctx, address.Scheme+"://"+address.Host, path)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-s.group.exited:
			return fmt.Errorf("it ended before it was ready: %s", s.Ended(0))
		case <-ctx.Done():
			return fmt.Errorf("it was not ready when %w; last attempt: %w", context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}

func poll(ctx context.Context, origin, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+cmp.Or(path, "/v1/models"), nil)
	if err != nil {
		return err
	}
	response, err := poller.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	switch status := response.StatusCode; {
	case status < http.StatusMultipleChoices,
		status == http.StatusUnauthorized, status == http.StatusForbidden, // It is up, and the poll has no key.
		path == "" && status != http.StatusServiceUnavailable && status != http.StatusBadGateway:
		return nil
	}
	return fmt.Errorf("GET %s: HTTP %d", request.URL.Path, response.StatusCode)
}
