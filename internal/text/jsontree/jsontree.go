// Package jsontree visits and edits JSON by paths of any keys. It keeps the order of keys and the spelling of numbers.
package jsontree

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferdiff/inferdiff/internal/text/strictyaml"
)

// Children yields an object's members, or an array's items under their indexes.
func Children(value gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if value.Type != gjson.JSON {
			return
		}
		for key, child := range value.ForEach {
			name := key.Str
			if value.IsArray() {
				name = strconv.Itoa(int(key.Num))
			}
			if !yield(name, child) {
				return
			}
		}
	}
}

// Place is a value, and the keys that lead to it.
type Place struct {
	Path  []string
	Value gjson.Result
}

// Places lists every value inside a document, each before those that it holds.
func Places(document string) []Place { return placesBelow(nil, gjson.Parse(document)) }

func placesBelow(path []string, value gjson.Result) (places []Place) {
	for key, child := range Children(value) {
		below := append(slices.Clip(path), key)
		places = append(append(places, Place{below, child}), placesBelow(below, child)...)
	}
	return places
}

// With returns a document with other JSON at a place that it has, or without the place if that is "".
func With(document string, path []string, replacement string) string {
	value := gjson.Parse(document)
	if len(path) == 0 {
		return replacement
	} else if value.Type != gjson.JSON {
		return document
	}
	var members []string
	for key, child := range Children(value) {
		if key == path[0] {
			child.Raw = With(child.Raw, path[1:], replacement)
		}
		switch {
		case child.Raw == "":
		case value.IsArray():
			members = append(members, child.Raw)
		default:
			members = append(members, Quote(key)+":"+child.Raw)
		}
	}
	if value.IsArray() {
		return "[" + strings.Join(members, ",") + "]"
	}
	return "{" + strings.Join(members, ",") + "}"
}

// Quote returns a text as JSON.
func Quote(text string) string { return string(strictyaml.QuoteJSON(text)) }
