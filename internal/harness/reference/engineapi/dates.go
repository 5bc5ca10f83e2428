package engineapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
)

// The world's time zones, and how wrong a server's clock may be.
const (
	earliestZone, latestZone = -12 * time.Hour, 14 * time.Hour
	clockError               = 10 * time.Minute
	day                      = 24 * time.Hour
)

// Calendar finds the prompts that a healthy server can make with a template that prints the date.
type Calendar struct {
	engine *Engine
	// variables is how the file's own kind of server passes the date.
	variables bool
}

// DatedPrompt is a prompt, and the clocks that give it.
type DatedPrompt struct {
	Prompt
	Clocks []history.Clock
}

// Calendar returns nil if the model's template prints no date.
func (e *Engine) Calendar(ctx context.Context) (*Calendar, error) {
	var model struct {
		Format string `json:"format"`
		Dated  bool   `json:"dated"`
	}
	if err := e.call(ctx, "model", nil, &model); err != nil || !model.Dated {
		return nil, err
	}
	return &Calendar{engine: e, variables: model.Format == "gguf"}, nil
}

// WithClock returns a request that the engine renders as a server with that clock would. A nil clock changes nothing.
func WithClock(request []byte, clock *history.Clock) []byte {
	if clock == nil {
		return request
	}
	dated, err := sjson.SetBytes(slices.Clone(request), "template_clock", clock)
	if err != nil {
		return request // It is no JSON object, which the engine will say.
	}
	return dated
}

// Prompts returns the distinct prompts of an exchange, ours first: one for each date that it was somewhere on Earth,
// and the template's own fallback for servers that give it no date. If the prompt has the time of day, there are too
// many, so they are only those of our zone and of UTC, and complete is false.
func (c *Calendar) Prompts(ctx context.Context, x history.Exchange) (prompts []DatedPrompt, complete bool, err error) {
	started := x.Response.Started
	here := time.Date(started.Year(), started.Month(), started.Day(), 0, 0, 0, 0, time.UTC)
	if prompts, err = c.render(ctx, x.Request, c.clocksAt(here, here.Add(day-time.Second))); err != nil || len(prompts) == 0 {
		return nil, false, err
	}
	if !slices.ContainsFunc(prompts[0].Clocks, func(clock history.Clock) bool { return clock.Time != prompts[0].Clocks[0].Time }) {
		prompts, err = c.render(ctx, x.Request, append(c.clocksAt(started, started.UTC()), history.Clock{}))
		return prompts, false, err
	}
	dates, last := []time.Time{here}, started.Add(x.Response.Elapsed+latestZone+clockError)
	for date := started.UTC().Add(earliestZone - clockError).Truncate(day); !date.After(last); date = date.Add(day) {
		if !date.Equal(here) {
			dates = append(dates, date)
		}
	}
	prompts, err = c.render(ctx, x.Request, append(c.clocksAt(dates...), history.Clock{}))
	return prompts, true, err
}

func (c *Calendar) clocksAt(times ...time.Time) (clocks []history.Clock) {
	for _, variables := range []bool{c.variables, !c.variables} {
		for _, at := range times {
			clocks = append(clocks, history.Clock{Time: at.Format(time.DateTime), Variables: variables})
		}
	}
	return clocks
}

// render leaves out the clocks with which the template fails, as one that calls strftime_now does without a time.
func (c *Calendar) render(ctx context.Context, request []byte, clocks []history.Clock) (prompts []DatedPrompt, _ error) {
	for _, clock := range clocks {
		prompt, err := c.engine.Render(ctx, WithClock(request, &clock))
		if _, refused := errors.AsType[*Refusal](err); refused {
			continue
		}
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(prompts, func(p DatedPrompt) bool { return p.Text == prompt.Text }); i >= 0 {
			prompts[i].Clocks = append(prompts[i].Clocks, clock)
		} else {
			prompts = append(prompts, DatedPrompt{prompt, []history.Clock{clock}})
		}
	}
	return prompts, nil
}
