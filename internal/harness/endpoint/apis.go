package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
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
	other.Model = cmp.Or(e.Model, e.models[api])
	return other
}

// Through is Via for the name that a step gives, which is "" for the target's own API.
func (e *Endpoint) Through(name string) *Endpoint {
	if name == "" {
		return e
	}
	return e.Via(wire.APINamed(name))
}

// ModelOn is the name to send in a raw request to a path, or "".
func (e *Endpoint) ModelOn(path string) string {
	for api, name := range e.models {
		if strings.Contains(path, "/v1"+api.Path()) {
			return name
		}
	}
	return e.Model
}

// WhyAbsent is "" unless the server was found to lack an API.
func (e *Endpoint) WhyAbsent(api wire.API) string { return e.absent[api] }

var blamesRoute = regexp.MustCompile(`(?i)(unsupported|not support\w*|unknown|unexpected|invalid|no such).{0,40}(endpoint|route|url|path|\bapi\b)|(endpoint|route|\bapi\b).{0,60}(not (supported|implemented|available|enabled)|unsupported)`)

func (e *Endpoint) findOtherAPIs(ctx context.Context) {
	// OpenAI's Responses takes no lower limit.
	const limit = 16
	e.absent, e.models = map[wire.API]string{}, map[wire.API]string{}
	for _, api := range e.OtherAPIs {
		if api == e.API || e.Declared.Lacks(api.String()) {
			continue
		}
		ask := func() history.Response {
			other := e.Via(api)
			response := other.Ask(ctx, Question("Hi", limit, ""))
			e.Probes = append(e.Probes, other.Probes...)
			return response
		}
		response := ask()
		// A server may need no name on one API, and demand it on another. SGLang's chat answers by a name that its Responses refuses.
		listed := gjson.GetBytes(e.Settings, "id").Str
		if name := cmp.Or(listed, e.answeredAs()); e.Model == "" && name != "" && !response.LacksRoute() && response.Read().Error != nil {
			e.models[api] = name
			response = ask()
		}
		switch reported, name := response.Read().Error, e.Via(api).Model; {
		case response.Failure != nil || reported == nil:
		case response.LacksRoute() && name != "" && strings.Contains(reported.Message, "model") && strings.Contains(reported.Message, name):
			e.absent[api] = fmt.Sprintf("/v1%s does not know the model %.200q (HTTP %d); pass --model NAME", api.Path(), name, response.Status)
		// Any other error is one of a route that is there.
		case response.LacksRoute() || blamesRoute.MatchString(reported.Message):
			e.absent[api] = fmt.Sprintf("the server has no /v1%s (HTTP %d)", api.Path(), response.Status)
		}
	}
}

// answeredAs is the name that the server gave its model in a reply, or "".
func (e *Endpoint) answeredAs() string {
	for _, probe := range e.Probes {
		if name := gjson.GetBytes(probe.Response.Body, "model").Str; name != "" {
			return name
		}
	}
	return ""
}
