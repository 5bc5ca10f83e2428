package endpoint

import (
	"context"
	"fmt"
	"regexp"

	"github.com/inferdiff/inferdiff/internal/wire"
)

// Via returns the server as it is spoken to through an API. The probes were of the target's own, so on another
// no logprobs or neutral sampler fields are added to a request.
func (e *Endpoint) Via(api wire.API) *Endpoint {
	if api == e.API {
		return e
	}
	other := &Endpoint{Target: e.Target, Client: e.Client.Via(api), Form: e.Form, NoReasoning: e.NoReasoning}
	other.API, other.Logprobs, other.MetaInfo, other.Neutral = api, false, false, nil
	return other
}

// Through is Via for the name that a step gives, which is "" for the target's own API.
func (e *Endpoint) Through(name string) *Endpoint {
	if name == "" {
		return e
	}
	return e.Via(wire.APINamed(name))
}

// WhyAbsent is "" unless the server was found to lack an API.
func (e *Endpoint) WhyAbsent(api wire.API) string { return e.absent[api] }

var blamesRoute = regexp.MustCompile(`(?i)(unsupported|not support\w*|unknown|unexpected|invalid|no such).{0,40}(endpoint|route|url|path|\bapi\b)|(endpoint|route|\bapi\b).{0,60}(not (supported|implemented|available|enabled)|unsupported)`)

func (e *Endpoint) findOtherAPIs(ctx context.Context) {
	// OpenAI's Responses takes no lower limit.
	const limit = 16
	e.absent = map[wire.API]string{}
	for _, api := range e.OtherAPIs {
		if api == e.API || e.Declared.Lacks(api.String()) {
			continue
		}
		other := e.Via(api)
		response := other.Ask(ctx, Question("Hi", limit, ""))
		e.Probes = append(e.Probes, other.Probes...)
		// Any other error is one of a route that is there.
		if reported := response.Read().Error; response.LacksRoute() || response.Failure == nil && reported != nil && blamesRoute.MatchString(reported.Message) {
			e.absent[api] = fmt.Sprintf("the server has no /v1%s (HTTP %d)", api.Path(), response.Status)
		}
	}
}
