package pyjinja

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// filter is "subject | name(arguments)".
func (r *runtime) filter(subject Value, given arguments) Value {
	if !slices.Contains([]string{"string", "safe", "escape", "e", "default", "d"}, given.callee) {
		r.refuseMarkup(given.callee, subject)
	}
	switch name := given.callee; name {
	case "tojson":
		return r.toJSON(subject, given)
	case "default", "d":
		values := r.take(given, "default_value? boolean?")
		switch {
		case subject != nil && (Truthy(subject) || !Truthy(values[1])):
			return subject
		case len(given.positional) == 0 && !given.named.Has("default_value"):
			return ""
		}
		return values[0]
	case "trim":
		return r.strip(r.str(subject), r.take(given, "chars?")[0], true, true)
	case "replace":
		values := r.take(given, "old new count?")
		return r.replace(r.str(subject), r.str(values[0]), r.str(values[1]), r.integerOr(values[2], -1))
	case "indent":
		values := r.take(given, "width? first? blank?")
		return r.indent(r.text(subject), values[0], Truthy(values[1]), Truthy(values[2]))
	case "format":
		r.take(arguments{callee: name, named: given.named}, "")
		return r.printf(r.str(subject), given.positional)
	case "int", "float":
		return r.toNumber(subject, name == "int", r.take(given, "default?")[0])
	case "map":
		return r.mapItems(subject, given)
	case "select", "reject", "selectattr", "rejectattr":
		return r.selectItems(subject, given)
	case "join":
		values := r.take(given, "d? attribute?")
		if values[0] == None {
			values[0] = ""
		}
		return r.join(r.iterate(subject), r.str(values[0]), func(item Value) string { return r.str(r.lookUp(item, values[1])) })
	case "sort", "dictsort", "unique", "min", "max":
		return r.orderItems(subject, given)
	}
	result := r.plainFilter(subject, given.callee)
	r.take(given, "")
	return result
}

// plainFilter applies a filter that takes no arguments.
func (r *runtime) plainFilter(subject Value, name string) Value {
	switch name {
	case "string":
		if is[markup](subject) {
			return subject
		}
		return r.str(subject)
	case "safe":
		return r.newMarkup(r.str(subject))
	case "escape", "e":
		return r.newMarkup(r.escaped(subject))
	case "lower", "upper", "capitalize":
		return r.newString(changeCase(name, r.str(subject)))
	case "title":
		inWord := func(c rune) bool { return !isSpace(c) && !strings.ContainsRune("-({[<", c) }
		return r.newString(capitalizeWords(r.str(subject), inWord, "upper"))
	case "length", "count":
		return int64(r.length(subject))
	case "list":
		return r.newList("list", r.iterate(subject)...)
	case "first":
		return r.element(&List{Items: r.iterate(subject)}, int64(0))
	case "last":
		return r.element(&List{Items: r.iterate(subject)}, int64(-1))
	case "reverse":
		if is[string](subject) {
			return r.newString(reverse(subject.(string)))
		}
		items := slices.Clone(r.iterate(subject))
		slices.Reverse(items)
		if isOneOf(subject, "generator") {
			return r.newList("list", items...)
		}
		return r.newGenerator(items)
	case "items":
		if subject == nil {
			return r.newGenerator(nil)
		}
		return r.newGenerator(r.pairs(subject))
	case "abs":
		if is[float64](subject) {
			return math.Abs(subject.(float64))
		}
		return r.arithmetic("*", subject, int64(r.compare(subject, int64(0))))
	case "sum":
		var total int64
		for _, item := range r.iterate(subject) {
			total = r.integer(r.integerArithmetic("+", total, r.integer(item)))
		}
		return total
	}
	return r.fail("unsupported filter %.40q", name)
}

// indentation reads a number of spaces, or the text to indent with.
func (r *runtime) indentation(width Value) string {
	if is[string](width) {
		return width.(string)
	}
	return r.str(r.repeat(" ", r.integerOr(width, 4)))
}

func (r *runtime) indent(text string, width Value, first, blank bool) Value {
	padding := r.indentation(width)
	lines := r.splitLines(text + "\n")
	if !r.textFits(len(lines) * len(padding)) {
		return nil
	}
	for i, line := range lines {
		if i == 0 && first || i > 0 && (blank || line != "") {
			lines[i] = padding + line
		}
	}
	return r.newString(strings.Join(lines, "\n"))
}

var (
	decimalPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	// oddNumberPattern matches what else Python might read as a number.
	oddNumberPattern = regexp.MustCompile(`(?i)^[-+]?([\p{Nd}_.e+-]*\p{Nd}[.]?|inf|infinity|nan)$`)
)

