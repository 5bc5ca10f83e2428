package scripting

import (
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/history"
	"github.com/inferdiff/inferdiff/internal/text/jsontree"
)

// alike returns the other values that the template writes as it does those of some calls, whether or not they fit a schema.
func (t *template) alike(ctx context.Context, calls []history.Call) (readings []history.Reading, failure error) {
	for i, call := range calls {
		for _, place := range jsontree.Places(call.Arguments) {
			written := func(value string) string {
				changed := history.Call{Name: call.Name, Arguments: jsontree.With(call.Arguments, place.Path, value)}
				text, _, err := t.write(ctx, history.Turn{Calls: []history.Call{changed}})
				if _, lacks := errors.AsType[*Lack](err); err != nil && !lacks {
					failure = err
				}
				return text
			}
			for _, value := range twinsOf(place.Value, written) {
				readings = append(readings, history.Reading{Call: i, Path: place.Path, Value: value})
			}
		}
	}
	return readings, failure
}

// scalars are the words that templates write, and parsers read, for values of other types.
var scalars = map[string]string{"true": "true", "false": "false", "null": "null", "none": "null"}

// twinsOf takes what writes the call with any JSON in the value's place.
func twinsOf(value gjson.Result, written func(string) string) (twins []string) {
	trimmed := strings.TrimSpace(value.Str)
	var candidates []string
	switch {
	case value.Type == gjson.Null, value.Raw == `""`, value.Raw == "[]", value.Raw == "{}":
		candidates = []string{"", "null", `""`, "[]", "{}"}
	case trimmed != value.Str:
		candidates = []string{jsontree.Quote(trimmed)}
	}
	for _, candidate := range candidates {
		if candidate != value.Raw && written(candidate) == written(value.Raw) {
			twins = append(twins, candidate)
		}
	}
	if value.Type != gjson.String {
		if text, erased := asText(value.Raw, written); erased {
			twins = append(twins, jsontree.Quote(text))
		}
		return twins
	}
	// A model need not space its JSON as the template does, so any spelling of the other value counts.
	if scalar, known := scalars[strings.ToLower(trimmed)]; known {
		trimmed = scalar
	}
	if gjson.Valid(trimmed) && trimmed[0] != '"' {
		if _, erased := asText(trimmed, written); erased {
			twins = append(twins, trimmed)
		}
	}
	return twins
}

// asText returns the string that is written as a value of another type is, if there is one.
func asText(value string, written func(string) string) (text string, erased bool) {
	whole := written(value)
	before, after, _ := strings.Cut(written(jsontree.Quote(valueMark)), valueMark)
	text, begins := strings.CutPrefix(whole, before)
	text, ends := strings.CutSuffix(text, after)
	return text, whole != "" && begins && ends && written(jsontree.Quote(text)) == whole
}
