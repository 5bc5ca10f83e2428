package pyjinja

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"
)

func isOneOf(value Value, types ...string) bool {
	return slices.Contains(types, typeOf(value))
}

func isInteger(value Value) bool { return is[int64](value) || is[bool](value) }

func isNumber(value Value) bool { return isInteger(value) || is[float64](value) }

// text, integer and float insist on a type. Python counts a bool as an integer.
func (r *runtime) text(value Value) string {
	text, ok := value.(string)
	if !ok {
		r.fail("expected a string, found a value of type %s", typeOf(value))
	}
	return text
}

func (r *runtime) integer(value Value) int64 {
	if value == true {
		return 1
	}
	integer, ok := value.(int64)
	if !ok && value != false {
		r.fail("expected an integer, found a value of type %s", typeOf(value))
	}
	return integer
}

func (r *runtime) float(value Value) float64 {
	if float, ok := value.(float64); ok {
		return float
	}
	return float64(r.integer(value))
}

// integerOr reads an optional argument.
func (r *runtime) integerOr(value Value, fallback int64) int64 {
	if value == None {
		return fallback
	}
	return r.integer(value)
}

func isIterable(value Value) bool {
	return is[*List](value) || isOneOf(value, "str", "dict", "undefined", "generator")
}

// iterate returns what a for loop would see. The caller must not change the slice.
func (r *runtime) iterate(value Value) []Value {
	switch {
	case !isIterable(value):
		r.fail("cannot iterate over a value of type %s", typeOf(value))
	case is[*List](value):
		return value.(*List).Items
	case is[*Dict](value):
		return r.strings(value.(*Dict).Keys).Items
	case is[string](value) && r.listFits(utf8.RuneCountInString(value.(string))):
		return r.strings(strings.Split(value.(string), "")).Items
	case is[*generator](value):
		source := value.(*generator)
		defer func() { source.items = nil }()
		return source.items
	}
	return nil
}

func (r *runtime) strings(texts []string) *List {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = text
	}
	return r.newList("list", items...)
}

func (r *runtime) length(value Value) int {
	switch {
	case is[string](value):
		return utf8.RuneCountInString(value.(string))
	case isOneOf(value, "generator") || !isIterable(value):
		r.fail("a value of type %s has no length", typeOf(value))
		return 0
	}
	return len(r.iterate(value))
}

// attribute is object.name, where a method comes before a key of the same name.
func (r *runtime) attribute(object Value, name string) Value {
	if object == nil {
		return r.fail("cannot look up %.80q in an undefined value", name)
	}
	r.refuseMarkup(name, object)
	if method, ok := r.method(object, name); ok {
		return method
	}
	switch object := object.(type) {
	case *Dict:
		return object.Data[name]
	case loop:
		return r.loopAttribute(object, name)
	}
	return nil
}

func (r *runtime) loopAttribute(l loop, name string) Value {
	index, length := int64(l.index), int64(len(l.items))
	switch {
	case name == "previtem" && index > 0:
		return l.items[index-1]
	case name == "nextitem" && index+1 < length:
		return l.items[index+1]
	case slices.Contains([]string{"cycle", "changed", "depth", "depth0"}, name):
		return r.fail("unsupported loop.%s", name)
	}
	return map[string]Value{
		"first": index == 0, "index0": index, "index": index + 1, "length": length,
		"last": index+1 == length, "revindex0": length - index - 1, "revindex": length - index,
	}[name]
}

// element is object[key], where a key comes before a method.
func (r *runtime) element(object, key Value) Value {
	r.refuseMarkup("[]", object, key)
	switch {
	case is[string](key) && is[*Dict](object) && object.(*Dict).Has(key.(string)):
		return object.(*Dict).Data[key.(string)]
	case is[string](key):
		return r.attribute(object, key.(string))
	case object == nil:
		return r.fail("cannot index an undefined value")
	case !isInteger(key):
	case is[string](object):
		characters := []rune(object.(string))
		if index, ok := position(r.integer(key), len(characters)); ok {
			return string(characters[index])
		}
	case isOneOf(object, "list", "tuple", "range"):
		if index, ok := position(r.integer(key), len(object.(*List).Items)); ok {
			return object.(*List).Items[index]
		}
	}
	return nil
}

