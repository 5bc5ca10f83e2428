package scenarios

import (
	"bytes"
	"maps"
	"slices"
	"strings"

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
