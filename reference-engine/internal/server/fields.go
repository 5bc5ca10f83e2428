package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

const maxRequestBytes = 16 << 20

// fields reads a request body one field at a time, and keeps the first problem in err.
//
// Decoding into a struct would match names whatever their case, read a null in a list as token 0,
// and word its errors in Go's types. Here a name may be a dotted path, and null means absent.
type fields struct {
	body   []byte
	values map[string]json.RawMessage
	err    error
}

func readFields(w http.ResponseWriter, r *http.Request) (*fields, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, failure(http.StatusRequestEntityTooLarge, "request_too_large",
			"the body is over the request size limit of %d MiB", maxRequestBytes>>20)
	}
	if err != nil {
		return nil, failure(http.StatusBadRequest, "invalid_json", "cannot read the body: %v", err)
	}
	return parseFields(body)
}

func parseFields(body []byte) (*fields, error) {
	if !utf8.Valid(body) {
		return nil, failure(http.StatusBadRequest, "invalid_json", "the body is not valid UTF-8")
	}
	f := &fields{body: body}
	err := json.Unmarshal(body, &f.values)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, failure(http.StatusBadRequest, "invalid_json", "the body is not JSON: %v, at byte %d", syntax, syntax.Offset)
	}
	if err != nil || f.values == nil {
		return nil, failure(http.StatusBadRequest, "invalid_json", "the body must be a JSON object")
	}
	return f, nil
}

func (f *fields) get(name string) gjson.Result {
	outer, inner, nested := strings.Cut(name, ".")
	value := gjson.ParseBytes(f.values[outer])
	if !nested || value.Type == gjson.Null {
		return value
	}
	if !value.IsObject() {
		f.reject(outer, "an object", value)
	}
	return value.Get(inner)
}

func (f *fields) has(name string) bool {
	return f.get(name).Type != gjson.Null
}

func (f *fields) fail(problem *apiError) {
	if f.err == nil {
		f.err = problem
	}
}

func (f *fields) reject(name, expected string, value gjson.Result) {
	if value.Type == gjson.Null && value.Raw == "" {
		f.fail(badField(name, "missing_parameter", "%s is required, and must be %s", name, expected))
		return
	}
	const shown = 60
	given := fmt.Sprintf("%.*s", shown, value.Raw)
	if len(given) < len(value.Raw) {
		given += "..."
	}
	f.fail(badField(name, "invalid_value", "%s must be %s, not %s", name, expected, printable.Line(given)))
}

func (f *fields) boolean(name string) bool {
	value := f.get(name)
	if value.Type != gjson.Null && !value.IsBool() {
		f.reject(name, "true or false", value)
	}
	return value.Type == gjson.True
}

// text reads a string that must be present.
func (f *fields) text(name string) string {
	value := f.get(name)
	if value.Type != gjson.String {
		f.reject(name, "a string", value)
	}
	return value.Str
}

func (f *fields) number(name string, fallback, lowest, highest float64) float64 {
	value := f.get(name)
	if value.Type == gjson.Null {
		return fallback
	}
	if value.Type != gjson.Number || value.Num < lowest || value.Num > highest {
		f.reject(name, fmt.Sprintf("a number from %g to %g", lowest, highest), value)
		return fallback
	}
	return value.Num
}

func (f *fields) integer(name string, fallback, lowest, highest int) int {
	value := f.get(name)
	if value.Type == gjson.Null {
		return fallback
	}
	whole, ok := wholeNumber(value)
	if !ok || whole < int64(lowest) || whole > int64(highest) {
		expected := fmt.Sprintf("an integer from %d to %d", lowest, highest)
		if highest == math.MaxInt {
			expected = fmt.Sprintf("an integer of at least %d", lowest)
		}
		f.reject(name, expected, value)
		return fallback
	}
	return int(whole)
}

// tokens reads a list of ids, which need not be a field of its own.
func (f *fields) tokens(name string, list gjson.Result, vocabSize int) []int32 {
	if !list.IsArray() {
		f.reject(name, "a list of token ids", list)
		return nil
	}
	var ids []int32
	for _, item := range list.ForEach {
		id, ok := wholeNumber(item)
		if !ok || id < 0 || id >= int64(vocabSize) {
			f.reject(fmt.Sprintf("%s[%d]", name, len(ids)), fmt.Sprintf("a token id from 0 to %d", vocabSize-1), item)
			return nil
		}
		ids = append(ids, int32(id))
	}
	return ids
}

// wholeNumber also takes 30.0 and 1e3, as JSON has only one kind of number.
func wholeNumber(value gjson.Result) (int64, bool) {
	if value.Type != gjson.Number {
		return 0, false
	}
	if whole, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
		return whole, true
	}
	return int64(value.Num), value.Num == math.Trunc(value.Num) && math.Abs(value.Num) < 1<<53
}
