package scenarios

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// Expect is the check that a step with assertions implies.
const Expect = "expect"

// assertion is the JSON of a mapping with one key. It is spelled as a file may spell it, but in only one of the ways.
type assertion []byte

func newAssertion(key string, value []byte) assertion { return encodeObject([]field{{key, value}}) }

func encodeList[T ~[]byte](items []T) []byte {
	all := make([][]byte, len(items))
	for i, item := range items {
		all[i] = item
	}
	return slices.Concat([]byte("["), bytes.Join(all, []byte(",")), []byte("]"))
}

// reader checks the value of a key, and returns its JSON.
type reader func(key string, value *strictyaml.Node) ([]byte, error)

// assertionKind is a key of "expect", or of a test under a JSON path.
type assertionKind struct {
	read reader
	// several says that a list stands for an assertion about each of its items.
	several     bool
	description string
}

func assertionKinds() map[string]assertionKind {
	return map[string]assertionKind{
		"contains":      {readText, true, "Text that the content holds."},
		"not_contains":  {readText, true, "Text that the content does not hold."},
		"equals":        {readWholeText, false, "The whole content, less the space around it."},
		"matches":       {readPattern, true, "A regular expression (RE2) that is found in the content."},
		"json":          {readPaths, false, "JSON paths into the content, each with a value or with tests."},
		"body":          {readPaths, false, "JSON paths into the reply's body. A stream is put together first."},
		"arguments":     {readPaths, false, "JSON paths into the arguments of some call."},
		"status":        {readStatus, false, "The HTTP status, or a class such as 4xx."},
		"error":         {readTruth, false, "Whether the server reports an error."},
		"finish_reason": {readText, false, "Why the reply ended."},
		"call":          {readCall, true, "A call that is made: a name, or a name and some arguments. false expects none."},
		"only_calls":    {readCalls, false, "There is a call, and each fits one of these."},
		"any_of":        {readAlternatives, false, "Assertions, of which one must hold."},
		"not":           {readGroup, false, "Assertions that must not all hold."},
	}
}

func valueTests() map[string]assertionKind {
	return map[string]assertionKind{
		"equals":       {readValue, false, "The whole value."},
		"contains":     {readPart, false, "A part of the text, or an item of the list."},
		"not_contains": {readPart, false, "What is no part of the text, and no item of the list."},
		"matches":      {readPattern, false, "A regular expression (RE2) that is found in the value."},
		"at_least":     {readNumber, false, "The lowest that the number may be."},
		"at_most":      {readNumber, false, "The highest that the number may be."},
		"count":        {readCount, false, "The length of the list, or how many values the path selects."},
		"exists":       {readTruth, false, "Whether the path selects anything."},
	}
}

// decodeAssertions reads a mapping of assertions, or a list of such mappings. All must hold.
func decodeAssertions(what string, node *strictyaml.Node) (all []assertion, _ error) {
	kinds := assertionKinds()
	if node.Kind == strictyaml.List && len(node.Items) == 0 {
		return nil, node.Errorf("%s is empty", what)
	}
	for _, group := range itemsOf(node) {
		if err := expectKeys(group, what, kinds); err != nil {
			return nil, err
		}
		for _, pair := range group.Pairs {
			key, values := pair.Key.Value, []*strictyaml.Node{pair.Value}
			if kinds[key].several {
				values = itemsOf(pair.Value)
			}
			if len(values) == 0 {
				return nil, pair.Value.Errorf("%s is empty", key)
			}
			for _, value := range values {
				encoded, err := kinds[key].read(key, value)
				if err != nil {
					return nil, err
				}
				all = append(all, newAssertion(key, encoded))
			}
		}
	}
	return all, nil
}

func itemsOf(node *strictyaml.Node) []*strictyaml.Node {
	if node.Kind == strictyaml.List {
		return node.Items
	}
	return []*strictyaml.Node{node}
}

func expectKeys(node *strictyaml.Node, what string, kinds map[string]assertionKind) error {
	if node.Kind == strictyaml.Null || node.Kind == strictyaml.Mapping && len(node.Pairs) == 0 {
		return node.Errorf("%s is empty", what)
	}
	return node.OnlyKeys(what, slices.Sorted(maps.Keys(kinds))...)
}

func readWholeText(key string, node *strictyaml.Node) ([]byte, error) {
	text, err := node.Word(key)
	return strictyaml.QuoteJSON(asText(text)), err
}

func readText(key string, node *strictyaml.Node) ([]byte, error) {
	if node.Kind == strictyaml.Null || node.Kind == strictyaml.Text && node.Value == "" {
		return nil, node.Errorf("%s is empty", key)
	}
	return readWholeText(key, node)
}

