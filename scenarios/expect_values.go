package scenarios

import (
	"regexp"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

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
