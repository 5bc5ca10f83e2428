package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/printable"
)

// FieldError blames one field of a request.
type FieldError struct {
	Field, Code, Message string
}

func (e *FieldError) Error() string { return e.Message }

// Field is a value in a request, which knows its path. Null means absent. A request keeps only its first problem.
type Field struct {
	Value   gjson.Result
	path    string
	problem *error
}

// Read takes a valid JSON object.
func Read(body string) Field { return Field{Value: gjson.Parse(body), problem: new(error)} }

// Err returns the first problem that was found in the request.
func (f Field) Err() error { return *f.problem }

// With returns another value that stands in this one's place.
func (f Field) With(raw string) Field { return Field{gjson.Parse(raw), f.path, f.problem} }

// Present reports whether there is a value.
func (f Field) Present() bool { return f.Value.Type != gjson.Null }

// JSON returns the value as it was written, or nil.
func (f Field) JSON() json.RawMessage {
	if !f.Present() {
		return nil
	}
	return json.RawMessage(f.Value.Raw)
}

// Get returns a member of an object.
func (f Field) Get(name string) Field {
	if f.Present() && !f.Value.IsObject() {
		f.Reject("an object")
	}
	return Field{f.Value.Get(name), strings.TrimPrefix(f.path+"."+name, "."), f.problem}
}

// List returns the items of a list, which may be absent.
func (f Field) List() (items []Field) {
	if f.Present() && !f.Value.IsArray() {
		f.Reject("a list")
		return nil
	}
	for i, item := range f.Value.Array() {
		items = append(items, Field{item, fmt.Sprintf("%s[%d]", f.path, i), f.problem})
	}
	return items
}

// IsText reports whether the value is a string.
func (f Field) IsText() bool { return f.Value.Type == gjson.String }

// Text reads a string that must be present.
func (f Field) Text() string {
	if !f.IsText() {
		f.Reject("a string")
	}
	return f.Value.Str
}

// TextOr reads a string that may be absent.
func (f Field) TextOr(fallback string) string {
	if !f.Present() {
		return fallback
	}
	return f.Text()
}

// FlagOr reads a boolean that may be absent.
func (f Field) FlagOr(fallback bool) bool {
	if !f.Present() {
		return fallback
	}
	if !f.Value.IsBool() {
		f.Reject("true or false")
	}
	return f.Value.Bool()
}

// OneOf reads a string that must be among those that the engine supports.
func (f Field) OneOf(supported ...string) string {
	if !slices.Contains(supported, f.Value.Str) {
		f.Reject("one of those that the engine supports (" + strings.Join(supported, ", ") + ")")
	}
	return f.Value.Str
}

// Texts reads a string, or a list of parts that have one of the types and a text.
func (f Field) Texts(types ...string) (texts []string) {
	if f.IsText() {
		return []string{f.Value.Str}
	}
	if !f.Value.IsArray() {
		f.Reject("a string or a list")
	}
	for _, part := range f.List() {
		part.Get("type").OneOf(types...)
		texts = append(texts, part.Get("text").Text())
	}
	return texts
}

// Reject says what the value should have been.
func (f Field) Reject(expected string) {
	if f.Value.Raw == "" {
		f.Fail("missing_parameter", "%s is required, and must be %s", f.path, expected)
		return
	}
	f.Fail("invalid_value", "%s must be %s, not %s", f.path, expected, printable.Line(fmt.Sprintf("%.60s", f.Value.Raw)))
}

// Unsupported refuses any value but the neutral ones, which are given as compact JSON.
func (f Field) Unsupported(neutral ...string) {
	if f.Present() && !slices.Contains(neutral, f.Value.Get("@ugly").Raw) {
		f.Fail("unsupported_parameter", "the engine does not support %s: leave it out", f.path)
	}
}

// Fail blames the field.
func (f Field) Fail(code, format string, args ...any) {
	*f.problem = cmp.Or[error](*f.problem, &FieldError{f.path, code, fmt.Sprintf(format, args...)})
}
