// Package client talks to OpenAI-compatible servers. It sends exactly the bytes that it is given, and
// records exactly those that come back. It judges nothing: package wire reads what it records.
//
// Every request has a deadline and a size limit, and goes only to the URL that
// the user named: no redirect is followed and no proxy is used.
package client

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/wire"
)

// The defaults leave room for a large model reading a long prompt on a CPU.
const (
	DefaultTimeout       = 15 * time.Minute
	DefaultSilence       = 5 * time.Minute
	DefaultBusyWait      = 5 * time.Minute
	DefaultMaxReplyBytes = 64 << 20
)

const (
	connectTimeout = 10 * time.Second
	maxHeaderBytes = 1 << 20
)

// Options configures a Client. Limits left at zero take their defaults.
type Options struct {
	// URL names the server, with or without a scheme, /v1 or the chat path.
	URL string
	// APIKey is sent as a bearer token, unless the URL has a user and password.
	APIKey string
	// Headers go with every request, in place of any of the same names. Their secrets, and Secrets, are taken out of replies.
	Headers []secret.Header
	Secrets []string
	// API is the one through which chat requests go.
	API wire.API
	// KeyAdvice ends the error of a server that wants a key, or another one.
	KeyAdvice string
	// Timeout limits each attempt, from connecting to the reply's last byte. It and Silence start anew with each
	// reply to another request, behind which this one may have been queued.
	Timeout time.Duration
	// Silence limits the gap between the bytes of a stream once it has begun.
	Silence time.Duration
	// MaxReplyBytes limits a reply's body.
	MaxReplyBytes int64
	// BusyWait limits how long a request is retried after a first 429 or 503.
	BusyWait time.Duration
	// OnWait, if set, is told of each wait for a busy or slow server, with the
	// longest that it may last. It may be called from several goroutines.
	OnWait func(reason string, wait time.Duration)
}

// Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	options   Options
	address   address
	secrets   secrets
	transport *http.Transport
	// lastReply is when any copy of the client last got a whole reply.
	lastReply *atomic.Pointer[time.Time]
}

// New checks the options and makes a client. It does not contact the server.
func New(options Options) (*Client, error) {
	address, err := parseAddress(options.URL)
	if err != nil {
		return nil, err
	}
	options.APIKey = strings.TrimSpace(options.APIKey)
	if strings.ContainsFunc(options.APIKey, unicode.IsControl) {
		return nil, errors.New("the API key holds a line break or another control character")
	}
	if strings.HasPrefix(options.APIKey, "\uFEFF") {
		return nil, errors.New("the API key starts with a byte order mark; save the file that it came from without one")
	}
	if options.Timeout < 0 || options.Silence < 0 || options.BusyWait < 0 || options.MaxReplyBytes < 0 {
		return nil, errors.New("a timeout or size limit is negative")
	}
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.Silence = cmp.Or(options.Silence, DefaultSilence)
	options.BusyWait = cmp.Or(options.BusyWait, DefaultBusyWait)
	options.MaxReplyBytes = cmp.Or(options.MaxReplyBytes, DefaultMaxReplyBytes)
	if options.OnWait == nil {
		options.OnWait = func(string, time.Duration) {}
	}

	return &Client{
		options:   options,
		address:   address,
		secrets:   secretsOf(options, address),
		lastReply: new(atomic.Pointer[time.Time]),
		transport: &http.Transport{
			DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout:    connectTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
			DisableCompression:     true,
			// A reused connection that the server has just closed looks the same
			// as a crash, and sending the request again would hide real crashes.
			DisableKeepAlives: true,
		},
	}, nil
}

// URL returns the server's address without credentials or a final /v1, such as
// http://127.0.0.1:8080. Given to New, it names the same server.
func (c *Client) URL() string {
	return c.address.String()
}

// Via returns a client of the same server that sends chat requests through an API.
func (c *Client) Via(api wire.API) *Client {
	other := *c
	other.options.API = api
	return &other
}

// Impatient returns a client of the same server that does not wait out 429 and 503.
func (c *Client) Impatient() *Client {
	other := *c
	other.options.BusyWait = 0
	return &other
}

// IsLocal reports whether the server's address is this machine's own.
func (c *Client) IsLocal() bool {
	parsed, _ := parseURL(c.URL()) // New has checked it.
	return isLoopback(parsed.Hostname())
}

// apiURL is where chat requests go.
func (c *Client) apiURL() string { return c.options.API.URL(c.ChatURL()) }

// ChatURL returns the full URL of chat completions, without credentials.
func (c *Client) ChatURL() string {
	return c.address.api + chatPath
}

// PublicURL checks a server's URL, and returns it in its shortest form and without credentials.
func PublicURL(url string) (string, error) {
	c, err := New(Options{URL: url})
	if err != nil {
		return "", err
	}
	return c.URL(), nil
}
