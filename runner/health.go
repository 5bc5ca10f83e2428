package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/wire/client"
)

// askTrivial repeats the first probe that the server answered. It takes several errors to show that it answers nothing.
func (t *target) askTrivial(ctx context.Context) (response history.Response) {
	const tries = 3
	i := slices.IndexFunc(t.Probes, func(p history.Probe) bool { return p.Response.Failure == nil && p.Response.Read().Error == nil })
	for range tries {
		if i < 0 {
			response = t.Ask(ctx, endpoint.Question("Hi", endpoint.Glance, ""))
		} else {
			response = t.Chat(ctx, t.Probes[i].Request)
		}
		if !isServerError(response) {
			break
		}
	}
	return response
}

// review notes when a response leaves the server past asking again.
func (t *target) review(ctx context.Context, response history.Response) {
	if response.Failure == nil && !isServerError(response) || ctx.Err() != nil {
		return
	}
	t.line.quiet()
	// One request can hang or break by itself, so a trivial one decides.
	if t.process.Gone == "" && !failedAs(response, client.Unreachable) && !failedAs(response, client.Busy) {
		trivial := t.askTrivial(ctx)
		if trivial.Failure == nil && !isServerError(trivial) {
			return
		}
		if t.erring = trivial.Failure == nil; response.Failure != nil {
			response.Failure.Stuck = failedAs(response, client.Timeout) && failedAs(trivial, client.Timeout)
		}
	}
	t.giveUp(response)
}

func (t *target) giveUp(sign history.Response) {
	// A server of ours that is out of reach because it has ended is no fault of the network's.
	if exit, failure := t.process.Exit(), sign.Failure; exit != "" && failure != nil {
		failure.Message, failure.ByServer = exit+": "+failure.Message, true
	}
	t.process.Gone = "stopped answering earlier: " + describeTrouble(sign)
}

// checkRecovery takes back a server that is not ours and gave only errors for a while, as a proxy does while the one behind it restarts.
func (t *target) checkRecovery(ctx context.Context) {
	if t.erring && t.given.Start == nil {
		trivial := t.askTrivial(ctx)
		if t.erring = isServerError(trivial); !t.erring && trivial.Failure == nil {
			t.process.Gone = ""
		}
	}
}

// reviewProbes puts the probe that killed the server in place of the error, if any, that its death led to.
func (t *target) reviewProbes(ctx context.Context, trouble error) error {
	first := len(t.Probes)
	for first > 0 && showsDeath(t.Probes[first-1].Response) {
		first--
	}
	if first > 0 && first < len(t.Probes) && (trouble != nil || showsDeath(t.askTrivial(ctx))) && ctx.Err() == nil {
		killer, sign := t.Probes[first], t.Probes[first].Response
		if failedAs(sign, client.Unreachable) {
			killer = t.Probes[first-1]
		}
		suspects := string(killer.Request)
		if failedAs(sign, client.Dropped) && sign.Status == 0 {
			suspects += ", or of the one before it, " + string(t.Probes[first-1].Request)
		}
		t.Unprobed = true
		return fmt.Errorf("%s stopped answering (%s), most likely because of the probe %s", t.Client.URL(), describeTrouble(sign), suspects)
	}
	for _, probe := range t.Probes {
		t.recent = append(t.recent, flight{
			history.Candidate{Exchange: history.Exchange{Request: probe.Request, Response: probe.Response}},
			func(ctx context.Context) history.Response { return t.Via(probe.Response.API).Chat(ctx, probe.Request) },
		})
	}
	return trouble
}
