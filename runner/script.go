package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/scripting"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/scenarios"
)

// errNeverCut is that of a request whose max_tokens was to cut a scripted reply, and lies beyond it. It is left out without a word.
var errNeverCut = errors.New("max_tokens is beyond the reply")

// whyNotForModel ends a case that is for a puppet on another model, or the other way round.
func (c *caseRun) whyNotForModel() history.End {
	switch isPuppet := c.target.scripter != nil; {
	case !isPuppet && c.scenario.NeedsPuppet():
		return history.End{Lacks: history.FeaturePuppet, Reason: "only a puppet's replies can be scripted; serve one, and name it with --weights"}
	case isPuppet && !c.scenario.SuitsPuppet():
		return history.End{Lacks: history.FeatureSkill, Reason: "the case needs a model's skill, and a puppet has none"}
	}
	return history.End{}
}

// script has a puppet answer an exchange's request.
func (c *caseRun) script(ctx context.Context, x *history.Exchange, request scenarios.Request) (err error) {
	order := scripting.Order{Request: x.Request, Say: c.scenario.Say(c.rules.Seed, x.Round, request, c.counter(ctx, &err)), Ask: c.askControl}
	if c.scenario.NeedsPuppet() {
		order.Case = c.scenario.Name
	}
	if err != nil {
		return err
	}
	if x.Request, x.Script, err = c.target.scripter.Script(ctx, order); err != nil {
		return err
	}
	// A server may openly refuse to read what has no one reading.
	x.Invalid = x.Invalid || x.Script.Doubtful != ""
	limit, room := history.ReadRequest(x.Request).Cap, scripting.Room(x.Script)
	switch {
	case request.Cut && c.scenario.NeedsPuppet() && limit > len(x.Script.IDs):
		return errNeverCut
	// A task's limit is sized for other tokenizers and formats.
	case limit == 0 && !c.target.Declared.Lacks("max_tokens"), x.Generated && x.Checkable() && limit < room && gjson.GetBytes(x.Request, "max_tokens").Exists():
		x.Request, err = sjson.SetBytes(x.Request, "max_tokens", room)
	}
	return err
}

func (c *caseRun) askControl(ctx context.Context, request []byte) (response history.Response, err error) {
	t := c.target
	c.progress.Status(c.label + ": sending a control")
	request = t.Adapt(scenarios.Request{Body: t.Form.Fit(request), Literal: true}, history.Request{})
	request, _ = t.Neutralize(request)
	err = c.chatAside(ctx, history.Exchange{Request: request}, func(got history.Response) history.Event {
		response = got
		return history.Event{Probe: &history.Probe{Request: request, Response: got}}
	})
	return response, err
}

// trace asks the target for the tokens of a scripted reply, uncut and unstreamed.
func (c *caseRun) trace(ctx context.Context, number int) error {
	c.progress.Status(c.label + ": asking which tokens the model said")
	x := c.history().Sample(number).Recorded()
	request := history.Essentials(slices.Clone(x.Request))
	for _, key := range []string{"stop", "max_completion_tokens"} {
		request, _ = sjson.DeleteBytes(request, key) // The paths are valid.
	}
	request, _ = sjson.SetBytes(request, "max_tokens", scripting.Room(x.Script))
	// With more than one, mlx-lm's entries are not the tokens that it chose.
	if c.target.Logprobs && c.target.TopLogprobs > 0 {
		request, _ = sjson.SetBytes(request, "top_logprobs", 1)
	}
	x.Request = c.target.Adapt(scenarios.Request{Body: c.target.Form.Fit(request), Logprobs: true, Literal: true}, history.Request{})
	return c.chatAside(ctx, x, func(response history.Response) history.Event {
		return history.Event{Trace: &history.ReferenceReply{Exchange: number, Response: response}}
	})
}

func (c *caseRun) chatAside(ctx context.Context, x history.Exchange, event func(history.Response) history.Event) error {
	if gone := c.target.process.Gone; gone != "" {
		return c.record(event(history.Response{Failure: &history.Failure{Kind: string(client.Unreachable), Message: "the server " + gone}}))
	}
	return c.sendAside(ctx, history.Candidate{Exchange: x}, func(ctx context.Context) history.Response { return c.target.Chat(ctx, x.Request) }, event)
}
