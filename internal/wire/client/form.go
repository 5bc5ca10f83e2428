package client

import (
	"context"
	"net/http"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Form is what a server demands of the requests that are ours to word. Its zero value demands nothing.
type Form struct {
	NoTemperature bool
	// NewLimit is set if the limit must be called max_completion_tokens, and NoLimit if there can be none.
	NewLimit, NoLimit bool
	LeastLimit        int
}

// Fit rewords a request that has a temperature and max_tokens.
func (f Form) Fit(body []byte) []byte {
	// The paths are valid.
	if f.NoTemperature {
		body, _ = sjson.DeleteBytes(body, "temperature")
	}
	limit := max(int(gjson.GetBytes(body, "max_tokens").Int()), f.LeastLimit)
	if body, _ = sjson.SetBytes(body, "max_tokens", limit); f.NewLimit || f.NoLimit {
		body, _ = sjson.DeleteBytes(body, "max_tokens")
	}
	if f.NewLimit {
		body, _ = sjson.SetBytes(body, "max_completion_tokens", limit)
	}
	return body
}

// otherForms go from the least demanding on. A request with no limit comes last, as its reply may be long.
func otherForms() (forms []Form) {
	for _, least := range []int{0, 16, 256} {
		for _, noTemperature := range []bool{false, true} {
			forms = append(forms, Form{NoTemperature: noTemperature, LeastLimit: least}, Form{NoTemperature: noTemperature, NewLimit: true, LeastLimit: least})
		}
	}
	return append(forms[1:], Form{NoLimit: true}, Form{NoTemperature: true, NoLimit: true})
}

// sendInAnyForm sends the plain request, and if its parameters may be why it is refused, finds a form that the server takes.
func (p *prober) sendInAnyForm(ctx context.Context) probeResult {
	first := p.send(ctx, features{})
	refused := func(t probeResult) bool {
		return t.Failure == nil && (t.Status == http.StatusBadRequest || t.Status == http.StatusUnprocessableEntity)
	}
	if !refused(first) || blamesModelName.MatchString(first.reply.Error.Code+" "+first.reply.Error.Message) {
		return first
	}
	for _, p.found.Form = range otherForms() {
		if next := p.send(ctx, features{}); next.accepted() {
			return next
		} else if !refused(next) {
			break
		}
	}
	p.found.Form = Form{}
	return first
}
