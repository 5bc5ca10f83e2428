package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	firstBackoff   = 100 * time.Millisecond
	longestBackoff = 5 * time.Second
	// A longer Retry-After is read as this, so that it cannot overflow.
	longestRetryAfter = 365 * 24 * time.Hour
)

// waitOutBusy repeats an attempt while the server answers 429 or 503, as it
// does when its queue is full or its model is still loading.
func (c *Client) waitOutBusy(ctx context.Context, attempt func() outcome) outcome {
	var giveUp time.Time
	backoff := firstBackoff
	for retries := 0; ; retries++ {
		last := attempt()
		last.Retries = retries
		if last.Failure != nil || last.Status != http.StatusTooManyRequests && last.Status != http.StatusServiceUnavailable {
			return last
		}
		if retries == 0 {
			giveUp = time.Now().Add(c.options.BusyWait)
		}

		answer := describe(last.Response, parse(last.Response))
		asked, left := retryAfter(last.header, time.Now()), time.Until(giveUp)
		if left <= 0 {
			last.Failure = &Failure{Kind: Busy, Message: fmt.Sprintf(
				"the server was still busy after the busy-wait limit of %s (%s)", c.options.BusyWait, answer)}
			return last
		}
		if asked > left {
			last.Failure = &Failure{Kind: Busy, Message: fmt.Sprintf(
				"the server asks for a wait of %s, which would pass the busy-wait limit of %s (%s)",
				asked.Round(time.Millisecond), c.options.BusyWait, answer)}
			return last
		}

		// Jitter keeps concurrent requests from all coming back together.
		wait := min(max(asked, backoff/2+rand.N(backoff/2)), left)
		backoff = min(2*backoff, longestBackoff)
		c.options.OnWait("the server is busy ("+answer+")", wait)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			last.Failure = canceled(ctx)
			return last
		}
	}
}

// retryAfter reads the header as seconds or as a date, and gives 0 if it cannot.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longestRetryAfter.Seconds()) * float64(time.Second))
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's clock need not agree with ours.
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return max(date.Sub(now), 0)
}
