package scenarios

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// Route is where a raw request goes on the target.
type Route struct{ Method, Path string }

// rawRequest is a step's "http".
type rawRequest struct {
	Route
	body   []byte
	isJSON bool
}

type rawFields struct {
	Method string           `json:"method" oneof:"GET,POST,PUT,PATCH,DELETE,HEAD,OPTIONS"`
	Path   string           `json:"path"`
	JSON   *strictyaml.Node `json:"json"`
	Text   string           `json:"text"`
}

// chatKeys are those of a step that mean nothing for a raw request.
var chatKeys = []string{"request", "api", "answer", "calls", "say", "secrets", "logprobs", "flush", "hang_up", "from_reply", "reasoning", "verbatim", "cut"}

// checkRawStep refuses what only a chat request has. "call: false" would hold of any raw reply.
func checkRawStep(node *strictyaml.Node) error {
	if i := slices.IndexFunc(chatKeys, func(key string) bool { return node.Get(key) != nil }); i >= 0 {
		return node.Get(chatKeys[i]).Errorf(`%q is for a chat request, and not for "http"`, chatKeys[i])
	}
	groups := []*strictyaml.Node{node.Get("expect")}
	if capture := node.Get("capture"); capture != nil {
		for _, pair := range capture.Pairs {
			groups = append(groups, pair.Value)
		}
	}
	for i := 0; i < len(groups); i++ {
		if group := groups[i]; group != nil {
			for _, key := range []string{"call", "only_calls", "arguments", "finish_reason", "prompt"} {
				if value := group.Get(key); value != nil {
					return value.Errorf(`%q is for a chat reply; use a path under "body" for that of "http"`, key)
				}
			}
			groups = append(append(groups, group.Items...), group.Get("any_of"), group.Get("not"))
		}
	}
	return nil
}

func decodeRaw(node *strictyaml.Node) (*rawRequest, error) {
	var f rawFields
	if err := node.Decode("http", &f); err != nil {
		return nil, err
	}
	raw, method := &rawRequest{isJSON: f.JSON != nil}, http.MethodPost
	switch text := node.Get("text"); {
	case node.Get("path") == nil:
		return nil, node.Errorf(`http needs a "path", such as /v1/models`)
	case f.JSON != nil && text != nil:
		return nil, text.Errorf(`http takes only one of "json" and "text"`)
	case f.JSON != nil:
		raw.body = f.JSON.JSON()
	case text != nil:
		raw.body = []byte(f.Text)
	default:
		method = http.MethodGet
	}
	raw.Route = Route{cmp.Or(f.Method, method), f.Path}
	if problem := pathProblem(f.Path); problem != "" {
		return nil, node.Get("path").Errorf("%s", problem)
	}
	return raw, nil
}

// pathProblem keeps a request on the target, and below the prefix that its URL may have.
func pathProblem(path string) string {
	parsed, err := url.ParseRequestURI(path)
	switch {
	case !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//"):
		return "path begins with one slash, as in /v1/models: a request goes only to the target"
	case err != nil || strings.ContainsAny(path, ` #\`):
		return "path is no valid path and query; percent-encode any space, # or % in it"
	case slices.Contains(strings.FieldsFunc(parsed.Path, func(r rune) bool { return r == '/' || r == '\\' || r == ';' }), ".."):
		return `path cannot go up with ".."`
	}
	return ""
}

func decodeHeaders(node *strictyaml.Node) (headers []secret.Header, _ error) {
	if node == nil {
		return nil, nil
	}
	if node.Kind != strictyaml.Mapping { // Expect would quote the text, which may be a secret.
		return nil, node.Errorf("headers must be a mapping from names to values")
	}
	for _, pair := range node.Pairs {
		value, err := pair.Value.Word("a header's value")
		if err != nil {
			return nil, err
		}
		header, err := secret.NewHeader(pair.Key.Value, value)
		if err != nil {
			return nil, pair.Key.Errorf("%v", err)
		}
		if readsOtherVariables(header) {
			return nil, pair.Value.Errorf("a scenario reads only variables whose names begin with %s; a target's headers can read any", secret.HeaderPrefix)
		}
		headers = append(headers, header)
	}
	return headers, nil
}

func readsOtherVariables(header secret.Header) bool {
	return slices.ContainsFunc(header.Variables(), func(name string) bool { return !strings.HasPrefix(name, secret.HeaderPrefix) })
}

func publicHeaders(headers []secret.Header) (lines []string) {
	for _, header := range headers {
		lines = append(lines, string(header.Public()))
	}
	return lines
}

// PublicHeaders returns the request's headers as they may be stored.
func (r Request) PublicHeaders() []string { return publicHeaders(r.Headers) }

// Headers lists those of all the case's steps.
func (c Case) Headers() (headers []secret.Header) {
	for _, s := range c.steps {
		headers = append(headers, s.headers...)
	}
	return slices.Compact(slices.Sorted(slices.Values(headers)))
}

// NeedsChat reports whether any of the case's requests is not a raw one.
func (c Case) NeedsChat() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return s.raw == nil })
}
