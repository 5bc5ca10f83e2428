package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
)

// Strings are matched so that the words inside them are not.
var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// QuoteNonFinite makes JSON of a config.json in which Python has written Infinity or NaN, as for Mamba's time steps.
func QuoteNonFinite(config []byte) []byte {
	return stringOrNonFinite.ReplaceAllFunc(config, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte(`"` + string(match) + `"`)
	})
}

// ParseJSON is json.Unmarshal for a file that people edit: a syntax error has its line.
func ParseJSON(text []byte, into any) error {
	err := json.Unmarshal(text, into)
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		before := text[:min(max(0, int(syntax.Offset)-1), len(text))]
		return fmt.Errorf("line %d: %w", bytes.Count(before, []byte("\n"))+1, err)
	}
	return err
}
