package replies

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// CutJSON is what a text that max_tokens cut short has written of a JSON value.
type CutJSON struct {
	// Keys are those of all its objects.
	Keys  []string
	value any
	// open is the path to the cut. The values along it are unfinished.
	open []string
}

// ReadCutJSON reads a text as far as it is JSON.
func ReadCutJSON(text string) *CutJSON {
	// A number at the cut may have been about to go on.
	tokens := json.NewDecoder(strings.NewReader(strings.TrimRight(text, "0123456789")))
	tokens.UseNumber()
	cut := new(CutJSON)
	cut.value, _ = cut.read(tokens)
	return cut
}

func (c *CutJSON) read(tokens *json.Decoder) (value any, whole bool) {
	const deepest = 100
	token, err := tokens.Token()
	if err != nil || len(c.open) > deepest {
		return nil, false
	}
	object, list := map[string]any{}, []any{}
	for whole = true; whole && (token == json.Delim('{') || token == json.Delim('[')); {
		name := strconv.Itoa(len(list))
		if !tokens.More() {
			_, err = tokens.Token()
			whole = err == nil
			break
		}
		if token == json.Delim('{') {
			key, _ := tokens.Token()
			if name, whole = key.(string); !whole {
				break
			}
			c.Keys = append(c.Keys, name)
		}
		c.open = append(c.open, name)
		if value, whole = c.read(tokens); whole {
			c.open = c.open[:len(c.open)-1]
		}
		object[name], list = value, append(list, value)
	}
	switch token {
	case json.Delim('{'):
		return object, whole
	case json.Delim('['):
		return list, whole
	}
	return token, true
}

// MismatchSoFar is Mismatch for what no ending can mend.
func (compiled Schemas) MismatchSoFar(schema string, cut *CutJSON) string {
	// What is yet to come may turn a condition.
	if compiled.compile(schema) == nil || strings.Contains(schema, `"if"`) {
		return ""
	}
	failure, broken := errors.AsType[*jsonschema.ValidationError](compiled[schema].Validate(cut.value))
	if !broken {
		return ""
	}
	if breaches := cut.lasting(failure); len(breaches) > 0 {
		return slices.Min(breaches)
	}
	return ""
}

func (c *CutJSON) lasting(failure *jsonschema.ValidationError) (breaches []string) {
	at := failure.InstanceLocation
	unfinished := len(at) <= len(c.open) && slices.Equal(at, c.open[:len(at)])
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range failure.Causes {
			breaches = append(breaches, c.lasting(cause)...)
		}
		return breaches
	case *kind.AdditionalProperties, *kind.MaxItems:
		unfinished = false
	}
	if unfinished {
		return nil
	}
	return []string{failure.Error()}
}
