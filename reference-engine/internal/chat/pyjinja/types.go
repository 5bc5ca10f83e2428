package pyjinja

import (
	"cmp"
	"slices"
	"strings"
)

// Value is anything that a template can see: None, a bool, an int64, a float64, a string, a *List, a *Dict, or one of
// the types below that only a template makes. nil is Jinja's undefined.
type Value = any

// None is Python's.
var None Value = none{}

type none struct{}

// List is a list, or another of Python's types that holds items in order.
type List struct {
	Items []Value
	kind  string // "" for a list that the template was given
}

// Dict is a mapping that keeps its keys in order. The zero value is empty.
type Dict struct {
	Keys []string
	Data map[string]Value
	kind string // "" or "namespace"
}

// Has reports whether a key is present.
func (d *Dict) Has(key string) bool {
	_, ok := d.Data[key]
	return ok
}

// Set adds a key at the end, or changes its value.
func (d *Dict) Set(key string, value Value) {
	if d.Data == nil {
		d.Data = map[string]Value{}
	}
	if !d.Has(key) {
		d.Keys = append(d.Keys, key)
	}
	d.Data[key] = value
}

type function func(arguments) Value

// generator is what select, map and the like return: it is always true, has no length, and can be read once.
type generator struct{ items []Value }

// loop is the variable of that name.
type loop struct {
	items []Value
	index int
}

func is[T any](value Value) bool {
	_, ok := value.(T)
	return ok
}

// typeOf returns the name of a value's Python type.
func typeOf(value Value) string {
	switch value := value.(type) {
	case nil:
		return "undefined"
	case none:
		return "none"
	case bool:
		return "bool"
	case int64:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case markup:
		return "markup"
	case *List:
		return cmp.Or(value.kind, "list")
	case *Dict:
		return cmp.Or(value.kind, "dict")
	case *generator:
		return "generator"
	case loop:
		return "loop"
	}
	return "function"
}

// Truthy is Python's bool().
func Truthy(value Value) bool {
	switch value := value.(type) {
	case *List:
		return len(value.Items) > 0
	case *Dict:
		return len(value.Keys) > 0 || value.kind != ""
	case nil, none, bool, int64, float64, string, markup:
		return !slices.Contains([]Value{nil, None, false, int64(0), 0.0, "", markup("")}, value)
	}
	return true
}

var htmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;")

// markup is what the filters safe and escape return. In Python it is a string that HTML-escapes
// any other that is added to it. Here it can be printed and added to, and all else is refused.
type markup string

func (r *runtime) newMarkup(text string) Value { return markup(r.str(r.newString(text))) }

// escaped returns a value's text as it goes into markup.
func (r *runtime) escaped(value Value) string {
	if is[markup](value) {
		return r.str(value)
	}
	return htmlEscaper.Replace(r.str(value))
}

func (r *runtime) refuseMarkup(operation string, values ...Value) {
	if slices.ContainsFunc(values, is[markup]) {
		r.fail("unsupported use of %.40q on text from the filter safe or escape", operation)
	}
}
