package scenarios

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// field is one member of a request body, kept as JSON so that its own keys stay in order.
type field struct {
	key   string
	value []byte
}

// requestKinds are the fields that the oracles read. A server might ignore a mistyped value, and the
// check would then test something else, so these are checked. Any other field is passed on unseen.
var requestKinds = map[string]strictyaml.Kind{
	"messages":              strictyaml.List,
	"tools":                 strictyaml.List,
	"temperature":           strictyaml.Number,
	"top_p":                 strictyaml.Number,
	"max_tokens":            strictyaml.Number,
	"max_completion_tokens": strictyaml.Number,
	"top_logprobs":          strictyaml.Number,
	"seed":                  strictyaml.Number,
	"stream":                strictyaml.Bool,
	"logprobs":              strictyaml.Bool,
}

// stepKeys are no server's fields. In a request, they are a step's keys that were indented too far.
var stepKeys = []string{"again", "answer", "calls", "chance", "concurrent", "cut", "each", "from_reply", "hang_up", "invalid", "optional", "pad", "repeat", "sentinel"}

var decimalComma = regexp.MustCompile(`^-?\d+,\d+$`)

func decodeRequest(request *strictyaml.Node) ([]field, error) {
	if request == nil {
		return nil, nil
	}
	if err := request.Expect(strictyaml.Mapping, "request"); err != nil {
		return nil, err
	}
	var fields []field
	for _, pair := range request.Pairs {
		key := pair.Key.Value
		switch {
		case pair.Value.Plain && decimalComma.MatchString(pair.Value.Value):
			return nil, pair.Value.Errorf("write a number with a decimal point and no comma, or quote it if it is text")
		case pair.Key.Plain && (slices.Contains(stepKeys, key) || key == "expect" && isAssertions(pair.Value)):
			return nil, pair.Key.Errorf("%q belongs to the step, so indent it like \"request\"; quote it if it is meant for the server", key)
		}
		if kind, known := requestKinds[key]; known && pair.Value.Kind != strictyaml.Null && (key != "seed" || pair.Value.Value != drawnSeed) {
			if err := pair.Value.Expect(kind, key); err != nil {
				return nil, err
			}
		}
		fields = append(fields, field{key, pair.Value.JSON()})
	}
	if messages := request.Get("messages"); messages != nil {
		return fields, checkMessages(messages)
	}
	return fields, nil
}

// isAssertions tells a step's "expect" from a server's field of that name, which older files may send.
func isAssertions(node *strictyaml.Node) bool {
	_, err := decodeAssertions("expect", node)
	return err == nil
}

func checkMessages(messages *strictyaml.Node) error {
	if err := expectItems(messages, "messages"); err != nil {
		return err
	}
	for _, message := range messages.Items {
		if err := message.Expect(strictyaml.Mapping, "a message"); err != nil {
			return err
		}
		if message.Get("role") == nil {
			return message.Errorf(`a message needs "role"`)
		}
		if content := message.Get("content"); content != nil && content.Kind != strictyaml.List && content.Kind != strictyaml.Null {
			if err := content.Expect(strictyaml.Text, "content"); err != nil {
				return err
			}
		}
		// {content: Hello, world} is a message with the content "Hello" and an empty key "world".
		for i, pair := range message.Pairs {
			if i > 0 && message.Pairs[i-1].Key.Value == "content" && message.Pairs[i-1].Value.Plain && pair.Value.Omitted() {
				return pair.Key.Errorf("%.40q is read as a key with no value; quote content that holds a comma", pair.Key.Value)
			}
		}
	}
	return nil
}

// overlay returns base with the values of over, and over's new fields at the end.
func overlay(base, over []field) []field {
	fields := slices.Clone(base)
	if len(base) == 0 || len(over) == 0 {
		return append(fields, over...)
	}
	places := make(map[string]int, len(base))
	for i, f := range base {
		places[f.key] = i
	}
	for _, f := range over {
		if i, present := places[f.key]; present {
			fields[i] = f
		} else {
			fields = append(fields, f)
		}
	}
	return fields
}

func encodeObject(fields []field) []byte {
	members := make([][]byte, len(fields))
	for i, f := range fields {
		members[i] = slices.Concat(strictyaml.QuoteJSON(f.key), []byte(":"), f.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}
