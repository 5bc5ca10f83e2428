package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/harness/endpoint"
	"github.com/inferdiff/inferdiff/internal/wire"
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
	if request.NamesReply() {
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
	if request.NamesReply() && api != wire.Responses && !slices.Contains(unsaid, string(history.FeaturePreviousResponse)) {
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
		return new(endpoint.Recorded(c.target.sender(sent.headers).Via(api).Count(ctx, sent.outgoing)))
	}
	return nil
}
