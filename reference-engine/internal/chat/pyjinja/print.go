package pyjinja

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// str is Python's str().
func (r *runtime) str(value Value) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case markup:
		return string(value)
	}
	e := printer{runtime: r, comma: ", ", colon: ": "}
	e.print(value, 0)
	r.allocate(e.out.Len())
	return e.out.String()
}

// printer is Python's repr(), or its json.dumps.
type printer struct {
	*runtime
	out                                    strings.Builder
	asJSON, asciiOnly, sortKeys, multiline bool
	indent, comma, colon                   string
}

var pythonWords = map[Value]string{None: "None", true: "True", false: "False", nil: "Undefined"}

func (e *printer) print(value Value, depth int) {
	switch kind := typeOf(value); {
	case kind == "none" && e.asJSON:
		e.out.WriteString("null")
	case kind == "int" || kind == "bool" && e.asJSON:
		fmt.Fprint(&e.out, value)
	case kind == "none" || kind == "bool" || kind == "undefined" && !e.asJSON:
		e.out.WriteString(pythonWords[value])
	case kind == "float":
		e.out.WriteString(formatFloat(value.(float64)))
	case kind == "str" && e.asJSON:
		e.jsonString(value.(string))
	case kind == "str":
		reprString(&e.out, value.(string))
	case kind == "list" || kind == "tuple":
		items, brackets := value.(*List).Items, "[]"
		if kind == "tuple" && !e.asJSON {
			if brackets = "()"; len(items) == 1 {
				brackets = "(,)"
			}
		}
		e.printItems(brackets, len(items), depth, func(i int) { e.print(items[i], depth+1) })
	case kind == "dict":
		keys := value.(*Dict).Keys
		if e.sortKeys {
			keys = slices.Sorted(slices.Values(keys))
		}
		e.printItems("{}", len(keys), depth, func(i int) {
			e.print(keys[i], depth)
			e.out.WriteString(e.colon)
			e.print(value.(*Dict).Data[keys[i]], depth+1)
		})
	default:
		e.fail("cannot print a value of type %s", kind)
	}
}

func (e *printer) printItems(brackets string, count, depth int, printItem func(int)) {
	e.out.WriteString(brackets[:1])
	for i := 0; i < count && e.descend(depth) && e.textFits(e.out.Len()); i++ {
		if i > 0 {
			e.out.WriteString(e.comma)
		}
		e.newline(depth + 1)
		printItem(i)
	}
	if count > 0 {
		e.newline(depth)
	}
	e.out.WriteString(brackets[1:])
}

func (e *printer) newline(depth int) {
	if e.multiline && e.textFits(e.out.Len()+depth*len(e.indent)) {
		e.out.WriteString("\n" + strings.Repeat(e.indent, depth))
	}
}

func reprString(out *strings.Builder, text string) {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out.WriteRune(quote)
	for _, c := range text {
		switch short := strings.IndexRune("\n\r\t", c); {
		case c == quote || c == '\\':
			out.WriteString(`\` + string(c))
		case short >= 0:
			out.WriteString(`\` + "nrt"[short:short+1])
		case unicode.IsPrint(c):
			out.WriteRune(c)
		case c <= 0xFF:
			fmt.Fprintf(out, `\x%02x`, c)
		case c <= 0xFFFF:
			fmt.Fprintf(out, `\u%04x`, c)
		default:
			fmt.Fprintf(out, `\U%08x`, c)
		}
	}
	out.WriteRune(quote)
}

// formatFloat writes the shortest digits that read back, with an exponent outside [1e-4, 1e16).
func formatFloat(value float64) string {
	if size := max(value, -value); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

var (
	percentPattern = regexp.MustCompile(`%-?.?`)
	bracePattern   = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}|[{}]`)
)

// substitute replaces each match of pattern, and stops once the text is over the limit.
func (r *runtime) substitute(pattern *regexp.Regexp, format string, replace func(string) string) Value {
	total := 0
	return r.newString(pattern.ReplaceAllStringFunc(format, func(match string) string {
		if !r.step() || !r.textFits(total) {
			return ""
		}
		text := replace(match)
		total += len(text)
		return text
	}))
}

// printf is "format % values", for %s and %d.
func (r *runtime) printf(format string, values []Value) Value {
	result := r.substitute(percentPattern, format, func(directive string) string {
		if directive == "%%" {
			return "%"
		}
		if len(values) == 0 {
			return r.str(r.fail("too few values for the format %.80q", format))
		}
		value := values[0]
		values = values[1:]
		if directive != "%s" && (directive != "%d" || !is[int64](value)) {
			r.fail("unsupported format %q for a value of type %s", directive, typeOf(value))
		}
		return r.str(value)
	})
	if len(values) > 0 {
		return r.fail("too many values for the format %.80q", format)
	}
	return result
}

// format is str.format, for fields without conversions or widths.
func (r *runtime) format(format string, given arguments) Value {
	next := 0
	return r.substitute(bracePattern, format, func(field string) string {
		if field == "{{" || field == "}}" {
			return field[:1]
		}
		name := strings.Trim(field, "{}")
		if field == "{}" {
			name = strconv.Itoa(next)
			next++
		}
		if index, err := strconv.ParseUint(name, 10, 31); err == nil && int(index) < len(given.positional) {
			return r.str(given.positional[index])
		}
		if !given.named.Has(name) {
			r.fail("unsupported or unfilled format field %.40q", field)
		}
		return r.str(given.named.Data[name])
	})
}

// strftime formats the time of the rendering in the C locale.
func (r *runtime) strftime(format string) Value {
	layouts := map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%B": "January", "%b": "Jan",
		"%d": "02", "%-d": "2", "%e": "_2", "%j": "002", "%A": "Monday", "%a": "Mon",
		"%H": "15", "%I": "03", "%-I": "3", "%p": "PM", "%M": "04", "%S": "05",
		"%F": time.DateOnly, "%T": time.TimeOnly, "%%": "%",
		"%z": "", "%Z": "", // transformers formats a time that has no zone
	}
	return r.substitute(percentPattern, format, func(directive string) string {
		layout, ok := layouts[directive]
		if !ok {
			r.fail("unsupported date format %q", directive)
		}
		return r.now.Format(layout)
	})
}
