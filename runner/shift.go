package runner

import (
	"context"
	"fmt"

	"github.com/inferdiff/inferdiff/history"
)

// shift sends some of the case's requests again with their prompts shifted, and has a reference server weigh the replies.
func (c *caseRun) shift(ctx context.Context, numbers []int) error {
	for _, number := range numbers {
		c.progress.Status(fmt.Sprintf("%s: measuring the noise on request %d", c.label, number))
		if err := c.shiftOne(ctx, c.history().Sample(number)); err != nil {
			return err
		}
	}
	return nil
}

func (c *caseRun) shiftOne(ctx context.Context, s *history.Sample) error {
	request, shifted := history.Shift(s.Request), &history.Shifted{Exchange: s.Number}
	described := c.target.reference.Describe()
	weighs := described != nil && described.Server != nil && c.target.reference.Covers(request)
	if request == nil || c.target.process.Gone != "" || !weighs && !c.rules.Record {
		return c.record(history.Event{Shifted: shifted})
	}
	about := history.Candidate{Exchange: s.Recorded()}
	about.Exchange.Request = history.Shift(s.Sent())
	err := c.sendAside(ctx, about,
		func(ctx context.Context) history.Response {
			return c.sendAgain(ctx, s.Number, s.Response.API, about.Exchange.Request)
		},
		func(response history.Response) history.Event {
			shifted.Response = response
			return history.Event{Shifted: shifted}
		})
	if err != nil || !weighs || !s.Shifted.Reply.Answered {
		return err
	}
	replay, err := c.target.reference.Replay(ctx, s.Shifted, c.target.Declared)
	if err != nil {
		return err
	}
	return c.record(history.Event{Shifted: &history.Shifted{Exchange: s.Number, Replay: replay}})
}
