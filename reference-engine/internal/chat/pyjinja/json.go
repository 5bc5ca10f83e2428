package pyjinja

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// FromJSON decodes as Python's json.loads does: keys keep their order, and 1.0 stays a float.
func FromJSON(data []byte) (Value, error) {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, err
	}
	return new(jsonDecoder).decode(gjson.ParseBytes(data), 0)
}

// ToJSON encodes as the filter tojson does.
func ToJSON(value Value) (Value, error) {
	r := &runtime{ctx: context.Background()}
	text := r.toJSON(value, arguments{named: &Dict{}})
	return text, r.err
}

type jsonDecoder struct{ values int }

func (d *jsonDecoder) decode(source gjson.Result, depth int) (Value, error) {
	switch d.values++; {
	case depth > maxValueDepth:
		return nil, fmt.Errorf("nested beyond the limit of %d", maxValueDepth)
	case d.values > maxListItems:
		return nil, fmt.Errorf("over the limit of %d JSON values", maxListItems)
	case source.Type == gjson.Number:
		return parseNumber(source.Raw)
	case source.Type == gjson.String:
		return unquote(source), nil
	case source.Type != gjson.JSON:
		return map[gjson.Type]Value{gjson.Null: None, gjson.True: true, gjson.False: false}[source.Type], nil
	}
	object, list := &Dict{}, &List{}
	for key, member := range source.ForEach {
		item, err := d.decode(member, depth+1)
		if err != nil {
			return nil, err
		}
		if key.Type == gjson.String {
			object.Set(unquote(key), item)
		} else {
			list.Items = append(list.Items, item)
		}
	}
	if source.IsObject() {
		return object, nil
	}
	return list, nil
}

// unquote replaces half a surrogate pair, and a byte that is not UTF-8, as the rest of the engine does.
func unquote(valid gjson.Result) (text string) {
	// gjson has done it already, and differs only on broken characters.
	if !strings.Contains(valid.Raw, `\u`) && utf8.ValidString(valid.Raw) {
		return valid.Str
	}
	_ = json.Unmarshal([]byte(valid.Raw), &text)
	return text
}

func parseNumber(text string) (Value, error) {
	if integer, err := strconv.ParseInt(text, 10, 64); err == nil {
		return integer, nil
	}
	if float, err := strconv.ParseFloat(text, 64); err == nil && strings.ContainsAny(text, ".eE") {
		return float, nil
	}
	return nil, fmt.Errorf("the number %.40s does not fit in 64 bits", text)
}

// toJSON is transformers' tojson filter, which unlike Jinja's keeps key order and escapes no HTML.
func (r *runtime) toJSON(value Value, given arguments) Value {
	options := r.take(given, "ensure_ascii? indent? separators? sort_keys?")
	e := printer{runtime: r, asJSON: true, asciiOnly: Truthy(options[0]), sortKeys: Truthy(options[3]), comma: ", ", colon: ": "}
	if indent := options[1]; indent != None {
		e.multiline, e.indent, e.comma = true, r.indentation(indent), ","
	}
	if separators := options[2]; separators != None {
		pair := r.unpack(separators, 2)
		e.comma, e.colon = r.text(pair[0]), r.text(pair[1])
	}
	e.print(value, 0)
	return r.newString(e.out.String())
}

func (e *printer) jsonString(text string) {
	e.out.WriteByte('"')
	for _, c := range text {
		switch short := strings.IndexRune("\"\\\b\f\n\r\t", c); {
		case short >= 0:
			e.out.WriteString(`\` + `"\bfnrt`[short:short+1])
		case c < ' ' || e.asciiOnly && c > '~':
			for _, unit := range utf16.AppendRune(nil, c) {
				fmt.Fprintf(&e.out, `\u%04x`, unit)
			}
		default:
			e.out.WriteRune(c)
		}
	}
	e.out.WriteByte('"')
}