func readPattern(key string, node *strictyaml.Node) ([]byte, error) {
	text, err := readText(key, node)
	if err != nil {
		return nil, err
	}
	if _, err := regexp.Compile(gjson.ParseBytes(text).Str); err != nil {
		return nil, node.Errorf("%s is no regular expression of RE2: %s", key, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return inPattern(text), nil
}

func readValue(key string, node *strictyaml.Node) ([]byte, error) {
	if node.Omitted() {
		return nil, node.Errorf("%s has no value; write null if that is meant", key)
	}
	return node.JSON(), nil
}

func readPart(key string, node *strictyaml.Node) ([]byte, error) {
	if node.Kind == strictyaml.Text && node.Value == "" {
		return nil, node.Errorf("%s is empty", key)
	}
	return readValue(key, node)
}

func readTruth(key string, node *strictyaml.Node) ([]byte, error) {
	return node.JSON(), node.Expect(strictyaml.Bool, key)
}

func readNumber(key string, node *strictyaml.Node) ([]byte, error) {
	if isLateValue(node) {
		return node.JSON(), nil
	}
	return node.JSON(), node.Expect(strictyaml.Number, key)
}

func readCount(key string, node *strictyaml.Node) ([]byte, error) {
	if isLateValue(node) {
		return node.JSON(), nil
	}
	_, err := node.Int(key, 0, 1e9)
	return node.JSON(), err
}

var statusPattern = regexp.MustCompile(`^[2-5](\d\d|xx)$`)

func readStatus(_ string, node *strictyaml.Node) ([]byte, error) {
	if !statusPattern.MatchString(node.Value) {
		return nil, node.Errorf("status is one number from 200 to 599, or a class such as 4xx; any_of takes several")
	}
	return node.JSON(), nil
}

func checkPath(path *strictyaml.Node) error {
	if !strings.HasPrefix(path.Value, "$") {
		return path.Errorf("a JSON path begins with $, as in $.city or '$.items[0]'")
	}
	if lateVariable.MatchString(path.Value) {
		return path.Errorf("a JSON path cannot hold a value from a reply")
	}
	if _, err := jsonpath.Parse(path.Value); err != nil {
		return path.Errorf("this is no JSON path of RFC 9535: %s", strings.TrimPrefix(err.Error(), "jsonpath: "))
	}
	return nil
}

// readPaths takes a mapping under a path for tests, and any other value for what the path must equal.
func readPaths(key string, node *strictyaml.Node) ([]byte, error) {
	if len(node.Pairs) == 0 {
		return nil, node.Errorf("%s needs JSON paths and their values, as in {$.city: Oslo}", key)
	}
	var paths []field
	for _, pair := range node.Pairs {
		if err := checkPath(pair.Key); err != nil {
			return nil, err
		}
		tests, err := readTests(pair.Key.Value, pair.Value)
		if err != nil {
			return nil, err
		}
		paths = append(paths, field{pair.Key.Value, encodeObject(tests)})
	}
	return encodeObject(paths), nil
}

func readTests(path string, node *strictyaml.Node) (tests []field, _ error) {
	if node.Kind != strictyaml.Mapping {
		value, err := readValue(path, node)
		return []field{{"equals", value}}, err
	}
	kinds := valueTests()
	if err := expectKeys(node, `a path's tests (an object goes under "equals")`, kinds); err != nil {
		return nil, err
	}
	for _, test := range node.Pairs {
		value, err := kinds[test.Key.Value].read(test.Key.Value, test.Value)
		if err != nil {
			return nil, err
		}
		tests = append(tests, field{test.Key.Value, value})
	}
	return tests, nil
}

type callFields struct {
	Name      string           `json:"name"`
	Arguments *strictyaml.Node `json:"arguments"`
}

// readCall gives true, false, or a mapping with a name and perhaps arguments.
func readCall(key string, node *strictyaml.Node) ([]byte, error) {
	if node.Kind == strictyaml.Bool {
		return node.JSON(), nil
	}
	if node.Kind != strictyaml.Mapping {
		name, err := readText(key, node)
		return encodeObject([]field{{"name", name}}), err
	}
	var f callFields
	if err := node.Decode("a call", &f); err != nil {
		return nil, err
	}
	if f.Name == "" {
		return nil, node.Errorf(`a call needs "name"`)
	}
	call := []field{{"name", strictyaml.QuoteJSON(asText(f.Name))}}
	if f.Arguments == nil {
		return encodeObject(call), nil
	}
	return encodeObject(append(call, field{"arguments", f.Arguments.JSON()})), f.Arguments.Expect(strictyaml.Mapping, "arguments")
}

func readEach(key string, list *strictyaml.Node, read reader) ([]byte, error) {
	if err := expectItems(list, key); err != nil {
		return nil, err
	}
	var all [][]byte
	for _, item := range list.Items {
		encoded, err := read("an item of "+key, item)
		if err != nil {
			return nil, err
		}
		all = append(all, encoded)
	}
	return encodeList(all), nil
}

func readCalls(key string, list *strictyaml.Node) ([]byte, error) {
	return readEach(key, list, readCall)
}

func readAlternatives(key string, list *strictyaml.Node) ([]byte, error) {
	return readEach(key, list, readGroup)
}

func readGroup(key string, node *strictyaml.Node) ([]byte, error) {
	all, err := decodeAssertions(key, node)
	return encodeList(all), err
}

// SpeaksOfErrors reports whether a list of assertions allows for a request that gets no 2xx, so that an error is theirs to judge.
func SpeaksOfErrors(assertions []byte) bool {
	return speakOfErrors(gjson.ParseBytes(assertions), false)
}

func speakOfErrors(assertions gjson.Result, negated bool) (speak bool) {
	for _, one := range assertions.Array() {
		for key, value := range one.ForEach {
			switch key.Str {
			case "status":
				speak = speak || negated || !strings.HasPrefix(value.String(), "2")
			case "error":
				speak = speak || value.Bool() != negated
			case "not":
				speak = speak || speakOfErrors(value, !negated)
			case "any_of":
				speak = speak || speakOfErrors(value.Get("@flatten"), negated)
			}
		}
	}
	return speak
}

// Asserts reports whether any of the case's steps has assertions.
func (c Case) Asserts() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return len(s.assertions()) > 0 })
}

// assertions has those that the step writes, that of "invalid", and those without which a later step could not be made.
func (s step) assertions() []assertion {
	all := slices.Concat(s.expect, s.owed)
	if s.mustErr {
		all = slices.Insert(all, 0, newAssertion("error", []byte("true")))
	}
	return all
}
