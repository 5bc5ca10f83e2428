package judge

import (
	"time"

	"github.com/inferdiff/inferdiff/history"
)

// clock sums the time in which a case had a request in flight. Requests that were sent together
// count once, and the pause before a run was resumed does not count.
type clock struct {
	started, latest time.Time
	elapsed         time.Duration
}

func (c clock) after(event history.Event) clock {
	var response history.Response
	switch {
	case event.Exchange != nil:
		response = event.Exchange.Response
	case event.Probe != nil:
		response = event.Probe.Response
	case event.ReferenceReply != nil:
		response = event.ReferenceReply.Response
	case event.Again != nil:
		response = event.Again.Response
	case event.Shifted != nil:
		response = event.Shifted.Response
	case event.Trace != nil:
		response = event.Trace.Response
	case event.Rescore != nil:
		response = event.Rescore.Response
	}
	// In UTC, a time loses the monotonic reading that a stored one lacks.
	start := response.Started.UTC()
	end := start.Add(response.Elapsed)
	if start.IsZero() || !end.After(c.latest) {
		return c
	}
	if c.started.IsZero() {
		c.started = start
	}
	c.elapsed, c.latest = c.elapsed+min(response.Elapsed, end.Sub(c.latest)), end
	return c
}
