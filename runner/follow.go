package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles"
	"github.com/inferdiff/inferdiff/scenarios"
)

// mayJoin reports whether a request can be in flight together with those before it, none of whose replies it may need.
func (next planned) mayJoin(batch []planned) bool {
	return next.waiting == nil || !slices.ContainsFunc(batch, func(other planned) bool {
		for _, capture := range next.waiting.Captures {
			if capture.Step == other.Step {
				return true
			}
		}
		return next.waiting.After != nil && next.waiting.After.Step == other.Step
	})
}

// complete makes the requests that waited for earlier replies. One that cannot be made is left out: where a reply is to blame, that reply fails its assertions.
func (c *caseRun) complete(ctx context.Context, batch []planned) (ready []planned, _ error) {
	for _, next := range batch {
		if next.waiting == nil {
			ready = append(ready, next)
			continue
		}
		values, found, err := c.captured(ctx, *next.waiting, next.Round)
		if err != nil {
			return nil, err
		}
		if !found {
			c.goWithout(*next.waiting, "takes a value that no earlier reply has")
			continue
		}
		request, problem := next.waiting.Filled(values)
		if problem != "" {
			c.stopped = history.End{Reason: fmt.Sprintf("%s cannot be sent with the values from earlier replies: %s", next.Step, problem)}
			continue
		}
		var follows int
		if request.After != nil {
			if request.Body, follows = c.continued(request, next.Round); follows == 0 {
				c.goWithout(request, "has no reply of "+request.After.Step+" that it can go on from")
				continue
			}
		}
		made, end, err := c.planRequest(ctx, next.Round, next.index, request)
		if err != nil {
			return nil, err
		}
		if end.Reason != "" {
			c.stopped = end
		}
		if made != nil {
			made.Follows = follows
			ready = append(ready, *made)
		}
	}
	return ready, nil
}

// goWithout leaves out a request that cannot be made. If it has assertions of its own, the case can no longer pass.
func (c *caseRun) goWithout(request scenarios.Request, why string) {
	if request.Expect == nil || request.Optional || c.scenario.Soak {
		c.leaveOut(history.End{Reason: request.Step + " " + why})
	} else if c.stopped.Reason == "" {
		c.stopped = history.End{Lacks: history.FeatureRequest, Reason: request.Step + " " + why + ", so its assertions are untried"}
	}
}

// captured returns the JSON of each value that a request takes from the replies of its round.
func (c *caseRun) captured(ctx context.Context, request scenarios.Request, round int) (values map[string]string, found bool, err error) {
	values = map[string]string{}
	for name, where := range request.Captures {
		if s := c.latest(round, where.Step, request.Variant); s != nil && where.From == "prompt" {
			values[name], err = c.renderedPrompt(ctx, s, where.Query)
		} else if s != nil {
			values[name] = oracles.Capture(s, where)
		}
		if values[name] == "" {
			return nil, false, err
		}
	}
	return values, true, nil
}

// latest returns a step's last whole reply in a round. Of a step with `each`, it prefers one whose values the variant shares.
func (c *caseRun) latest(round int, step, variant string) (found *history.Sample) {
	for _, s := range slices.Backward(c.history().Samples) {
		switch {
		case s.Round != round || s.Step != step || s.Resizes != 0:
		case strings.HasPrefix(variant+"/", s.Variant+"/"):
			return whole(s)
		case found == nil:
			found = s
		}
	}
	return whole(found)
}

func whole(s *history.Sample) *history.Sample {
	if s == nil || s.Response.Failure != nil {
		return nil
	}
	return s
}
