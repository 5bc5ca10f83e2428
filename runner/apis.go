package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/wire"
	"github.com/inferdiff/inferdiff/internal/wire/translate"
	"github.com/inferdiff/inferdiff/scenarios"
)

// chooseAPIs sets the target's own API, and the others that the probe is to look for.
func (t *target) chooseAPIs(cases []scenarios.Case) error {
	if name := t.given.API; name != "" && !slices.Contains(wire.APINames(), name) {
		return fmt.Errorf("unknown API %q; expected chat, responses or messages", name)
	}
	t.API = wire.APINamed(t.given.API)
	for _, name := range wire.APINames() {
		if slices.ContainsFunc(cases, func(c scenarios.Case) bool { return c.Names(name) }) {
			t.OtherAPIs = append(t.OtherAPIs, wire.APINamed(name))
		}
	}
	return nil
}

// whyNotThroughAPI has no reason unless the server lacks a request's API, or that has no way to say the request.
func (c *caseRun) whyNotThroughAPI(request scenarios.Request, asked history.Request) history.End {
	server := c.target.Through(request.API)
	api, body := server.API, server.Adapt(request, asked)
	needs := []string{api.String()}
	if request.FromReply == scenarios.PreviousID {
		needs = append(needs, string(history.FeaturePreviousResponse))
	}
	if c.hasCheck(scenarios.CountTokens) {
		needs = append(needs, string(history.FeatureCounting))
	}
	if i := slices.IndexFunc(needs, c.target.Declared.Lacks); i >= 0 {
		return history.End{Lacks: history.FeatureOf(needs[i]), Declared: needs[i], Reason: needs[i] + " is declared unsupported"}
	}
	if why := c.target.WhyAbsent(api); why != "" {
		return history.End{Lacks: history.FeatureOf(api.String()), Reason: why}
	}
	// These stand for what will be taken from a reply. The paths are valid.
	switch how := request.FromReply; {
	case how == scenarios.BanFirstToken:
		body, _ = sjson.SetRawBytes(body, "logit_bias", []byte(`{"0":-100}`))
	case how != "" && !how.Continues():
		body, _ = sjson.SetBytes(body, "stop", "x")
	}
	_, unsaid := api.Encode(body)
	// A task's seed only makes a run repeatable, unless the sampler is what the case is about.
	if !request.Literal && !c.hasCheck("sampler-settings") {
		unsaid = slices.DeleteFunc(unsaid, func(what string) bool { return what == "seed" })
	}
	if request.FromReply == scenarios.PreviousID && api != wire.Responses {
		unsaid = append(unsaid, string(history.FeaturePreviousResponse))
	}
	if len(unsaid) == 0 {
		return history.End{}
	}
	return history.End{Lacks: history.FeatureRequest, Reason: fmt.Sprintf("/v1%s has no way to say %.200s", api.Path(), strings.Join(unsaid, ", "))}
}

func (c *caseRun) hasCheck(name string) bool {
	return slices.ContainsFunc(c.scenario.Checks, func(check scenarios.Check) bool { return check.Name == name })
}

// countPrompt returns nil unless the case is about the route that counts an answered request's prompt.
func (c *caseRun) countPrompt(ctx context.Context, sent planned) *history.Response {
	if api := sent.Response.API; c.hasCheck(scenarios.CountTokens) && api.CountPath() != "" && sent.Response.Failure == nil {
		return new(endpoint.Recorded(c.target.Client.Via(api).Count(ctx, sent.outgoing)))
	}
	return nil
}

// addition is what follows a reply. It is long enough for its loss to show in a count of tokens.
const addition = "It is a warm and quiet day in the old town. The sun is out, the wind is low, and the river is slow. " +
	"There is no rain to come this week, so the farmers will cut the grass and bring it in before the night."

// goOn adds to a request the reply that it got before, and a result for each call or else a message. It returns nil if there is no such reply.
func (c *caseRun) goOn(next planned) (request []byte, follows int) {
	asked := history.ReadRequest(next.Request)
	for _, s := range slices.Backward(c.history().Samples) {
		if s.Response.API != next.Response.API || s.Asked.Stream != asked.Stream || s.Asked.Effort != asked.Effort || s.Asked.Text() != asked.Text() {
			continue
		}
		reply := s.Reply
		if reply.Error != nil || len(reply.Defects) > 0 || s.Asked.HitCap(reply) && len(reply.ToolCalls) > 0 || reply.Content == "" && len(reply.ToolCalls) == 0 {
			return nil, 0
		}
		type object = map[string]any
		turn, calls, following := object{"role": "assistant", "content": reply.Content}, []object{}, []object{}
		for _, call := range reply.ToolCalls {
			if !gjson.Valid(call.Arguments) {
				return nil, 0
			}
			calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
			following, turn["tool_calls"] = append(following, object{"role": "tool", "tool_call_id": call.ID, "content": addition}), calls
		}
		if len(calls) == 0 {
			following = append(following, object{"role": "user", "content": addition})
		}
		if reply.Reasoning != "" {
			turn["reasoning_content"] = reply.Reasoning
		}
		// The paths are valid.
		request = next.Request
		for _, message := range append([]object{turn}, following...) {
			request, _ = sjson.SetBytes(request, "messages.-1", message)
		}
		if next.fromReply == scenarios.PreviousID {
			request, _ = sjson.SetBytes(request, "previous_response_id", reply.ID)
		}
		return request, s.Number
	}
	return nil, 0
}

// withTurnsAsReceived puts the server's own items or blocks into each assistant message that is one of its replies.
func (c *caseRun) withTurnsAsReceived(next planned) []byte {
	request := next.Request
	for number := next.Follows; number > 0 && next.Response.API != wire.Chat; {
		s := c.history().Sample(number)
		place := fmt.Sprintf("messages.%d.", len(s.Asked.Messages))
		if s.Response.API == next.Response.API && gjson.Valid(s.Reply.Output) && gjson.GetBytes(request, place+"role").Str == "assistant" {
			request, _ = sjson.SetRawBytes(slices.Clone(request), place+translate.AsReceived, []byte(s.Reply.Output)) // The path is valid.
		}
		number = s.Follows
	}
	return request
}
