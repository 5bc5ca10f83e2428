package client

import (
	"time"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// Response is everything that one request brought back. If the request was
// retried, all but Retries describe the last attempt.
type Response struct {
	// API is that of a chat request. Unless it is chat's own, Sent is the body as it was written for it.
	API  wire.API
	Sent []byte
	// Status is 0 if no HTTP reply arrived.
	Status      int
	ContentType string
	// Body is the reply as it came, or as much as did, with credentials redacted.
	Body    []byte
	Started time.Time
	// FirstByte is the time to the body's first byte, or 0 if none came.
	FirstByte, Elapsed time.Duration
	// FirstToken and LastToken are the times to the first and the last event of a stream that held generated text, or 0.
	FirstToken, LastToken time.Duration
	// Retries counts the earlier attempts, each answered with 429 or 503.
	Retries int
	// Failure is nil if a whole reply arrived, even one with an error status.
	Failure *Failure
}

// Failure says why a request has no whole reply.
type Failure struct {
	Kind FailureKind
	// Message is one sentence that names the limit or the cause. It is safe to print.
	Message string
}

// FailureKind classifies a Failure.
type FailureKind string

// The kinds of failure.
const (
	// Unreachable means that no connection was made, so nothing was sent.
	Unreachable FailureKind = "unreachable"
	// Dropped means that the connection broke before the reply was complete.
	Dropped FailureKind = "dropped"
	// Timeout means that the request outlasted Options.Timeout or Options.Silence.
	Timeout FailureKind = "timeout"
	// TooLarge means that the reply outgrew Options.MaxReplyBytes.
	TooLarge FailureKind = "too-large"
	// Busy means that 429 or 503 outlasted Options.BusyWait.
	Busy FailureKind = "busy"
	// Redirected means that the server pointed elsewhere, which is never followed.
	Redirected FailureKind = "redirected"
	// Canceled means that the caller's context ended.
	Canceled FailureKind = "canceled"
)

// Error returns the message, so that a Failure can be the cause of an error.
func (f *Failure) Error() string {
	return f.Message
}
