package strictyaml

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// JSON writes the node as compact JSON, with keys in the file's order.
func (n *Node) JSON() []byte {
	var out bytes.Buffer
	n.writeJSON(&out)
	return out.Bytes()
}

func (n *Node) writeJSON(out *bytes.Buffer) {
	switch n.Kind {
	case Text:
		out.Write(QuoteJSON(n.Value))
	case List:
		out.WriteByte('[')
		for i, item := range n.Items {
			if i > 0 {
				out.WriteByte(',')
			}
			item.writeJSON(out)
		}
		out.WriteByte(']')
	case Mapping:
		out.WriteByte('{')
		for i, pair := range n.Pairs {
			if i > 0 {
				out.WriteByte(',')
			}
			out.Write(QuoteJSON(pair.Key.Value))
			out.WriteByte(':')
			pair.Value.writeJSON(out)
		}
		out.WriteByte('}')
	default:
		out.WriteString(n.Value)
	}
}

// QuoteJSON returns text as a JSON string, leaving <, > and & as they are.
func QuoteJSON(text string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// CheckFormat refuses a document whose "format" is above the newest that we read. It goes before
// Decode, as a newer format is the likely reason for any unknown key.
func (n *Node) CheckFormat(newest int) error {
	if format := n.Get("format"); format != nil {
		if version, err := format.Int("format", 1, 1e6); err == nil && version > newest {
			return format.Errorf("format %d is newer than this inferdiff, which reads format %d", version, newest)
		}
	}
	return nil
}

// Decode fills the struct that target points to from a mapping, leaving absent fields alone.
// Keys are the fields' json names. A field may be a bool, a string, an int, a float64 or a *Node;
// the tag `range:"LOW,HIGH"` bounds a number, and `oneof:"A,B"` a string.
func (n *Node) Decode(what string, target any) error {
	value := reflect.ValueOf(target).Elem()
	var keys []string
	var fields []reflect.StructField
	for _, field := range reflect.VisibleFields(value.Type()) {
		if key := field.Tag.Get("json"); key != "" {
			keys, fields = append(keys, key), append(fields, field)
		}
	}
	if err := n.OnlyKeys(what, keys...); err != nil {
		return err
	}
	for _, pair := range n.Pairs {
		field := fields[slices.Index(keys, pair.Key.Value)]
		if err := pair.Value.decodeField(pair.Key.Value, field.Tag, value.FieldByIndex(field.Index)); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) decodeField(key string, tag reflect.StructTag, field reflect.Value) error {
	var low, high float64
	_, _ = fmt.Sscanf(tag.Get("range"), "%g,%g", &low, &high) // Only numbers have a range.
	switch target := field.Addr().Interface().(type) {
	case **Node:
		*target = n
	case *bool:
		*target = n.Value == "true"
		return n.Expect(Bool, key)
	case *int:
		value, err := n.Int(key, int(low), int(high))
		*target = value
		return err
	case *float64:
		if err := n.Expect(Number, key); err != nil {
			return err
		}
		if *target, _ = strconv.ParseFloat(n.Value, 64); *target < low || *target > high {
			return n.Errorf("%s must be from %g to %g, not %s", key, low, high, n.Value)
		}
	case *string:
		if choices := strings.Split(tag.Get("oneof"), ","); choices[0] != "" && !slices.Contains(choices, n.Value) {
			return n.Errorf("unknown value %.40q for %s%s", n.Value, key, Suggest(n.Value, choices))
		}
		word, err := n.Word(key)
		*target = word
		return err
	default:
		panic("strictyaml: cannot decode into " + field.Type().String())
	}
	return nil
}
