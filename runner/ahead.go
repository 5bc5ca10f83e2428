package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/wire/client"
)

// horizon is how many times the width may wait for its turn. It keeps a slow reply from holding up those behind it.
const horizon = 3

// plannedRound is what plan has made of a round whose turn has not come.
type plannedRound struct {
	exchanges  []planned
	end        history.End
	leftOut    []history.End
	unstreamed int
}

// planInTurn is plan for the round that is about to be played. It first queues whatever may be sent ahead.
func (c *caseRun) planInTurn(ctx context.Context, round int) ([]planned, history.End, error) {
	if err := c.lookAhead(ctx, round); err != nil {
		return nil, history.End{}, err
	}
	made, known := c.ahead[round]
	if !known {
		return c.plan(ctx, round)
	}
	delete(c.ahead, round)
	for _, why := range made.leftOut {
		c.leaveOut(why)
	}
	c.unstreamed += made.unstreamed
	return made.exchanges, made.end, nil
}

// lookAhead queues the requests of a round, and then those of the rounds and the cases that are likely to follow.
func (c *caseRun) lookAhead(ctx context.Context, round int) error {
	if err := c.measureIfOfUse(ctx); err != nil {
		return err
	}
	pace, line := c.pace(), c.target.line
	if pace == inTurn {
		return nil
	}
	most := horizon * max(1, line.limits.width)
	for r, end := round, c.roundsInSight(round, pace); r < end && (r == round || len(line.of(c)) < most); r++ {
		if err := c.queueRound(ctx, r, pace, true); err != nil {
			return err
		}
	}
	for _, next := range c.later {
		if pace != amongOthers || !next.scenario.IsAsHarmlessAs(c.scenario) || len(line.of(nil)) >= most {
			break
		}
		if next.sendsNothing() {
			continue
		}
		if past := next.history(); next.pace() != amongOthers || next.scenario.Soak || past == nil || len(past.Samples) > 0 {
			if next.scenario.MayBeOvertaken() {
				continue
			}
			break
		}
		next.scenario = next.scenario.Within(c.target.Window())
		for r := 0; r < next.roundsInSight(0, pace) && len(line.of(nil)) < most; r++ {
			if err := next.queueRound(ctx, r, pace, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// sendsNothing reports whether a later case is sure to be skipped.
func (c *caseRun) sendsNothing() bool {
	return c.whyNotForModel().Reason != "" || c.scenario.NeedsReference && !c.rules.Record && c.target.reference.Describe() == nil
}

// roundsInSight returns the round before which the case is unlikely to end.
func (c *caseRun) roundsInSight(round int, pace pace) int {
	end, last := round+1, c.scenario.Rounds
	switch size := c.scenario.Traffic(); {
	case size > 0:
		if last = size; c.rules.Budget.Requests > 0 {
			last = min(size, round+c.rules.Budget.Requests-c.sent)
		}
		end = last
	case c.hasCheck(fidelity):
		end = max(repliesAtOnce, end+(round-repliesAtOnce)/2)
	}
	if pace == inSingleFile {
		end = min(end, round+2)
	}
	return min(end, last)
}

// queueRound plans a round, and queues its requests up to the first that must wait for its turn.
func (c *caseRun) queueRound(ctx context.Context, round int, pace pace, urgent bool) error {
	if _, known := c.ahead[round]; known {
		return nil
	}
	// The round may never be played, so what it leaves out is kept apart.
	scout := *c
	scout.leftOut, scout.unstreamed = nil, 0
	exchanges, end, err := scout.plan(ctx, round)
	if err != nil {
		return err
	}
	if c.ahead == nil {
		c.ahead = map[int]plannedRound{}
	}
	c.ahead[round] = plannedRound{exchanges, end, scout.leftOut, scout.unstreamed}

	t, stage := c.target, 0
	number := c.sent + len(t.line.of(c))
	for i, next := range exchanges {
		if next.waiting != nil || next.concurrent || next.flush || next.hangUp != "" || next.fromReply != "" || next.Route != nil || next.Invalid {
			break
		}
		if i > 0 && next.Sentinel != exchanges[i-1].Sentinel {
			stage++
		}
		c.dress(&next)
		e := c.earlyOf(next, pace, func() client.Response { return t.deliver(ctx, next) })
		switch e.number = number + i + 1; pace {
		case inStages:
			e.group = group{c, round, stage}
		case inSingleFile:
			e.group, e.lone = group{owner: c}, true
		}
		c.queueTwin(ctx, e)
		exchanges[i].early = e
		t.line.add(e, urgent)
	}
	return nil
}

func (c *caseRun) earlyOf(next planned, pace pace, send func() client.Response) *early {
	const bytesPerToken, usualReply, longPrompt, tellingStart = 3, 256, 4096, 512
	asked := history.ReadRequest(next.Request)
	e := &early{owner: c, next: next, send: send, tokens: cmp.Or(next.PromptTokens, len(next.Request)/bytesPerToken) + cmp.Or(asked.Cap, usualReply)}
	// A short padding is worth waiting for only if other cases fill the time.
	if text := asked.Text(); len(text)+len(asked.Tools) > longPrompt || next.PaddedTo > 0 && pace == amongOthers {
		e.prefix = history.ShortDigest(fmt.Append(nil, next.PaddedTo, asked.Tools, text[:min(len(text)/2, tellingStart)]))
	}
	return e
}

// forgetAhead drops what was sent or planned ahead for a case, or for all if that is nil.
func (t *target) forgetAhead(owner *caseRun) {
	for _, e := range t.line.of(owner) {
		e.owner.ahead = nil
	}
	for _, e := range t.line.drop(owner) {
		t.recent = append(t.recent, t.flightOf(e))
	}
	if t.peer != nil {
		t.peer.line.drop(owner)
	}
}

// unread returns the requests that were sent ahead, and whose turn has not come. The line must be quiet.
func (t *target) unread() (flights []flight) {
	for _, e := range slices.DeleteFunc(t.line.of(nil), func(e *early) bool { return !e.sent }) {
		flights = append(flights, t.flightOf(e))
	}
	return flights
}
