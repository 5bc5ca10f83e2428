package runner

import (
	"context"
	"fmt"
	"sync"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/scenarios"
)

// sendRound sends a round's requests, up to the first that gets no whole reply: the next would most likely wait as long for nothing.
func (c *caseRun) sendRound(ctx context.Context, round int, exchanges []planned) error {
	for sent := 0; sent < len(exchanges); {
		if size := c.scenario.Traffic(); size > 0 {
			c.progress.Status(fmt.Sprintf("%s: request %d of at most %d", c.label, round+1, size))
		} else {
			c.progress.Status(fmt.Sprintf("%s: round %d, request %d of %d", c.label, round+1, sent+1, len(exchanges)))
		}
		width := 1
		for exchanges[sent].concurrent && sent+width < len(exchanges) && exchanges[sent+width].concurrent && exchanges[sent+width].mayJoin(exchanges[sent:sent+width]) {
			width++
		}
		if answered, err := c.send(ctx, exchanges[sent:sent+width]...); err != nil || !answered {
			return err
		}
		sent += width
	}
	return nil
}

// send makes exchanges all at once, records them in order, and reports whether each got what it waited for.
func (c *caseRun) send(ctx context.Context, wanted ...planned) (answered bool, err error) {
	if wanted, err = c.complete(ctx, wanted); err != nil {
		return false, err
	}
	var batch []planned
	for _, next := range wanted {
		if next.fromReply.Continues() {
			next.Request, next.Follows = c.goOn(next)
		} else if next.fromReply != "" {
			if next.Request, err = c.derive(ctx, next.Request, next.fromReply); err != nil {
				return false, err
			}
		}
		if next.Request != nil || next.Route != nil {
			batch = append(batch, next)
		}
	}
	responses := c.fly(ctx, batch)

	flown := make([]flight, len(batch))
	for i, next := range batch {
		next.Number, next.Response = c.sent+i+1, endpoint.Recorded(responses[i])
		if len(batch) > 1 {
			next.Concurrent = len(batch)
			next.Response.FirstToken, next.Response.LastToken = responses[i].FirstToken, responses[i].LastToken
		}
		next.Count = c.countPrompt(ctx, next)
		if next.hangUp != "" && failedAs(next.Response, client.Canceled) {
			next.Abandoned, next.Response.Failure = true, nil
		}
		flown[i] = flight{history.Candidate{Case: c.scenario.Name, Exchange: next.Exchange}, func(ctx context.Context) history.Response {
			return endpoint.Recorded(c.target.deliver(ctx, next))
		}}
	}
	crash := c.target.watch(ctx, flown...)
	if err := c.stoppedWith(ctx, crash); err != nil {
		return false, err
	}
	// What befell these requests is not their doing.
	if crash != nil && crash.Proven && !crash.Within(c.scenario.Name) {
		return false, c.settle(crash)
	}
	answered = c.target.process.Gone == ""
	for i, f := range flown {
		if failure := f.response().Failure; failure != nil {
			answered, failure.ByServer = false, failure.ByServer && (crash == nil || crash.Within(c.scenario.Name))
		}
		c.sent, c.indexes = c.sent+1, append(c.indexes, batch[i].index)
		if batch[i].headers != nil && !c.scenario.Soak {
			c.headers[f.Exchange.Number] = batch[i].headers
		}
		if err := c.target.reference.Recount(ctx, &f.Exchange); err != nil {
			return false, err
		}
		if err := c.record(history.Event{Exchange: &f.Exchange}); err != nil {
			return false, err
		}
		c.mostInFlight = max(c.mostInFlight, f.Exchange.InFlight)
		c.target.collectTwin(batch[i].early)
	}
	return answered, c.settle(crash)
}

// fly gets the responses to a batch, and notes in each request what was added to it and learnt of it.
func (c *caseRun) fly(ctx context.Context, batch []planned) []client.Response {
	t, responses := c.target, make([]client.Response, len(batch))
	if len(batch) == 1 && batch[0].early != nil {
		c.dress(&batch[0])
		responses[0], batch[0].InFlight = t.collect(ctx, batch[0].early)
		return responses
	}
	t.line.quiet()
	t.flushFor(ctx, batch)
	for i := range batch {
		c.dress(&batch[i])
	}
	var flying sync.WaitGroup
	for i, next := range batch {
		if len(batch) == 1 && t.ReadsCounters {
			responses[i], batch[i].Drafts = t.deliverCounting(ctx, next)
		} else {
			flying.Go(func() { responses[i] = t.deliver(ctx, next) })
		}
	}
	flying.Wait()
	return responses
}

// dress makes a request ready to go out.
func (c *caseRun) dress(next *planned) {
	if !next.Verbatim {
		next.Request, next.Neutral = c.target.Via(next.Response.API).Neutralize(next.Request)
	}
	next.outgoing = c.withTurnsAsReceived(*next)
}

// sendAside sends a further request about an exchange, and records the event that is made of the response.
func (c *caseRun) sendAside(ctx context.Context, about history.Candidate, send func(context.Context) history.Response, event func(history.Response) history.Event) error {
	c.target.line.quiet()
	about.Case, about.Exchange.Response = c.scenario.Name, send(ctx)
	crash := c.target.watch(ctx, flight{about, send})
	if err := c.stoppedWith(ctx, crash); err != nil {
		return err
	}
	if err := c.record(event(about.Exchange.Response)); err != nil {
		return err
	}
	return c.settle(crash)
}

// sendAgain sends a request with the headers that an exchange had, since a gateway may route by them.
func (c *caseRun) sendAgain(ctx context.Context, number int, api wire.API, request []byte) history.Response {
	return endpoint.Recorded(c.target.sender(c.headers[number]).Via(api).Chat(ctx, request))
}

// rescore has the target score the tokens of one of its own replies.
func (c *caseRun) rescore(ctx context.Context, number int) error {
	c.progress.Status(fmt.Sprintf("%s: the server scores reply %d", c.label, number))
	t, s := c.target, c.history().Sample(number)
	event := func(response history.Response) history.Event {
		return history.Event{Rescore: &history.Rescore{Exchange: number, Response: response}}
	}
	if t.process.Gone != "" {
		return c.record(event(history.Response{Failure: &history.Failure{Kind: string(client.Unreachable), Message: "the server " + t.process.Gone}}))
	}
	return c.sendAside(ctx, history.Candidate{Scoring: true, Exchange: s.Recorded()}, func(ctx context.Context) history.Response {
		return endpoint.Recorded(t.Client.Score(ctx, t.Model, s.Tokens(), 1))
	}, event)
}

func (t *target) deliver(ctx context.Context, next planned) client.Response {
	// Enough to be past the opening chunk and the first token.
	const midway = 4
	if next.Route != nil {
		return t.deliverRaw(ctx, next)
	}
	server := t.sender(next.headers).Via(next.Response.API)
	switch next.hangUp {
	case scenarios.HangUpEarly:
		return server.Abandon(ctx, next.outgoing, 0)
	case scenarios.HangUpMidway:
		return server.Abandon(ctx, next.outgoing, midway)
	}
	return server.Chat(ctx, next.outgoing)
}
