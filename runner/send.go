package runner

import (
	"context"
	"fmt"
	"sync"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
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
		for exchanges[sent].concurrent && sent+width < len(exchanges) && exchanges[sent+width].concurrent {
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
	var batch []planned
	for _, next := range wanted {
		if next.fromReply != "" {
			if next.Request, err = c.derive(ctx, next.Request, next.fromReply); err != nil {
				return false, err
			}
		}
		if next.Request != nil {
			batch = append(batch, next)
		}
	}
	c.target.flushFor(ctx, batch)
	for i := range batch {
		if next := &batch[i]; !next.Verbatim {
			next.Request, next.Neutral = c.target.Neutralize(next.Request)
		}
	}
	responses := make([]client.Response, len(batch))
	var flying sync.WaitGroup
	for i, next := range batch {
		if len(batch) == 1 && c.target.ReadsCounters {
			responses[i], batch[i].Drafts = c.target.deliverCounting(ctx, next)
		} else {
			flying.Go(func() { responses[i] = c.target.deliver(ctx, next) })
		}
	}
	flying.Wait()

	answered = true
	for i, next := range batch {
		c.sent++
		next.Number, next.Response = c.sent, endpoint.Recorded(responses[i])
		if len(batch) > 1 {
			next.Concurrent = len(batch)
			next.Response.FirstToken, next.Response.LastToken = responses[i].FirstToken, responses[i].LastToken
		}
		if failure := next.Response.Failure; failure != nil && next.hangUp != "" && client.FailureKind(failure.Kind) == client.Canceled {
			next.Abandoned, next.Response.Failure = true, nil
		}
		c.target.review(ctx, next.Response.Failure)
		if err := ctx.Err(); err != nil {
			return false, err
		}
		c.indexes, answered = append(c.indexes, next.index), answered && next.Response.Failure == nil
		if err := c.target.reference.Recount(ctx, &next.Exchange); err != nil {
			return false, err
		}
		if err := c.record(history.Event{Exchange: &next.Exchange}); err != nil {
			return false, err
		}
	}
	return answered, nil
}

// rescore has the target score the tokens of one of its own replies.
func (c *caseRun) rescore(ctx context.Context, number int) error {
	c.progress.Status(fmt.Sprintf("%s: the server scores reply %d", c.label, number))
	response := history.Response{Failure: &history.Failure{Kind: string(client.Unreachable), Message: "the server " + c.target.process.Gone}}
	if c.target.process.Gone == "" {
		response = endpoint.Recorded(c.target.Client.Score(ctx, c.target.Model, c.history().Sample(number).Tokens(), 1))
		c.target.review(ctx, response.Failure)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.record(history.Event{Rescore: &history.Rescore{Exchange: number, Response: response}})
}

func (t *target) deliver(ctx context.Context, next planned) client.Response {
	// Enough to be past the opening chunk and the first token.
	const midway = 4
	switch next.hangUp {
	case scenarios.HangUpEarly:
		return t.Client.Abandon(ctx, next.Request, 0)
	case scenarios.HangUpMidway:
		return t.Client.Abandon(ctx, next.Request, midway)
	}
	return t.Client.Chat(ctx, next.Request)
}

// review notes when a failure leaves the server past asking again.
func (t *target) review(ctx context.Context, failure *history.Failure) {
	if failure == nil || ctx.Err() != nil {
		return
	}
	// One request can hang or break by itself, so a trivial one decides.
	kind := client.FailureKind(failure.Kind)
	if t.process.Gone == "" && kind != client.Unreachable && kind != client.Busy {
		trivial := t.Ask(ctx, endpoint.Question("Hi", 1, "")).Failure
		if trivial == nil {
			return
		}
		failure.Stuck = kind == client.Timeout && client.FailureKind(trivial.Kind) == client.Timeout
	}
	// A server of ours that is out of reach because it has ended is no fault of the network's.
	if how := t.process.Exit(); how != "" {
		failure.Message, failure.ByServer = fmt.Sprintf("the server's process ended (%s): %s", how, failure.Message), true
	}
	t.process.Gone = "stopped answering earlier: " + failure.Message
}
