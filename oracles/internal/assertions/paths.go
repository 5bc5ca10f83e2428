package assertions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/theory/jsonpath"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/oracles/internal/words"
)

// documents returns the texts that a path goes into: one, or one for each call.
func (r *reply) documents(from string) (name string, texts []string) {
	switch from {
	case "body":
		return "the body", []string{Body(r.Sample)}
	case "json":
		_, text := r.text()
		return "the content", []string{text}
	}
	for _, call := range r.choice.ToolCalls {
		texts = append(texts, cmp.Or(strings.TrimSpace(call.Arguments), "{}"))
	}
	return "a call's arguments", texts
}

// selection is what a path selects. A path that isSingular cannot select more than one value.
type selection struct {
	values     []gjson.Result
	isSingular bool
}

func (r *reply) selectIn(document, query string) (_ selection, isJSON bool) {
	path, err := jsonpath.Parse(query)
	if err != nil {
		r.err = err
		return selection{}, false
	}
	root, err := jsonschema.UnmarshalJSON(strings.NewReader(document)) // It keeps every digit of a number.
	if err != nil {
		return selection{}, false
	}
	located := path.SelectLocated(root)
	located.Sort() // The library walks maps, whose order changes from run to run.
	selected := selection{isSingular: path.Query().Singular() != nil}
	for value := range located.Nodes() {
		selected.values = append(selected.values, gjson.ParseBytes(encode(value)))
	}
	return selected, true
}

func encode(value any) []byte {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It has been decoded, or is ours.
	return []byte(strings.TrimSpace(out.String()))
}

// atPath holds if the tests do in one of the documents.
func (r *reply) atPath(from, query string, tests gjson.Result) Finding {
	name, documents := r.documents(from)
	var wanted, came []string
	for key, value := range tests.ForEach {
		wanted = append(wanted, describeTest(key.Str, value))
	}
	finding := Finding{Expected: fmt.Sprintf("%s in %s to %s", shorten(query), name, strings.Join(wanted, " and "))}
	for _, document := range documents {
		selected, isJSON := r.selectIn(document, query)
		holds := isJSON
		for key, value := range tests.ForEach {
			holds = r.passes(selected, key.Str, value) && holds
		}
		switch finding.Holds = finding.Holds || holds; {
		case !isJSON:
			came = append(came, "no JSON, but "+words.Quote(document))
		case len(selected.values) == 0:
			came = append(came, "nothing there, in "+shorten(document))
		default:
			came = append(came, selected.describe(tests.Get("count").Exists()))
		}
	}
	finding.Came = cmp.Or(strings.Join(came, "; "), "no call")
	return finding
}

func (s selection) count() int {
	if s.isSingular && len(s.values) == 1 && s.values[0].IsArray() {
		return len(s.values[0].Array())
	}
	return len(s.values)
}

func (s selection) describe(counted bool) string {
	var all []string
	for _, value := range s.values {
		all = append(all, value.Raw)
	}
	if counted {
		return fmt.Sprintf("%d: %s", s.count(), shorten(strings.Join(all, ", ")))
	}
	return shorten(strings.Join(all, ", "))
}

func describeTest(key string, value gjson.Result) string {
	if key == "exists" {
		return map[bool]string{true: "exist", false: "be absent"}[value.Bool()]
	}
	verbs := map[string]string{
		"equals": "be", "contains": "contain", "not_contains": "be without", "matches": "match", "at_least": "be at least", "at_most": "be at most", "count": "count",
	}
	return verbs[key] + " " + shorten(value.Raw)
}

// passes takes at least one value, and holds each to the test, so that a path which misses cannot pass.
func (r *reply) passes(s selection, key string, wanted gjson.Result) bool {
	switch key {
	case "exists":
		return len(s.values) > 0 == wanted.Bool()
	case "count":
		return wanted.Type == gjson.Number && s.count() == int(wanted.Int()) && (len(s.values) > 0 || !s.isSingular)
	}
	return len(s.values) > 0 && !slices.ContainsFunc(s.values, func(value gjson.Result) bool { return !r.fits(value, key, wanted) })
}

func (r *reply) fits(value gjson.Result, key string, wanted gjson.Result) bool {
	numbers := value.Type == gjson.Number && wanted.Type == gjson.Number
	switch key {
	case "equals":
		return same(value, wanted)
	case "contains", "not_contains":
		found := value.Type == gjson.String && strings.Contains(value.Str, wanted.String()) ||
			value.IsArray() && slices.ContainsFunc(value.Array(), func(item gjson.Result) bool { return includes(item, wanted) })
		return (value.Type == gjson.String || value.IsArray()) && found == (key == "contains")
	case "matches":
		if value.Type == gjson.String {
			return r.pattern(wanted.Str).MatchString(value.Str)
		}
		return r.pattern(wanted.Str).MatchString(value.Raw)
	case "at_least":
		return numbers && value.Num >= wanted.Num
	case "at_most":
		return numbers && value.Num <= wanted.Num
	}
	r.err = fmt.Errorf("this inferdiff has no test of a value named %q", key)
	return false
}

// Capture returns the JSON of the first value that a query finds in a reply, or "". Of a regular expression, that is its first group, if it has one.
func Capture(s *history.Sample, from, query string) string {
	r := &reply{Sample: s, choice: s.Reply}
	if from == "matches" {
		_, text := r.text()
		if match := r.pattern(query).FindStringSubmatch(text); match != nil {
			return string(encode(match[min(1, len(match)-1)]))
		}
		return ""
	}
	_, documents := r.documents(from)
	for _, document := range documents {
		if selected, _ := r.selectIn(document, query); len(selected.values) > 0 {
			return selected.values[0].Raw
		}
	}
	return ""
}
