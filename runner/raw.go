package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/wire/client"
	"github.com/inferdiff/inferdiff/scenarios"
)

// rawExchange is that of a request which goes as it is written, but for the name of the model if the target needs one.
func (t *target) rawExchange(round int, request scenarios.Request) history.Exchange {
	if body, model := gjson.ParseBytes(request.Body), t.ModelOn(request.Route.Path); model != "" && !request.IsText && body.IsObject() && !body.Get("model").Exists() {
		request.Body, _ = sjson.SetBytes(slices.Clone(request.Body), "model", model) // The key and the value are valid.
	}
	return history.Exchange{
		Round: round, Step: request.Step, Variant: request.Variant, Sentinel: request.Sentinel, Optional: request.Optional, Invalid: request.Invalid,
		Verbatim: true, Route: new(history.Route(*request.Route)), Request: request.Body,
	}
}

func (t *target) deliverRaw(ctx context.Context, next planned) client.Response {
	return t.sender(next.headers).Send(ctx, client.Raw{Method: next.Route.Method, Path: next.Route.Path, Body: next.Request, Impatient: next.Invalid})
}

// sender adds a step's own headers, which are not for the reference.
func (t *target) sender(headers []secret.Header) *client.Client {
	if t.given.isReference {
		return t.Client
	}
	return t.Client.With(headers)
}

var errUnnamedServer = errors.New("a header goes to no server that only a stored run names, so give the target after the run folder")

// headersFor checks a target's headers and those of the steps, and returns the former, and the secrets of the latter.
func (o Options) headersFor(given Target) (own []secret.Header, stepSecrets []string, _ error) {
	name := cmp.Or(given.Name, "the target")
	for _, line := range given.Headers {
		header, err := secret.ParseHeader(line)
		if err == nil {
			err = header.CheckVariables()
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		}
		own = append(own, header)
	}
	unnamed := given.Indirect && given.Name == "" && !given.isReference
	if unnamed && own != nil {
		return nil, nil, errUnnamedServer
	}
	for _, c := range o.Cases {
		for _, header := range c.Headers() {
			switch err := header.CheckVariables(); {
			case given.isReference:
			case unnamed && header.Variables() != nil:
				return nil, nil, errUnnamedServer
			case err != nil:
				return nil, nil, fmt.Errorf("%s: %w", c.Scenario, err)
			default:
				stepSecrets = append(stepSecrets, header.SecretsOfStep()...)
			}
		}
	}
	stepSecrets = slices.Compact(slices.Sorted(slices.Values(stepSecrets)))
	if client.IsPlainByDefault(given.URL) && (stepSecrets != nil || own != nil) {
		url, _ := client.PublicURL(given.URL) // It has just been parsed.
		return nil, nil, fmt.Errorf("%s would get its headers unencrypted; begin its URL with https://, or with http:// if that is meant", strings.TrimPrefix(url, "http://"))
	}
	return own, stepSecrets, nil
}
