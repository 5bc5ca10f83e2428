package runner

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
)

// recordedPrompts is three times what passes fidelity, so that a few flagged prompts leave enough to decide by.
const recordedPrompts = 48

func isWorthRecording(request []byte) bool {
	return history.ReadRequest(request).Greedy() && gjson.GetBytes(request, "logprobs").Bool()
}

// recordMore sends each request that a baseline can weigh a reply by once more, and the first few shifted, for their noise.
// It reports whether the case should go on to another round.
func (c *caseRun) recordMore(ctx context.Context) (bool, error) {
	if !c.rules.Record || !c.scenario.NeedsReference {
		return false, nil
	}
	worthy := slices.DeleteFunc(slices.Clone(c.history().Samples), func(s *history.Sample) bool { return s.Route != nil || !isWorthRecording(s.Request) })
	for _, s := range worthy {
		if s.Again != nil || c.target.process.Gone != "" {
			continue
		}
		if err := c.sendAside(ctx, history.Candidate{Exchange: s.Recorded()},
			func(ctx context.Context) history.Response {
				return c.sendAgain(ctx, s.Number, s.Response.API, s.Sent())
			},
			func(again history.Response) history.Event {
				return history.Event{Again: &history.ReferenceReply{Exchange: s.Number, Response: again}}
			},
		); err != nil {
			return false, err
		}
	}
	for _, s := range worthy[:min(len(worthy), history.MostShifts)] {
		if s.Shifted != nil {
			continue
		}
		if err := c.shiftOne(ctx, s); err != nil {
			return false, err
		}
	}
	return len(worthy) > 0 && len(worthy) < recordedPrompts, nil
}

// nextRecorded passes over the rounds that are of no use without a reference, if that is a baseline which lacks them.
func (c *caseRun) nextRecorded(ctx context.Context, round int) int {
	for round < c.scenario.Rounds && !c.isRecorded(ctx, round) {
		round++
	}
	return round
}

func (c *caseRun) isRecorded(ctx context.Context, round int) bool {
	if c.target.reference.Abilities().Live || !c.scenario.NeedsReference || c.rules.Record {
		return true
	}
	// A round that cannot be planned says why when its turn comes.
	scout := *c
	exchanges, _, _ := scout.plan(ctx, round)
	return len(exchanges) == 0 || slices.ContainsFunc(exchanges, func(next planned) bool {
		return c.target.reference.Covers(next.Request)
	})
}
