package scenarios

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/secret"
	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// Waits reports whether the request can be made only once an earlier one has its reply.
func (r Request) Waits() bool { return r.After != nil || len(r.Captures) > 0 }

// lateNames lists the late variables that the request uses.
func (r Request) lateNames() (names []string) {
	r.rewritten(func(text []byte, _ func(string) string) []byte {
		for _, match := range lateVariable.FindAllSubmatch(text, -1) {
			names = append(names, string(match[2])+string(match[4]))
		}
		return text
	})
	return names
}

// Filled returns the request with the JSON of each of its Captures in its place.
// If a value cannot go where it is used, it says why.
func (r Request) Filled(captured map[string]string) (_ Request, problem string) {
	if r.Captures == nil {
		return r, ""
	}
	filled := r.rewritten(func(text []byte, escape func(string) string) []byte {
		return lateVariable.ReplaceAllFunc(text, func(use []byte) []byte {
			match := lateVariable.FindSubmatch(use)
			value := gjson.Parse(captured[string(match[2])+string(match[4])])
			word := value.Raw
			if value.Type == gjson.String {
				word = value.Str
			}
			switch {
			case !value.Exists():
				return use
			case match[1] != nil:
				return []byte(value.Raw)
			case string(match[3]) == lateInPattern:
				word = regexp.QuoteMeta(word)
			}
			return []byte(escape(word))
		})
	})
	if r.Route != nil {
		problem = pathProblem(filled.Route.Path)
	}
	for i, header := range filled.Headers {
		if _, err := secret.ParseHeader(string(header)); err != nil {
			problem = err.Error()
		} else if !slices.Equal(header.Variables(), r.Headers[i].Variables()) {
			problem = "a header's value from a reply names a variable of the environment"
		}
	}
	return filled, problem
}

// rewritten passes each of the request's texts through rewrite, with the way to escape a value there.
func (r Request) rewritten(rewrite func(text []byte, escape func(string) string) []byte) Request {
	asItIs := func(word string) string { return word }
	inJSON := func(text []byte) []byte {
		if text == nil {
			return nil
		}
		return rewrite(text, func(word string) string {
			quoted := strictyaml.QuoteJSON(word)
			return string(quoted[1 : len(quoted)-1])
		})
	}
	inText := func(text string, escape func(string) string) string {
		return string(rewrite([]byte(asText(text)), escape))
	}
	if r.Expect, r.Answer = inJSON(r.Expect), inText(r.Answer, asItIs); r.IsText {
		r.Body = []byte(inText(string(r.Body), asItIs))
	} else {
		r.Body = inJSON(r.Body)
	}
	r.Calls, r.Headers = slices.Clone(r.Calls), slices.Clone(r.Headers)
	for i, call := range r.Calls {
		r.Calls[i] = Call{Name: inText(call.Name, asItIs), Arguments: string(inJSON([]byte(call.Arguments)))}
	}
	for i, header := range r.Headers {
		r.Headers[i] = secret.Header(inText(string(header), asItIs))
	}
	if r.Route != nil {
		r.Route = &Route{r.Route.Method, inText(r.Route.Path, func(word string) string { return strings.ReplaceAll(url.QueryEscape(word), "+", "%20") })}
	}
	if r.After != nil {
		after := *r.After
		after.User, after.Results = inJSON(after.User), slices.Clone(after.Results)
		for i, result := range after.Results {
			after.Results[i] = ToolResult{inJSON(result.Call), inJSON(result.Content)}
		}
		r.After = &after
	}
	return r
}

// withOwnTest adds to a request what its step says beyond the chat body.
func (s step) withOwnTest(r Request) Request {
	if r.After, r.Headers = s.after, s.headers; s.raw != nil {
		r.Route, r.Body, r.IsText = &s.raw.Route, s.raw.body, !s.raw.isJSON
	}
	if assertions := s.assertions(); assertions != nil {
		r.Expect = encodeList(assertions)
		r.Invalid = r.Invalid || SpeaksOfErrors(r.Expect)
	}
	if s.captured == nil {
		return r
	}
	for _, name := range r.lateNames() {
		if s.captured[name] != (Capture{}) {
			if r.Captures == nil {
				r.Captures = map[string]Capture{}
			}
			r.Captures[name] = s.captured[name]
		}
	}
	return r
}