// toNumber is the filters int and float, which give a default for what they cannot read.
func (r *runtime) toNumber(subject Value, wantInteger bool, fallback Value) Value {
	if is[string](subject) {
		text := strings.TrimFunc(subject.(string), isSpace)
		if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
			subject = integer
		} else if float, err := strconv.ParseFloat(text, 64); err == nil && decimalPattern.MatchString(text) {
			subject = float
		} else if oddNumberPattern.MatchString(text) {
			return r.fail("unsupported spelling of a number: %.40q", text)
		}
	}
	switch {
	case subject == nil:
		return r.fail("cannot make a number of an undefined value")
	case !isNumber(subject) && fallback != None:
		return fallback
	case !isNumber(subject):
		subject = int64(0)
	}
	switch {
	case !wantInteger:
		return r.float(subject)
	case isInteger(subject):
		return r.integer(subject)
	case math.Abs(subject.(float64)) >= 1<<63:
		return r.fail("the number %v does not fit in 64 bits", subject.(float64))
	}
	return int64(subject.(float64))
}

// lookUp follows an attribute argument such as "function.name". None stands for the item itself.
func (r *runtime) lookUp(item, path Value) Value {
	if !r.step() || path == None {
		return item
	}
	if !is[string](path) {
		return r.element(item, path)
	}
	for part := range strings.SplitSeq(path.(string), ".") {
		key := Value(part)
		if index, err := strconv.ParseUint(part, 10, 31); err == nil {
			key = int64(index)
		}
		item = r.element(item, key)
	}
	return item
}

// itemsIfAny is how map and select read their subject: anything false, such as None, is empty.
func (r *runtime) itemsIfAny(subject Value) []Value {
	if !Truthy(subject) {
		return nil
	}
	return r.iterate(subject)
}

func (r *runtime) mapItems(subject Value, given arguments) Value {
	items := slices.Clone(r.itemsIfAny(subject))
	for i := 0; i < len(items) && r.step(); i++ {
		if len(given.positional) > 0 {
			items[i] = r.filter(items[i], arguments{r.text(given.positional[0]), given.positional[1:], given.named})
			continue
		}
		values := r.take(given, "attribute default?")
		if items[i] = r.lookUp(items[i], values[0]); items[i] == nil && values[1] != None {
			items[i] = values[1]
		}
	}
	return r.newGenerator(items)
}

func (r *runtime) selectItems(subject Value, given arguments) Value {
	path, rest := None, given.positional
	if strings.HasSuffix(given.callee, "attr") {
		if len(rest) == 0 {
			return r.fail("%s needs the name of an attribute", given.callee)
		}
		path, rest = rest[0], rest[1:]
	}
	var kept []Value
	for _, item := range r.itemsIfAny(subject) {
		value := r.lookUp(item, path)
		if r.err != nil {
			break
		}
		passes := Truthy(value)
		if len(rest) > 0 {
			passes = r.test(value, arguments{r.text(rest[0]), rest[1:], given.named})
		}
		if passes == strings.HasPrefix(given.callee, "select") {
			kept = append(kept, item)
		}
	}
	return r.newGenerator(kept)
}

type keyedItem struct{ key, item Value }

// orderItems is the filters that compare items, which all ignore case unless told otherwise.
func (r *runtime) orderItems(subject Value, given arguments) Value {
	var items []Value
	var caseSensitive, path, reversed Value
	switch given.callee {
	case "dictsort":
		values := r.take(given, "case_sensitive? by? reverse?")
		items, caseSensitive, path, reversed = r.pairs(subject), values[0], int64(0), values[2]
		if values[1] == "value" {
			path = int64(1)
		}
	case "sort":
		values := r.take(given, "reverse? case_sensitive? attribute?")
		items, reversed, caseSensitive, path = r.iterate(subject), values[0], values[1], values[2]
	default:
		values := r.take(given, "case_sensitive? attribute?")
		items, caseSensitive, path = r.iterate(subject), values[0], values[1]
	}

	var keyed []keyedItem
	for i := 0; i < len(items) && r.err == nil; i++ {
		key := r.lookUp(items[i], path)
		if is[string](key) && !Truthy(caseSensitive) {
			key = r.newString(changeCase("lower", key.(string)))
		}
		if given.callee == "unique" && isOneOf(key, "list", "tuple", "dict") {
			r.fail("cannot tell unique values of type %s", typeOf(key))
		}
		isRepeat := func(other keyedItem) bool { return r.equal(key, other.key) }
		if given.callee != "unique" || !slices.ContainsFunc(keyed, isRepeat) {
			keyed = append(keyed, keyedItem{key, items[i]})
		}
	}
	if given.callee != "unique" {
		slices.SortStableFunc(keyed, func(a, b keyedItem) int {
			if !r.step() {
				return 0
			}
			if Truthy(reversed) || given.callee == "max" {
				a, b = b, a
			}
			return r.compare(a.key, b.key)
		})
	}
	ordered := make([]Value, len(keyed))
	for i, entry := range keyed {
		ordered[i] = entry.item
	}

	switch given.callee {
	case "unique":
		return r.newGenerator(ordered)
	case "min", "max":
		return r.element(&List{Items: ordered}, int64(0))
	}
	return r.newList("list", ordered...)
}
