package runner

import (
	"context"
	"fmt"
	"net/http"
	"regexp"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/harness/reference"
	"github.com/inferdiff/inferdiff/internal/wire/client"
)

func isWhole(r history.Response) bool { return r.Failure == nil && r.Read().Error == nil }

// outOfRoom matches the errors of a server that has more to do than it has memory or seats for.
var outOfRoom = regexp.MustCompile(`(?i)out of memory|\bOOM\b|space in the KV[ _]cache|KV[ _]cache is full|memory slot|no (free |available )?slots?|` +
	`\bbusy\b|overloaded|(at|over) capacity|too many (\w+ )?(requests|connections|sequences)|queue is full|rate limit`)

// mayBeOverload reports whether a response is one that a sound server gives when it is sent too much. A broken reply is not.
func (t *target) mayBeOverload(r history.Response) bool {
	if r.Failure != nil {
		return failedAs(r, client.Timeout) || failedAs(r, client.Busy) || failedAs(r, client.Unreachable)
	}
	switch reported := r.Read().Error; {
	case reported == nil:
		return false
	case reported.ContextExceeded() || outOfRoom.MatchString(reported.Message):
		return true
	default:
		return r.Status != http.StatusOK && r.Status != http.StatusInternalServerError && reported.Message != t.lastRefusal
	}
}

// inFlight is the most requests that were in flight with this one, or 0 if it was alone.
func (e *early) inFlight() int {
	if e.company > 1 {
		return e.company
	}
	return 0
}

// collect returns the reply to a request that was sent ahead, and the most that were in flight with it. One that the load
// may have cost its reply is sent again, alone.
func (t *target) collect(ctx context.Context, e *early) (_ client.Response, inFlight int) {
	sent := t.line.await(e)
	first := endpoint.Recorded(e.response)
	if sent && (e.company == 1 || !t.mayBeOverload(first)) {
		if first.Retries > 0 {
			t.narrow(e, "it answered that it is busy")
		}
		return e.response, e.inFlight()
	}
	t.line.quiet()
	response := t.deliver(ctx, e.next)
	switch second := endpoint.Recorded(response); {
	case sent && failedAs(second, client.Unreachable):
		return e.response, e.company // The first try may be what killed the server.
	case sent && isWhole(second):
		t.narrow(e, describeTrouble(first))
	case second.Refused():
		t.lastRefusal = second.Read().Error.Message
	}
	return response, 0
}

// narrow halves the load that a request met.
func (t *target) narrow(e *early, sign string) {
	if narrower := (limits{max(1, e.company/2), t.line.limits.room}); e.company > 1 && narrower.width < t.line.limits.width {
		t.line.setLimits(narrower)
		t.progress.Println(fmt.Sprintf("%d requests at once are too many for %s (%s); going on with %d", e.company, t.Name, sign, narrower.width))
	}
}

func (t *target) flightOf(e *early) flight {
	x := e.next.Exchange
	x.Number, x.Response, x.InFlight = e.number, endpoint.Recorded(e.response), e.inFlight()
	return flight{history.Candidate{Case: e.owner.scenario.Name, Exchange: x}, func(ctx context.Context) history.Response {
		return endpoint.Recorded(t.deliver(ctx, e.next))
	}}
}

// queueTwin asks a reference server ahead too, for a file's request whose calls will be compared.
func (c *caseRun) queueTwin(ctx context.Context, e *early) {
	peer := c.target.peer
	if peer == nil || c.scenario.Traffic() == 0 || history.ReadRequest(e.next.Request).Tools == "" {
		return
	}
	request := peer.WithLogprobs(e.next.Request)
	e.twin = &early{owner: c, prefix: e.prefix, tokens: e.tokens, send: func() client.Response { return peer.Client.Chat(ctx, request) }}
	peer.line.add(e.twin, false)
}

// collectTwin hands the reference its early answer. If that is not whole, it is asked again when a check wants it.
func (t *target) collectTwin(e *early) {
	if e == nil || e.twin == nil {
		return
	}
	t.giveWayToReference()
	sent := t.peer.line.await(e.twin)
	response := endpoint.Recorded(e.twin.response)
	whole := sent && isWhole(response)
	if whole {
		reference.Keep(t.reference, e.next.Request, response)
	}
	if sent && (response.Retries > 0 || !response.Refused() && t.peer.mayBeOverload(response)) {
		t.peer.narrow(e.twin, "it was busy, or gave no reply")
	}
	if !whole || t.sharesDevice() {
		t.peer.line.quiet()
	}
}