// position resolves an index that may count from the end.
func position(index int64, length int) (int, bool) {
	if index < 0 {
		index += int64(length)
	}
	return int(index), index >= 0 && index < int64(length)
}

func (r *runtime) slice(object, start, stop, step Value) Value {
	switch kind := typeOf(object); kind {
	case "str":
		return r.newString(string(sliceOf(r, []rune(object.(string)), start, stop, step)))
	case "list", "tuple", "range":
		return r.newList(kind, sliceOf(r, object.(*List).Items, start, stop, step)...)
	default:
		return r.fail("cannot slice a value of type %s", kind)
	}
}

func sliceOf[T any](r *runtime, items []T, start, stop, step Value) []T {
	length := int64(len(items))
	stride := min(max(r.integerOr(step, 1), -length-1), length+1)
	if stride == 0 {
		r.fail("the step of a slice is zero")
		return nil
	}
	first, end := int64(0), length
	if stride < 0 {
		first, end = length-1, -1
	}
	low, high := min(first, end), max(first, end)
	resolve := func(bound Value, fallback int64) int64 {
		index := r.integerOr(bound, fallback)
		if index < 0 && bound != None {
			index += length
		}
		return min(max(index, low), high)
	}
	var out []T
	for i, end := resolve(start, first), resolve(stop, end); (end-i)*stride > 0; i += stride {
		out = append(out, items[i])
	}
	return out
}

// descend counts a step into a nested value, and reports whether to go on.
func (r *runtime) descend(depth int) bool {
	if depth > maxValueDepth {
		r.fail("a value is nested beyond the limit of %d", maxValueDepth)
	}
	return r.step()
}

func (r *runtime) equal(a, b Value) bool { return r.equalAt(a, b, 0) }

func (r *runtime) equalAt(a, b Value, depth int) bool {
	r.refuseMarkup("==", a, b)
	equalInside := func(a, b Value) bool { return r.equalAt(a, b, depth+1) }
	switch {
	case !r.descend(depth):
		return false
	case isNumber(a) && isNumber(b):
		return r.compare(a, b) == 0
	case typeOf(a) != typeOf(b):
		return false
	case isOneOf(a, "dict_keys", "dict_values", "dict_items", "function", "generator", "loop"):
		r.fail("unsupported comparison of values of type %s", typeOf(a))
		return false
	case is[*List](a):
		return slices.EqualFunc(a.(*List).Items, b.(*List).Items, equalInside)
	case isOneOf(a, "dict"):
		left, right := a.(*Dict), b.(*Dict)
		return len(left.Keys) == len(right.Keys) && !slices.ContainsFunc(left.Keys, func(key string) bool {
			return !right.Has(key) || !equalInside(left.Data[key], right.Data[key])
		})
	}
	return a == b
}

// compare orders two numbers, strings, lists or tuples.
func (r *runtime) compare(a, b Value) int {
	switch {
	case isInteger(a) && isInteger(b):
		return cmp.Compare(r.integer(a), r.integer(b))
	case isNumber(a) && isNumber(b):
		return cmp.Compare(r.float(a), r.float(b))
	case is[string](a) && is[string](b):
		return cmp.Compare(a.(string), b.(string))
	case isOneOf(a, "list", "tuple") && typeOf(a) == typeOf(b):
		return slices.CompareFunc(a.(*List).Items, b.(*List).Items, func(a, b Value) int {
			if r.equal(a, b) || r.err != nil { // equal also bounds the depth
				return 0
			}
			return r.compare(a, b)
		})
	}
	r.fail("cannot order values of types %s and %s", typeOf(a), typeOf(b))
	return 0
}

func (r *runtime) contains(container, item Value) bool {
	switch {
	case is[string](container):
		return strings.Contains(container.(string), r.text(item))
	case isOneOf(container, "dict") && !isOneOf(item, "list", "dict", "markup"):
		return is[string](item) && container.(*Dict).Has(item.(string))
	case is[*Dict](container):
		r.fail("cannot look for a value of type %s in a %s", typeOf(item), typeOf(container))
		return false
	}
	return slices.ContainsFunc(r.iterate(container), func(other Value) bool { return r.equal(item, other) })
}
