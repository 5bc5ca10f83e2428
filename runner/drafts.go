package runner

import (
	"context"
	"time"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/wire/client"
)

const (
	counterPatience = time.Second
	counterPause    = 20 * time.Millisecond
)

// deliverCounting sends a request alone, and takes its drafts from the server's counters. It believes them only
// when their generated tokens have grown by exactly the reply's: fewer means a lag, and more means other traffic.
func (t *target) deliverCounting(ctx context.Context, next planned) (client.Response, *history.Drafts) {
	before, counted := t.Client.Counters(ctx)
	response := t.deliver(ctx, next)
	reply := endpoint.Recorded(response).Read()
	if reply.Drafts != nil {
		t.ReadsCounters = false // The replies say it at no cost.
	}
	if !counted || !t.ReadsCounters || response.Failure != nil || reply.Error != nil || reply.Usage == nil {
		return response, nil
	}
	for started := time.Now(); time.Since(started) < counterPatience; time.Sleep(counterPause) {
		after, counted := t.Client.Counters(ctx)
		switch generated := after.Generated - before.Generated; {
		case !counted || generated > reply.Usage.CompletionTokens:
			return response, nil
		case generated == reply.Usage.CompletionTokens:
			return response, &history.Drafts{Proposed: after.Drafted - before.Drafted, Accepted: after.Accepted - before.Accepted}
		}
	}
	// Counts that come this late could be taken for those of the next request.
	t.ReadsCounters = false
	return response, nil
}
