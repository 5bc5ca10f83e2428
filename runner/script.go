package runner

import (
	"context"
	"errors"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/scripting"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/scenarios"
)

// errNeverCut is that of a request whose max_tokens or stop was to cut a scripted reply, and lies beyond it. It is left out without a word.
var errNeverCut = errors.New("the cut is beyond the reply")

// whyNotForModel ends a case that is for a puppet on another model, or the other way round.
func (c *caseRun) whyNotForModel() history.End {
	switch isPuppet := c.target.scripter != nil; {
	case !isPuppet && c.scenario.NeedsPuppet():
		return history.End{Lacks: history.FeaturePuppet, Reason: "only a puppet's replies can be scripted; serve one, and name it with --weights"}
	case isPuppet && !c.scenario.SuitsPuppet():
		return history.End{Lacks: history.FeatureSkill, Reason: "the case needs a model's skill, and a puppet has none"}
	case c.scenario.NeedsSkill:
		return history.End{Lacks: history.FeatureSkill, Reason: "the case needs a model's skill, and a miniature has none"}
	}
	return c.whyNoHead()
}

// script has a puppet answer an exchange's request.
func (c *caseRun) script(ctx context.Context, x *history.Exchange, request scenarios.Request) (err error) {
	order := scripting.Order{Request: x.Request, Say: c.scenario.Say(c.rules.Seed, x.Round, request, c.counter(ctx, &err)), Ask: c.askControl}
	if c.scenario.NeedsPuppet() {
		order.Case = c.scenario.Name
	}
	if slices.ContainsFunc(c.scenario.Checks, func(check scenarios.Check) bool { return check.Name == "same-rendering" }) {
		order.Show = c.showPrompt
	}
	if err != nil {
		return err
	}
	if x.Request, x.Script, err = c.target.scripter.Script(ctx, order); err != nil {
		return err
	}
	if token := gjson.GetBytes(x.Request, "stop"); request.Cut && token.Type == gjson.Number {
		stop := scripting.StopAt(x.Script, int(token.Int()))
		if stop == "" {
			return errNeverCut
		}
		x.Request, _ = sjson.SetBytes(x.Request, "stop", []string{stop}) // The path is there.
		x.Script.Request, _ = sjson.SetBytes(x.Script.Request, "stop", []string{stop})
	}
	// A server may openly refuse to read what has no one reading.
	x.Invalid = x.Invalid || x.Script.Doubtful != ""
	limit, room := history.ReadRequest(x.Request).Cap, scripting.Room(x.Script)
	if history.ReadRequest(request.Body).Cap == 0 {
		limit = 0 // Any that it has now is there because its API demands one.
	}
	switch {
	case request.Cut && c.scenario.NeedsPuppet() && limit > len(x.Script.IDs):
		return errNeverCut
	// A task's limit is sized for other tokenizers and formats.
	case limit == 0 && !c.target.Declared.Lacks("max_tokens"), x.Generated && x.Checkable() && limit < room && gjson.GetBytes(x.Request, "max_tokens").Exists():
		x.Request, err = sjson.SetBytes(x.Request, "max_tokens", room)
	}
	return err
}

func (c *caseRun) askControl(ctx context.Context, request []byte) (history.Response, error) {
	c.progress.Status(c.label + ": sending a control")
	return c.ask(ctx, scenarios.Request{Body: request})
}

// showPrompt learns the target's prompt from a route of its own, or else from the ids that come with a reply.
func (c *caseRun) showPrompt(ctx context.Context, request []byte) (scripting.Shown, error) {
	t := c.target
	// Those routes show the prompt of a chat request, which need not be another API's.
	if t.API != wire.Chat {
		return scripting.Shown{}, nil
	}
	c.progress.Status(c.label + ": asking for the prompt")
	if text := t.Client.Prompt(ctx, t.Server, request); text != "" || !t.TokenIDs {
		return scripting.Shown{Text: text}, ctx.Err()
	}
	request, _ = sjson.SetBytes(history.Essentials(request), "max_tokens", 1) // The path is valid.
	response, err := c.ask(ctx, scenarios.Request{Body: request, Logprobs: true})
	return scripting.Shown{IDs: response.Read().PromptTokenIDs}, err
}

// ask sends a request that no step has, and records it as a probe.
func (c *caseRun) ask(ctx context.Context, request scenarios.Request) (response history.Response, err error) {
	t := c.target
	request.Body, request.Literal = t.Form.Fit(request.Body), true
	body, _ := t.Neutralize(t.Adapt(request, history.Request{}))
	err = c.chatAside(ctx, history.Exchange{Request: body}, func(got history.Response) history.Event {
		response = got
		return history.Event{Probe: &history.Probe{Request: body, Response: got}}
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
	return c.sendAside(ctx, history.Candidate{Exchange: x}, func(ctx context.Context) history.Response { return c.sendAgain(ctx, x.Number, c.target.API, x.Request) }, event)
}
