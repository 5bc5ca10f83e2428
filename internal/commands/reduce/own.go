package reduce

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/scenarios"
)

// addOwnTest writes what a user's step had beyond a chat body. What it took from earlier replies stays as it was sent.
func (s *step) addOwnTest(e history.Exchange, check history.Check) {
	if check.Name == scenarios.Expect && e.Expect != nil {
		s.Expect = nodeOf(gjson.ParseBytes(e.Expect))
	}
	if e.Invalid && (s.Expect == nil || !scenarios.SpeaksOfErrors(e.Expect)) {
		s.Invalid = "maybe"
	}
	for _, line := range e.Headers {
		if s.Headers == nil {
			s.Headers = &yaml.Node{Kind: yaml.MappingNode}
		}
		name, value := secret.Header(line).Split()
		s.Headers.Content = append(s.Headers.Content, text(name), text(value))
	}
	if e.Route == nil {
		return
	}
	route, _ := json.Marshal(e.Route) // Strings always encode.
	s.HTTP, s.Request, s.Verbatim, s.Logprobs = nodeOf(gjson.ParseBytes(route)), nil, false, false
	switch body := gjson.ParseBytes(e.Request); {
	case json.Valid(e.Request) && body.Get("@ugly").Raw == string(e.Request):
		s.HTTP.Content = append(s.HTTP.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "json"}, nodeOf(body))
	case len(e.Request) > 0:
		s.HTTP.Content = append(s.HTTP.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "text"}, text(string(e.Request)))
	}
}

// keepsState reports whether a script has each raw request of the whole case that may have changed the server before its last one.
func (s script) keepsState(whole script) bool {
	return !slices.ContainsFunc(whole, func(e exchange) bool {
		return e.Route != nil && e.Route.Method != http.MethodGet && e.Number < s[len(s)-1].Number &&
			!slices.ContainsFunc(s, func(kept exchange) bool { return kept.Number == e.Number })
	})
}
